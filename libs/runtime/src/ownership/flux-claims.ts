import type { OwnerRef, Ownership } from '@belay/api';
import { formatKey, type ReadFrom } from '@belay/k8s';
import { isHeldByFlux, isOfFlux, sortedBy, type FluxClaim, type Location } from '@belay/releases';
import type { Caches } from '../caches';

/** Where an object has its Helm release, and the namespace that the object is in. */
type Claimant = Location & { owner: Pick<OwnerRef, 'namespace'> };

/**
 * The HelmRelease that a Release must leave its Helm release to. One that has gone counts until its record says how
 * it ended. With no HelmRelease of that release name, `cached` makes no request.
 */
export async function fluxOwnerOf(caches: Caches, from: ReadFrom, claimant: Claimant): Promise<OwnerRef | undefined> {
  const [first] = await fluxClaimsOn(caches, from, claimant);
  return first?.owner ?? (await recordsAround(caches, from, claimant)).find(isHeldByFlux)?.spec.owner;
}

/** The claims that count on this release name, in their storage or their target namespace. */
export async function fluxClaimsOn(caches: Caches, from: ReadFrom, claimant: Claimant): Promise<FluxClaim[]> {
  const { flux } = caches;
  const claims: FluxClaim[] = [];
  for (const release of from === 'live' ? await flux.listOn(claimant.storage) : flux.cachedOn(claimant.storage)) {
    if ((await flux.modeOf(from, release)) === 'off') continue;
    const admission = await flux.admit(release);
    if (admission.ok && (await meets(caches, admission.claim, claimant))) claims.push(admission.claim);
  }
  return sortedBy(claims, ({ owner }) => formatKey(owner));
}

/** The record of an orphan whose objects are in the claimant's namespace, and whose history Flux kept in another. */
export async function findFluxOrphan(
  caches: Caches,
  from: ReadFrom,
  claimant: Claimant,
): Promise<Ownership | undefined> {
  return (await recordsAround(caches, from, claimant)).find(
    (record) =>
      isOfFlux(record) &&
      record.spec.phase === 'Orphaned' &&
      record.spec.inventory !== undefined &&
      record.spec.targetNamespace === claimant.storage.namespace,
  );
}

/** A tenant's own server can claim to be any cluster, so its remote claims count only within its namespace. */
function isInScope(scope: string | undefined, { owner }: Claimant): boolean {
  return scope === undefined || scope === owner.namespace;
}

async function meets(caches: Caches, claim: FluxClaim, claimant: Claimant): Promise<boolean> {
  const [theirs, ours] = [claim.access.kubeConfig, claimant.access.kubeConfig];
  if (!theirs) return claim.cluster === claimant.cluster;
  // A local release must never wait for an answer from somebody's remote cluster.
  if (!ours || !isInScope(claim.scope, claimant)) return false;
  if (formatKey(theirs) === formatKey(ours) && theirs.key === ours.key) return true;
  return (await caches.inCluster(claim, ({ id }) => Promise.resolve(id === claimant.cluster))) ?? false;
}

async function recordsAround(caches: Caches, from: ReadFrom, claimant: Claimant): Promise<Ownership[]> {
  const names = caches
    .cachedFluxRecordsOn(claimant.storage)
    .filter(({ spec }) => spec.release.cluster === claimant.cluster && isInScope(spec.scope, claimant))
    .map(({ metadata }) => metadata.name);
  return (await Promise.all(names.map((name) => caches.record(from, name)))).flatMap((record) => record ?? []);
}
