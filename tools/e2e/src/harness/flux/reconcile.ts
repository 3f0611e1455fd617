import { isDeepStrictEqual } from 'node:util';
import { declaredLocation, FLUX_FINALIZER, REQUESTED_AT, RESET_AT } from '@belay/flux';
import { amendRevision } from '@belay/helm';
import { addFinalizer, hasFinalizer, isTerminating, removeFinalizer, type Key } from '@belay/k8s';
import { deploy, remediate, timeoutOf, uninstall, type Command } from './actions';
import { deleteChart, findChart, type Chart } from './chart';
import { dropCondition, setCondition, Subjects, type Subject } from './object';
import { digestOf, Site, type Rig, type Stored } from './site';

/** `retry` is an error that Flux tries again with back-off. A stalled object is `done`: it has no timer. */
export type Result = 'done' | 'retry';

/** Writes the fields of the status that have changed since the last call. Flux, too, leaves the others as they are. */
type Save = () => Promise<void>;

/** One reconcile of one HelmRelease, by helm-controller's rules. It has no rollback, Helm tests or drift detection. */
export async function reconcile(rig: Rig, key: Key): Promise<Result> {
  const { client, signal } = rig;
  const seen = await client.get(Subjects, key, { signal });
  if (!seen) return 'done';
  if (!isTerminating(seen) && !hasFinalizer(seen, FLUX_FINALIZER)) {
    await client.patch(Subjects, seen, (live) =>
      isTerminating(live) ? undefined : addFinalizer(live, FLUX_FINALIZER),
    );
    return reconcile(rig, key);
  }

  const subject = structuredClone(seen);
  const { metadata, status } = subject;
  let saved: Record<string, unknown> = seen.status;
  const save: Save = async () => {
    const changes = Object.entries(status).filter(([field, value]) => !isDeepStrictEqual(value, saved[field]));
    saved = structuredClone(status);
    const changed = Object.fromEntries(changes);
    const live = await client.get(Subjects, key, { signal });
    if (live?.metadata.uid !== metadata.uid) return;
    await client.patchStatus(Subjects, live, (one) => ({ ...one, status: { ...one.status, ...changed } }), { signal });
  };

  let result: Result = 'done';
  if (!subject.spec.suspend)
    result = await (isTerminating(subject) ? remove(rig, subject) : release(rig, subject, save));
  status.lastHandledReconcileAt = metadata.annotations?.[REQUESTED_AT] ?? status.lastHandledReconcileAt;
  if (result === 'done') status.observedGeneration = metadata.generation;
  // The finalizer goes before the status is written.
  if (result === 'done' && isTerminating(subject)) {
    await client.patch(Subjects, seen, (live) => removeFinalizer(live, FLUX_FINALIZER), { signal });
  }
  await save();
  return result;
}

async function remove(rig: Rig, subject: Subject): Promise<Result> {
  const site = subject.status.storageNamespace && (await Site.open(rig, subject));
  if (site) {
    if (!(await uninstall(site, subject).finally(() => site.close()))) return 'retry';
    subject.status.history = subject.status.storageNamespace = undefined;
  }
  await deleteChart(rig, subject);
  return 'done';
}

async function release(rig: Rig, subject: Subject, save: Save): Promise<Result> {
  const { status } = subject;
  // Only success or a stall takes this off again, so it stands beside every error that is retried.
  setCondition(subject, 'Reconciling', 'True', 'Progressing', 'Fulfilling prerequisites');
  await save();
  const chart = await findChart(rig, subject);
  if (!chart) return fail(subject, 'ArtifactFailed', 'could not get Source object');
  const declared = declaredLocation(subject);
  // With no history, Flux does not notice that the release has moved.
  if (!status.history?.length && status.storageNamespace) status.storageNamespace = declared.storageNamespace;
  const site = await Site.open(rig, subject);
  if (!site) return fail(subject, 'RESTClientError', 'could not get KubeConfig secret or ServiceAccount');
  try {
    if (digestOf(declared) !== digestOf(site.location)) {
      if (!(await uninstall(site, subject))) return 'retry';
      status.history = status.storageNamespace = status.installFailures = status.upgradeFailures = undefined;
      return await release(rig, subject, save);
    }
    status.storageNamespace = declared.storageNamespace;
    forgetFailures(subject, chart);
    return await advance(site, subject, chart, save);
  } finally {
    site.close();
  }
}

function forgetFailures({ metadata: { annotations = {}, generation }, spec, status }: Subject, chart: Chart): void {
  const reset = annotations[RESET_AT];
  const isReset = reset !== undefined && reset === annotations[REQUESTED_AT] && reset !== status.lastHandledResetAt;
  if (isReset || status.lastAttemptedGeneration !== generation || status.lastAttemptedRevision !== chart.version) {
    status.installFailures = status.upgradeFailures = undefined;
  }
  status.lastHandledResetAt = reset;
  status.lastAttemptedGeneration = generation;
  status.lastAttemptedConfigDigest = digestOf(spec.values);
  status.lastAttemptedRevision = chart.version;
}

