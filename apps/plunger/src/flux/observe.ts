import { LOCAL_CLUSTER, Releases, type ReleaseId } from '@belay/api';
import { hasFailedToUninstall, isRenderedFor, type HelmRelease } from '@belay/flux';
import { ApiCheck, parseManifest, readPayload, type History } from '@belay/helm';
import { formatKey, isTerminating } from '@belay/k8s';
import { diagnoseForFlux, isHeldByFlux, labelledOwner, recordName, type FluxClaim } from '@belay/releases';
import { liveLock, type Cluster } from '@belay/runtime';
import type { Context } from './context';
import { readiness, type Facts, type Marks } from './facts';

export interface Observation {
  facts: Facts;
  /** If it was admitted. */
  claim?: FluxClaim;
  /** If its storage was read. */
  cluster?: Cluster;
}

/**
 * Reads Helm's storage, after the HelmRelease: what Flux's status says it has done, storage then shows too.
 * Undefined if storage changed while it was being read.
 */
export async function observe(context: Context, marks: Marks): Promise<Observation | undefined> {
  const { app, caches, flux, memory } = context;
  const { release } = marks;
  const { plungerStrategy: strategy, stuckAfter } = app.settings;
  const given = { ...marks, strategy, stuckAfter, isBelays: false, isShared: false };

  const admission = await flux.admit(release);
  if (!admission.ok) return { facts: { ...given, storage: { ok: false, message: admission.failure.message } } };
  const { claim } = admission;
  const visit = await caches.history('live', claim);
  if (!visit.ok) return { facts: { ...given, storage: { ok: false, message: visit.failure.message } }, claim };

  const { cluster, history } = visit;
  const isBelays = await isHeldByBelay(context, claim, { cluster: cluster.id, ...claim.storage }, history);
  const apis = readiness(release) === 'False' ? new ApiCheck(cluster.storage) : undefined;
  // An API that is down must not keep a deletion from ending, so there it is asked about only once Flux has failed.
  const asksApis = !isTerminating(release) || hasFailedToUninstall(release);
  const examination = await memory.examiner.examine(cluster.storage, history, { apis: asksApis ? apis : undefined });
  if (!examination) return undefined;
  const storage = { ok: true, ...diagnoseForFlux(examination) } as const;
  if (isTerminating(release)) {
    const owned = { ...storage, isOwn: (await renderedFor(cluster, release, history)) === 'it' };
    return { facts: { ...given, storage: owned, isBelays, isShared: await isShared(context, claim) }, claim, cluster };
  }
  const newest = storage.history.at(-1);
  const timing = { now: marks.now, stuckAfter };
  const sign = newest?.status === 'uninstalling' ? await memory.liveness.check(cluster, newest, timing) : undefined;
  const isInDoubt = claim.confinedTo !== undefined && (storage.problems.length > 0 || newest?.status === 'failed');
  const isForeign = isInDoubt && (await renderedFor(cluster, release, history)) === 'another';
  return { facts: { ...given, storage: { ...storage, sign, isForeign }, isBelays }, claim, cluster };
}

/** Any revision will do: a person's `helm upgrade` on top of Flux's drops the labels. */
async function renderedFor(
  { storage }: Cluster,
  release: HelmRelease,
  history: History,
): Promise<'it' | 'another' | 'unknown'> {
  let hasObjects = false;
  for (const revision of history.toReversed()) {
    const read = await readPayload(storage, revision);
    if (read.state !== 'read') continue;
    if (isRenderedFor(release, read.payload.manifest)) return 'it';
    hasObjects ||= parseManifest(read.payload.manifest).length > 0;
  }
  return hasObjects ? 'another' : 'unknown';
}

async function isHeldByBelay(
  { app, caches }: Context,
  claim: FluxClaim,
  release: ReleaseId,
  history: History,
): Promise<boolean> {
  let hasYielded = false;
  for (const scope of new Set([undefined, claim.scope])) {
    const record = await caches.record('live', recordName({ release, scope }));
    const isOwned = record?.spec.owner.kind === Releases.kind && record.spec.phase !== 'Orphaned';
    if (isOwned || (await liveLock(app, record))) return true;
    hasYielded ||= isHeldByFlux(record);
  }
  // Helm copies our labels to Flux's revisions, so the stamp of a Release that has yielded stays.
  if (hasYielded) return false;
  // The record may be lost, or be in the scope of another tenant.
  const ownerHash = labelledOwner(history);
  return caches.cachedClaimsOn(claim.storage).some((other) => other.ownerHash === ownerHash);
}

/**
 * Objects name their release by its target namespace, so one with its storage elsewhere may have them too. Remote
 * clusters are told apart only by their kubeconfigs here. At worst, a release in use is recorded as an orphan.
 */
async function isShared({ flux }: Context, claim: FluxClaim): Promise<boolean> {
  const clusterOf = ({ access }: FluxClaim): string =>
    access.kubeConfig ? formatKey(access.kubeConfig) : LOCAL_CLUSTER;
  for (const location of ['storage', 'target'] as const) {
    for (const other of flux.cachedOn(claim[location])) {
      if (other.metadata.uid === claim.owner.uid || isTerminating(other)) continue;
      const admission = await flux.admit(other);
      if (!admission.ok || clusterOf(admission.claim) !== clusterOf(claim)) continue;
      if (formatKey(admission.claim[location]) === formatKey(claim[location])) return true;
    }
  }
  return false;
}
