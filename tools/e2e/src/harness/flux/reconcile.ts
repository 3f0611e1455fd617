import { declaredLocation, FLUX_FINALIZER, REQUESTED_AT, RESET_AT } from '@belay/flux';
import { amendRevision } from '@belay/helm';
import { addFinalizer, hasFinalizer, isTerminating, removeFinalizer, type Key } from '@belay/k8s';
import * as z from 'zod';
import { HelmCharts } from './crds';
import { dropCondition, now, setCondition, Subjects, type Subject } from './object';
import { digestOf, Site, type Rig, type Stored } from './site';

/** `retry` is an error that Flux tries again with back-off. A stalled object is `done`: it has no timer. */
export type Result = 'done' | 'retry';

interface Chart {
  version: string;
  url: string;
}

const chartSchema = z
  .object({ status: z.object({ artifact: z.object({ url: z.string(), revision: z.string() }) }) })
  .transform(({ status: { artifact } }): Chart => ({ version: artifact.revision, url: artifact.url }));

/** One pass over one HelmRelease, with Flux's default policy: no retries, no remediation, no tests. */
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
  const result = subject.spec.suspend ? 'done' : await (isTerminating(subject) ? remove : release)(rig, subject);
  status.lastHandledReconcileAt = metadata.annotations?.[REQUESTED_AT] ?? status.lastHandledReconcileAt;
  if (result === 'done') status.observedGeneration = metadata.generation;
  await client.patchStatus(Subjects, seen, (live) => ({ ...live, status }), { signal });
  if (result === 'done' && isTerminating(subject)) {
    await client.patch(Subjects, seen, (live) => removeFinalizer(live, FLUX_FINALIZER), { signal });
  }
  return result;
}

async function remove(rig: Rig, subject: Subject): Promise<Result> {
  const site = subject.status.storageNamespace && (await Site.open(rig, subject));
  return site ? uninstall(site, subject).finally(() => site.close()) : 'done';
}

async function uninstall(site: Site, subject: Subject): Promise<Result> {
  const { spec, status } = subject;
  const current = status.history?.[0];
  const last = current && (await site.last());
  if (last && !(last.payload.status === 'uninstalled' && spec.uninstall?.keepHistory)) {
    const flags = ['--timeout', spec.timeout ?? '5m', ...(spec.uninstall?.keepHistory ? ['--keep-history'] : [])];
    const isOther = last.revision.number !== current.version;
    const error = (await site.helm('uninstall', flags)) ?? (isOther ? 'release mismatch' : undefined);
    if (error) return fail(subject, 'UninstallFailed', `Helm uninstall failed for release ${current.name}: ${error}`);
    status.inventory = undefined;
  }
  status.history = status.storageNamespace = undefined;
  return 'done';
}

async function release(rig: Rig, subject: Subject): Promise<Result> {
  const { metadata, spec, status } = subject;
  const source = await rig.client.get(HelmCharts, { namespace: metadata.namespace, ...spec.chartRef });
  const chart = chartSchema.safeParse(source).data;
  if (!chart) return fail(subject, 'ArtifactFailed', 'could not get Source object');
  const site = await Site.open(rig, subject);
  if (!site) return fail(subject, 'RESTClientError', 'could not get KubeConfig secret or ServiceAccount');
  try {
    const declared = declaredLocation(subject);
    if (digestOf(declared) !== digestOf(site.location)) {
      return (await uninstall(site, subject)) === 'done' ? await release(rig, subject) : 'retry';
    }
    status.storageNamespace = declared.storageNamespace;
    forgetFailures(subject, chart);
    return await advance(site, subject, chart);
  } finally {
    site.close();
  }
}

function forgetFailures({ metadata: { annotations = {} }, spec, status }: Subject, chart: Chart): void {
  const reset = annotations[RESET_AT];
  const isReset = reset !== undefined && reset === annotations[REQUESTED_AT] && reset !== status.lastHandledReconcileAt;
  const config = digestOf(spec.values);
  if (isReset || status.lastAttemptedConfigDigest !== config || status.lastAttemptedRevision !== chart.version) {
    status.upgradeFailures = undefined;
  }
  Object.assign(status, { lastHandledResetAt: reset, lastAttemptedConfigDigest: config });
  status.lastAttemptedRevision = chart.version;
}

