import { isDeepStrictEqual } from 'node:util';
import { declaredLocation, FLUX_FINALIZER, REQUESTED_AT, RESET_AT } from '@belay/flux';
import { amendRevision } from '@belay/helm';
import { addFinalizer, hasFinalizer, isTerminating, removeFinalizer, type Key } from '@belay/k8s';
import { deploy, remediate, timeoutOf, uninstall, type DeployCommand } from './actions';
import { deleteChart, findChart, type ResolvedChart } from './chart';
import { dropCondition, setCondition, ManagedHelmReleases, type ManagedHelmRelease } from './object';
import { digestOf, ReleaseClient, type StandInContext, type ObservedRevision } from './release-client';

/** `retry` is an error that Flux tries again with back-off. A stalled object is `done`: it has no timer. */
export type StandInResult = 'done' | 'retry';

/** Writes the fields of the status that have changed since the last call. Flux, too, leaves the others as they are. */
type Save = () => Promise<void>;

/** One reconcile of one HelmRelease, by helm-controller's rules. It has no rollback, Helm tests or drift detection. */
export async function reconcile(context: StandInContext, key: Key): Promise<StandInResult> {
  const { client, signal } = context;
  const seen = await client.get(ManagedHelmReleases, key, { signal });
  if (!seen) return 'done';
  if (!isTerminating(seen) && !hasFinalizer(seen, FLUX_FINALIZER)) {
    await client.patch(ManagedHelmReleases, seen, (live) =>
      isTerminating(live) ? undefined : addFinalizer(live, FLUX_FINALIZER),
    );
    return reconcile(context, key);
  }

  const object = structuredClone(seen);
  const { metadata, status } = object;
  let saved: Record<string, unknown> = seen.status;
  const save: Save = async () => {
    const changes = Object.entries(status).filter(([field, value]) => !isDeepStrictEqual(value, saved[field]));
    saved = structuredClone(status);
    const changed = Object.fromEntries(changes);
    const live = await client.get(ManagedHelmReleases, key, { signal });
    if (live?.metadata.uid !== metadata.uid) return;
    await client.patchStatus(ManagedHelmReleases, live, (one) => ({ ...one, status: { ...one.status, ...changed } }), {
      signal,
    });
  };

  let result: StandInResult = 'done';
  if (!object.spec.suspend)
    result = await (isTerminating(object) ? remove(context, object) : reconcileRelease(context, object, save));
  status.lastHandledReconcileAt = metadata.annotations?.[REQUESTED_AT] ?? status.lastHandledReconcileAt;
  if (result === 'done') status.observedGeneration = metadata.generation;
  // The finalizer goes before the status is written.
  if (result === 'done' && isTerminating(object)) {
    await client.patch(ManagedHelmReleases, seen, (live) => removeFinalizer(live, FLUX_FINALIZER), { signal });
  }
  await save();
  return result;
}

async function remove(context: StandInContext, object: ManagedHelmRelease): Promise<StandInResult> {
  const release = object.status.storageNamespace && (await ReleaseClient.open(context, object));
  if (release) {
    if (!(await uninstall(release, object).finally(() => release.close()))) return 'retry';
    object.status.history = object.status.storageNamespace = undefined;
  }
  await deleteChart(context, object);
  return 'done';
}

async function reconcileRelease(
  context: StandInContext,
  object: ManagedHelmRelease,
  save: Save,
): Promise<StandInResult> {
  const { status } = object;
  // Only success or a stall removes this condition, so it is present during every error that is retried.
  setCondition(object, 'Reconciling', 'True', 'Progressing', 'Fulfilling prerequisites');
  await save();
  const chart = await findChart(context, object);
  if (!chart) return fail(object, 'ArtifactFailed', 'could not get Source object');
  const declared = declaredLocation(object);
  // With no history, Flux does not notice that the release has moved.
  if (!status.history?.length && status.storageNamespace) status.storageNamespace = declared.storageNamespace;
  const release = await ReleaseClient.open(context, object);
  if (!release) return fail(object, 'RESTClientError', 'could not get KubeConfig secret or ServiceAccount');
  try {
    if (digestOf(declared) !== digestOf(release.location)) {
      if (!(await uninstall(release, object))) return 'retry';
      status.history = status.storageNamespace = status.installFailures = status.upgradeFailures = undefined;
      return await reconcileRelease(context, object, save);
    }
    status.storageNamespace = declared.storageNamespace;
    forgetFailures(object, chart);
    return await advance(release, object, chart, save);
  } finally {
    release.close();
  }
}

