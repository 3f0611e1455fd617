import { LOCAL_CLUSTER, Releases, type ReleaseId } from '@belay/api';
import { hasFailedToUninstall, isRenderedFor, type HelmRelease } from '@belay/flux';
import { ApiCheck, parseManifest, withPayload, type History } from '@belay/helm';
import { formatKey, isTerminating, type ReadFrom } from '@belay/k8s';
import { diagnoseForFlux, isHeldByFlux, labelledOwner, recordName, type FluxClaim } from '@belay/releases';
import { liveLock, type Cluster } from '@belay/runtime';
import type { FluxContext } from './context';
import { readiness, type Facts, type HelmReleaseFacts } from './facts';

export interface StorageObservation {
  facts: Facts;
  /** Absent if the HelmRelease may not have the storage that it names. */
  claim?: FluxClaim;
  /** Absent if Helm's storage could not be read. */
  cluster?: Cluster;
}

export async function observeHelmRelease(
  { app, caches: { flux }, release, memory }: FluxContext,
  from: ReadFrom,
): Promise<HelmReleaseFacts> {
  const mode = await flux.modeOf(from, release);
  // Only a live read of the CRD, made after that of the HelmRelease, is sure to show that its deletion caused this one.
  const isCrdTerminating = from === 'live' && isTerminating(release) && (await flux.isBeingRemoved());
  const { notBefore, deletionError: failure } = memory;
  return { release, mode, isCrdTerminating, notBefore, failure, now: app.clock.now() };
}

/**
 * Helm's storage is read after the HelmRelease, so it shows all that Flux's status says Flux has done.
 * Returns undefined if storage changed while it was being read.
 */
export async function observeStorage(
  context: FluxContext,
  known: HelmReleaseFacts,
): Promise<StorageObservation | undefined> {
  const { app, caches, release, memory } = context;
  const { plungerStrategy: strategy, stuckAfter } = app.settings;
  const given = { ...known, strategy, stuckAfter, isOwnedByRelease: false, isShared: false };

  const admission = await caches.flux.admit(release);
  if (!admission.ok) return { facts: { ...given, storage: { ok: false, message: admission.failure.message } } };
  const { claim } = admission;
  const read = await caches.history('live', claim);
  if (!read.ok) return { facts: { ...given, storage: { ok: false, message: read.failure.message } }, claim };

  const { cluster, history } = read;
  const isOwnedByRelease = await doesReleaseOwn(context, claim, { cluster: cluster.id, ...claim.storage }, history);
  const apis = readiness(release) === 'False' ? new ApiCheck(cluster.storage) : undefined;
  // An API that is down must not keep a deletion from ending, so a deletion checks the APIs only once Flux has failed.
  const asksApis = !isTerminating(release) || hasFailedToUninstall(release);
  const decodedHistory = await memory.decoder.decode(cluster.storage, history, { apis: asksApis ? apis : undefined });
  if (!decodedHistory) return undefined;
  const storage = { ok: true, ...diagnoseForFlux(decodedHistory) } as const;
  if (isTerminating(release)) {
    const owned = { ...storage, isOwn: (await renderedFor(cluster, release, history)) === 'it' };
    const facts = { ...given, storage: owned, isOwnedByRelease, isShared: await isShared(context, claim) };
    return { facts, claim, cluster };
  }
  const newest = storage.history.at(-1);
  const timing = { now: known.now, stuckAfter };
  const signOfLife =
    newest?.status === 'uninstalling' ? await memory.liveness.check(cluster, newest, timing) : undefined;
  const isInDoubt = claim.confinedTo !== undefined && (storage.problems.length > 0 || newest?.status === 'failed');
  const isForeign = isInDoubt && (await renderedFor(cluster, release, history)) === 'another';
  return { facts: { ...given, storage: { ...storage, signOfLife, isForeign }, isOwnedByRelease }, claim, cluster };
}

/** Whom Flux rendered the release for. Any revision counts, because a person's `helm upgrade` drops Flux's labels. */
async function renderedFor(
  { storage }: Cluster,
  release: HelmRelease,
  history: History,
): Promise<'it' | 'another' | 'unknown'> {
  let hasObjects = false;
  for (const revision of history.toReversed()) {
    const found = await withPayload(storage, revision, {}, async (read) => {
      if (read.state !== 'read') return 'none';
      if (isRenderedFor(release, read.payload.manifest)) return 'its';
      return (await parseManifest(read.payload.manifest)).length > 0 ? 'others' : 'none';
    });
    if (found === 'its') return 'it';
    hasObjects ||= found === 'others';
  }
  return hasObjects ? 'another' : 'unknown';
}

async function doesReleaseOwn(
  { app, caches }: FluxContext,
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
  // Helm copies our labels to Flux's revisions, so they may name a Release that has yielded.
  if (hasYielded) return false;
  // The record may be lost, or be in the scope of another tenant.
  const ownerHash = labelledOwner(history);
  return caches.cachedClaimsOn(claim.storage).some((other) => other.ownerHash === ownerHash);
}

/**
 * Objects name their release by its target namespace, so a HelmRelease with its storage elsewhere may have them too.
 * Remote clusters are told apart only by their kubeconfigs, so at worst a release in use is recorded as an orphan.
 */
async function isShared({ caches }: FluxContext, claim: FluxClaim): Promise<boolean> {
  const clusterOf = ({ access }: FluxClaim): string =>
    access.kubeConfig ? formatKey(access.kubeConfig) : LOCAL_CLUSTER;
  for (const location of ['storage', 'target'] as const) {
    for (const other of caches.flux.cachedOn(claim[location])) {
      if (other.metadata.uid === claim.owner.uid || isTerminating(other)) continue;
      const admission = await caches.flux.admit(other);
      if (!admission.ok || clusterOf(admission.claim) !== clusterOf(claim)) continue;
      if (formatKey(admission.claim[location]) === formatKey(claim[location])) return true;
    }
  }
  return false;
}