async function advance(site: Site, subject: Subject, chart: Chart): Promise<Result> {
  const { spec, status } = subject;
  const last = await site.last();
  const current = status.history?.[0];
  if (last?.payload.status.startsWith('pending-')) {
    await amendRevision(site.client, last.revision, {
      status: 'failed',
      description: 'Release unlocked from stale state',
    });
    return advance(site, subject, chart);
  }
  if (!last || (last.payload.status === 'uninstalled' && (!current || current.digest === last.digest))) {
    return deploy(site, subject, chart, 'install');
  }
  if (current?.digest !== last.digest) {
    // If this upgrade stores nothing the history stays empty, and a deletion then uninstalls nothing.
    status.history = undefined;
    return deploy(site, subject, chart, 'upgrade');
  }
  if (last.payload.status !== 'deployed' && last.payload.status !== 'failed') {
    const cause = `unable to determine state for release with status '${last.payload.status}'`;
    return fail(subject, 'StateError', `Could not determine release state: ${cause}`);
  }
  const isInSync = current.configDigest === digestOf(spec.values) && current.chartVersion === chart.version;
  if (last.payload.status === 'deployed' && isInSync) return succeed(subject, 'UpgradeSucceeded');
  return status.upgradeFailures ? stall(subject) : deploy(site, subject, chart, 'upgrade');
}

async function deploy(site: Site, subject: Subject, chart: Chart, command: 'install' | 'upgrade'): Promise<Result> {
  const { spec, status } = subject;
  const before = await site.last();
  const archive = Buffer.from(await (await fetch(chart.url)).arrayBuffer());
  const flags = [
    ...[site.save(archive), '--values', '-', '--timeout', spec.timeout ?? '5m'],
    ...['--take-ownership', '--force-conflicts', '--disable-openapi-validation'],
    ...(command === 'install' ? ['--replace'] : ['--reset-values', '--history-max', '5']),
    ...(spec[command]?.disableWait ? [] : ['--wait']),
  ];
  const error = await site.helm(command, flags, JSON.stringify(spec.values ?? {}));
  const after = await site.last();
  // By UID: a repair may amend the last revision while helm runs, and that is no revision of ours.
  const isStored = after !== undefined && after.revision.uid !== before?.revision.uid;
  if (isStored) remember(site, subject, after);
  const verb = command === 'install' ? 'Install' : 'Upgrade';
  if (error === undefined) {
    status.inventory = after && (await site.inventory(after));
    return succeed(subject, `${verb}Succeeded`);
  }
  const { name, targetNamespace } = site.location;
  fail(subject, `${verb}Failed`, `Helm ${command} failed for release ${targetNamespace}/${name}: ${error}`);
  // Only an attempt that stored a revision counts against the retries.
  if (!isStored) return 'retry';
  status.upgradeFailures = 1;
  return stall(subject);
}

function remember({ location }: Site, { spec, status }: Subject, { revision, payload, digest }: Stored): void {
  const snapshot = {
    name: location.name,
    namespace: location.targetNamespace,
    version: revision.number,
    status: payload.status,
    digest,
    configDigest: digestOf(spec.values),
    chartName: payload.chart.name,
    chartVersion: payload.chart.version,
    firstDeployed: now(),
    lastDeployed: now(),
  };
  status.history = [snapshot, ...(status.history ?? []).slice(0, 1)];
}

function succeed(subject: Subject, reason: string): Result {
  dropCondition(subject, 'Stalled');
  setCondition(subject, 'Ready', true, reason, `Helm release is at revision ${subject.status.history?.[0]?.version}`);
  return 'done';
}

function fail(subject: Subject, reason: string, message: string): Result {
  dropCondition(subject, 'Stalled');
  setCondition(subject, 'Ready', false, reason, message);
  return 'retry';
}

function stall(subject: Subject): Result {
  setCondition(subject, 'Stalled', true, 'RetriesExceeded', 'Failed after 1 attempt(s)');
  return 'done';
}
