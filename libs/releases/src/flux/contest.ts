import { STORAGE_LABEL, type OwnerRef, type Ownership } from '@belay/api';
import { HelmReleases } from '@belay/flux';
import type { History } from '@belay/helm';
import { formatKey } from '@belay/k8s';
import type { Caches, Location, ReadFrom } from '../caches';
import { sortedBy } from '../line';
import { isMadeByBelay } from '../stamp';
import type { FluxClaim } from './claim';

/** Where an object has its Helm release, and the namespace that the object is in. */
type Stake = Location & { owner: Pick<OwnerRef, 'namespace'> };

/** The record's owner is a HelmRelease, or was one. */
export function isOfFlux({ spec }: Ownership): boolean {
  return spec.owner.kind === HelmReleases.kind;
}

export function isHeldByFlux(record: Ownership | undefined): boolean {
  return record !== undefined && isOfFlux(record) && record.spec.phase !== 'Orphaned';
}

/**
 * The HelmRelease that a Release must leave its Helm release to. One that has gone counts until its record says how
 * it ended. With no HelmRelease of that release name, `cached` makes no request.
 */
export async function fluxOwnerOf(caches: Caches, source: ReadFrom, stake: Stake): Promise<OwnerRef | undefined> {
  const [first] = await fluxClaimsOn(caches, source, stake);
  return first?.owner ?? (await recordsAround(caches, source, stake)).find(isHeldByFlux)?.spec.owner;
}

/** The claims that count on this release name, in their storage or their target namespace. */
export async function fluxClaimsOn(caches: Caches, source: ReadFrom, stake: Stake): Promise<FluxClaim[]> {
  const { flux } = caches;
  const claims: FluxClaim[] = [];
  for (const release of source === 'live' ? await flux.listOn(stake.storage) : flux.cachedOn(stake.storage)) {
    if ((await flux.modeOf(source, release)) === 'off') continue;
    const admission = await flux.admit(release);
    if (admission.ok && (await meets(caches, admission.claim, stake))) claims.push(admission.claim);
  }
  return sortedBy(claims, ({ owner }) => formatKey(owner));
}

/** The record of an orphan whose objects are in the stake's namespace, and whose history Flux kept in another. */
export async function findFluxOrphan(caches: Caches, source: ReadFrom, stake: Stake): Promise<Ownership | undefined> {
  return (await recordsAround(caches, source, stake)).find(
    (record) =>
      isOfFlux(record) &&
      record.spec.phase === 'Orphaned' &&
      record.spec.inventory !== undefined &&
      record.spec.targetNamespace === stake.storage.namespace,
  );
}

/**
 * Helm copies our labels to Flux's revisions, and in `observe` Belay may not take them off. So the record says that
 * Flux has had the release, and whoever asks whose it is reads the history through this.
 */
export function withoutStaleOwnerLabels(history: History, record: Ownership | undefined): History {
  const last = lastRevisionOfFlux(history, record);
  const end = history.findIndex(({ uid }) => uid === last);
  if (end < 0) return history;
  return history.map((revision, at) => {
    const { [STORAGE_LABEL.owner]: _, ...labels } = revision.labels;
    return at <= end ? { ...revision, labels } : revision;
  });
}

/** By the UID of its Secret: numbers start again after an uninstall. */
export function lastRevisionOfFlux(history: History, record: Ownership | undefined): string | undefined {
  const newest = history.at(-1);
  return record && isOfFlux(record) && newest && !isMadeByBelay(newest) ? newest.uid : record?.spec.fluxRevision;
}

/** A tenant's own server can claim to be any cluster, so its remote claims count only within its namespace. */
function isInScope(scope: string | undefined, { owner }: Stake): boolean {
  return scope === undefined || scope === owner.namespace;
}

async function meets(caches: Caches, claim: FluxClaim, stake: Stake): Promise<boolean> {
  const [theirs, ours] = [claim.access.kubeConfig, stake.access.kubeConfig];
  if (!theirs) return claim.cluster === stake.cluster;
  // A local release must never wait for an answer from somebody's remote cluster.
  if (!ours || !isInScope(claim.scope, stake)) return false;
  if (formatKey(theirs) === formatKey(ours) && theirs.key === ours.key) return true;
  return (await caches.inCluster(claim, ({ id }) => Promise.resolve(id === stake.cluster))) ?? false;
}

async function recordsAround(caches: Caches, source: ReadFrom, stake: Stake): Promise<Ownership[]> {
  const names = caches
    .cachedFluxRecordsOn(stake.storage)
    .filter(({ spec }) => spec.release.cluster === stake.cluster && isInScope(spec.scope, stake))
    .map(({ metadata }) => metadata.name);
  return (await Promise.all(names.map((name) => caches.record(source, name)))).flatMap((record) => record ?? []);
}