/** Takes the actions that the storage calls for: at most one install or upgrade, and then at most one remediation. */
async function advance(site: Site, subject: Subject, chart: Chart, save: Save): Promise<Result> {
  let hasDeployed = false;
  for (;;) {
    const last = await site.last();
    if (!last && !(await site.isEmpty())) {
      return fail(
        subject,
        'StateError',
        `Could not determine release state: no revision for release "${site.location.name}"`,
      );
    }
    if (last?.payload.status.startsWith('pending-')) {
      await unlock(site, last);
      continue;
    }
    const action = nextAction(subject, chart, last);
    if (action === 'stall') return stall(subject);
    if (action === 'unknown') {
      const cause = `unable to determine state for release with status '${last?.payload.status}'`;
      return fail(subject, 'StateError', `Could not determine release state: ${cause}`);
    }
    if (action === 'none') {
      dropCondition(subject, 'Reconciling');
      setCondition(
        subject,
        'Ready',
        'True',
        'UpgradeSucceeded',
        `Helm release is at revision ${last?.revision.number}`,
      );
      return 'done';
    }
    if (action !== 'uninstall' && hasDeployed) return retry(subject);

    const running = `Running '${action}' action with timeout of ${timeoutOf(subject, action)}`;
    setCondition(subject, 'Reconciling', 'True', 'Progressing', running);
    if (action !== 'uninstall') setCondition(subject, 'Ready', 'Unknown', 'Progressing', running);
    await save();
    if (action === 'uninstall') {
      if (last) await remediate(site, subject, last);
      const isLast = subject.status.lastAttemptedReleaseAction === 'install' && isExhausted(subject, 'install');
      return isLast ? stall(subject) : retry(subject);
    }
    hasDeployed = await deploy(site, subject, chart, action);
    if (!hasDeployed) return 'retry';
    await save();
  }
}

async function unlock({ client }: Site, { revision }: Stored): Promise<void> {
  await amendRevision(client, revision, { status: 'failed', description: 'Release unlocked from stale state' });
}

type Action = Command | 'uninstall' | 'none' | 'stall' | 'unknown';

function nextAction(subject: Subject, chart: Chart, last: Stored | undefined): Action {
  const { spec, status } = subject;
  const current = status.history?.[0];
  if (!last || (last.payload.status === 'uninstalled' && (!current || current.digest === last.digest))) {
    return isExhausted(subject, 'install') ? 'stall' : 'install';
  }
  if (current?.digest !== last.digest) {
    // If this upgrade stores nothing the history stays empty, and a deletion then uninstalls nothing.
    status.history = undefined;
    return 'upgrade';
  }
  if (last.payload.status === 'failed') return afterFailure(subject);
  if (last.payload.status !== 'deployed') return 'unknown';
  if (current.configDigest === digestOf(spec.values) && current.chartVersion === chart.version) return 'none';
  return isExhausted(subject, 'upgrade') ? 'stall' : 'upgrade';
}

function afterFailure(subject: Subject): Action {
  const command = subject.status.lastAttemptedReleaseAction;
  if (!command || !subject.status[`${command}Failures`]) return 'upgrade';
  const { retries = 0, remediateLastFailure, strategy } = subject.spec[command]?.remediation ?? {};
  const remediatesLast = remediateLastFailure ?? (command === 'upgrade' && retries > 0);
  if (isExhausted(subject, command) && !remediatesLast) return 'stall';
  if (command === 'upgrade' && strategy !== 'uninstall') throw new Error('The stand-in for Flux cannot roll back.');
  return 'uninstall';
}

function isExhausted({ spec, status }: Subject, command: Command): boolean {
  const retries = spec[command]?.remediation?.retries ?? 0;
  return retries >= 0 && (status[`${command}Failures`] ?? 0) > retries;
}

function fail(subject: Subject, reason: string, message: string): Result {
  setCondition(subject, 'Ready', 'False', reason, message);
  return 'retry';
}

function retry(subject: Subject): Result {
  const message = subject.status.conditions?.find(({ type }) => type === 'Ready')?.message ?? '';
  setCondition(subject, 'Reconciling', 'True', 'ProgressingWithRetry', message);
  return 'retry';
}

function stall(subject: Subject): Result {
  const command = subject.status.lastAttemptedReleaseAction ?? 'install';
  const message = `Failed to ${command} after ${subject.status[`${command}Failures`]} attempt(s)`;
  setCondition(subject, 'Stalled', 'True', 'RetriesExceeded', message);
  return 'done';
}