function forgetFailures(
  { metadata: { annotations = {}, generation }, spec, status }: ManagedHelmRelease,
  chart: ResolvedChart,
): void {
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
async function advance(
  release: ReleaseClient,
  object: ManagedHelmRelease,
  chart: ResolvedChart,
  save: Save,
): Promise<StandInResult> {
  let hasDeployed = false;
  for (;;) {
    const last = await release.last();
    if (!last && !(await release.isEmpty())) {
      return fail(
        object,
        'StateError',
        `Could not determine release state: no revision for release "${release.location.name}"`,
      );
    }
    if (last?.payload.status.startsWith('pending-')) {
      await unlock(release, last);
      continue;
    }
    const action = nextAction(object, chart, last);
    if (action === 'stall') return stall(object);
    if (action === 'unknown') {
      const cause = `unable to determine state for release with status '${last?.payload.status}'`;
      return fail(object, 'StateError', `Could not determine release state: ${cause}`);
    }
    if (action === 'none') {
      dropCondition(object, 'Reconciling');
      setCondition(object, 'Ready', 'True', 'UpgradeSucceeded', `Helm release is at revision ${last?.revision.number}`);
      return 'done';
    }
    if (action !== 'uninstall' && hasDeployed) return retry(object);

    const running = `Running '${action}' action with timeout of ${timeoutOf(object, action)}`;
    setCondition(object, 'Reconciling', 'True', 'Progressing', running);
    if (action !== 'uninstall') setCondition(object, 'Ready', 'Unknown', 'Progressing', running);
    await save();
    if (action === 'uninstall') {
      if (last) await remediate(release, object, last);
      const isLast = object.status.lastAttemptedReleaseAction === 'install' && isExhausted(object, 'install');
      return isLast ? stall(object) : retry(object);
    }
    hasDeployed = await deploy(release, object, chart, action);
    if (!hasDeployed) return 'retry';
    await save();
  }
}

async function unlock({ client }: ReleaseClient, { revision }: ObservedRevision): Promise<void> {
  await amendRevision(client, revision, { status: 'failed', description: 'Release unlocked from stale state' });
}

type StandInAction = DeployCommand | 'uninstall' | 'none' | 'stall' | 'unknown';

function nextAction(
  object: ManagedHelmRelease,
  chart: ResolvedChart,
  last: ObservedRevision | undefined,
): StandInAction {
  const { spec, status } = object;
  const current = status.history?.[0];
  if (!last || (last.payload.status === 'uninstalled' && (!current || current.digest === last.digest))) {
    return isExhausted(object, 'install') ? 'stall' : 'install';
  }
  if (current?.digest !== last.digest) {
    // If this upgrade stores nothing the history stays empty, and a deletion then uninstalls nothing.
    status.history = undefined;
    return 'upgrade';
  }
  if (last.payload.status === 'failed') return afterFailure(object);
  if (last.payload.status !== 'deployed') return 'unknown';
  if (current.configDigest === digestOf(spec.values) && current.chartVersion === chart.version) return 'none';
  return isExhausted(object, 'upgrade') ? 'stall' : 'upgrade';
}

function afterFailure(object: ManagedHelmRelease): StandInAction {
  const command = object.status.lastAttemptedReleaseAction;
  if (!command || !object.status[`${command}Failures`]) return 'upgrade';
  const { retries = 0, remediateLastFailure, strategy } = object.spec[command]?.remediation ?? {};
  const remediatesLast = remediateLastFailure ?? (command === 'upgrade' && retries > 0);
  if (isExhausted(object, command) && !remediatesLast) return 'stall';
  if (command === 'upgrade' && strategy !== 'uninstall') throw new Error('The stand-in for Flux cannot roll back.');
  return 'uninstall';
}

function isExhausted({ spec, status }: ManagedHelmRelease, command: DeployCommand): boolean {
  const retries = spec[command]?.remediation?.retries ?? 0;
  return retries >= 0 && (status[`${command}Failures`] ?? 0) > retries;
}

function fail(object: ManagedHelmRelease, reason: string, message: string): StandInResult {
  setCondition(object, 'Ready', 'False', reason, message);
  return 'retry';
}

function retry(object: ManagedHelmRelease): StandInResult {
  const message = object.status.conditions?.find(({ type }) => type === 'Ready')?.message ?? '';
  setCondition(object, 'Reconciling', 'True', 'ProgressingWithRetry', message);
  return 'retry';
}

function stall(object: ManagedHelmRelease): StandInResult {
  const command = object.status.lastAttemptedReleaseAction ?? 'install';
  const message = `Failed to ${command} after ${object.status[`${command}Failures`]} attempt(s)`;
  setCondition(object, 'Stalled', 'True', 'RetriesExceeded', message);
  return 'done';
}
