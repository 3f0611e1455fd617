import type { Ownership } from '@belay/api';
import type { App } from '@belay/controller';
import type { HelmRelease } from '@belay/flux';
import type { ReadFrom } from '@belay/k8s';
import { hasSameName, isHeldByFlux, recordName, type FluxClaim } from '@belay/releases';
import { liveLock, type Caches } from '@belay/runtime';
import type { Facts } from './decide';

/** Flux's CRD takes any releaseName. Helm stores nothing under a name that is not like this. */
const RELEASE_NAME = /^[a-z\d]([-a-z\d]*[a-z\d])?(\.[a-z\d]([-a-z\d]*[a-z\d])?)*$/;

/** A claim, and the id of its cluster. */
export interface LocatedClaim {
  claim: FluxClaim;
  cluster: string;
}

/** Returns undefined if the HelmRelease changed before the record had been read. */
export async function observe(
  app: App,
  caches: Caches,
  from: ReadFrom,
  release: HelmRelease,
  { claim, cluster }: LocatedClaim,
): Promise<Facts | undefined> {
  const { flux } = caches;
  const recordKey = { release: { cluster, ...claim.storage }, ...(claim.scope && { scope: claim.scope }) };
  const record = await caches.record(from, recordName(recordKey));
  // Without this second read, a HelmRelease that was just deleted could take back the record of its own orphan.
  const again = await flux.get(from, release.metadata);
  if (again?.metadata.resourceVersion !== release.metadata.resourceVersion) return undefined;
  const namesAnother = record && isHeldByFlux(record) && !hasSameName(record.spec.owner, claim.owner);
  return {
    release,
    claim,
    recordKey,
    record,
    mode: await flux.modeOf(from, release),
    isLocked: (await liveLock(app, record)) !== undefined,
    isOwnedByAnother: Boolean(namesAnother && (await flux.isStillThere(from, record))),
  };
}

/** Takes from the record what would cost a request: the cluster's id, and the key in the kubeconfig's Secret. */
export function locateCached(
  release: HelmRelease,
  claim: FluxClaim,
  own: Ownership | undefined,
): LocatedClaim | undefined {
  const cluster = claim.cluster ?? own?.spec.release.cluster;
  if (cluster === undefined) return undefined;
  const { kubeConfig } = claim.access;
  const known = own?.spec.access?.kubeConfig;
  const isKnown = kubeConfig && known?.name === kubeConfig.name && !release.spec.kubeConfig?.secretRef?.key;
  return { claim: isKnown ? { ...claim, access: { ...claim.access, kubeConfig: known } } : claim, cluster };
}

/** Returns undefined if the claim is not admitted, or its cluster cannot be reached. */
export async function locateLive(
  caches: Caches,
  release: HelmRelease,
  declared: FluxClaim,
): Promise<LocatedClaim | undefined> {
  // In the mode `off` no cluster is contacted, since all that is left to do is to delete the record.
  if ((await caches.flux.modeOf('live', release)) === 'off') {
    const own = ownRecord(caches, declared);
    return own && { claim: declared, cluster: own.spec.release.cluster };
  }
  const admission = await caches.flux.admit(release);
  if (!admission.ok) return undefined;
  const { claim } = admission;
  const cluster = claim.cluster ?? (await caches.inCluster(claim, ({ id }) => Promise.resolve(id)));
  return cluster === undefined ? undefined : { claim, cluster };
}

export function validClaimOf({ flux }: Caches, release: HelmRelease): FluxClaim | undefined {
  const claim = flux.claimOf(release);
  return claim && RELEASE_NAME.test(claim.storage.name) ? claim : undefined;
}

export function ownRecord(caches: Caches, { storage, owner }: FluxClaim): Ownership | undefined {
  return caches
    .cachedFluxRecordsOn(storage)
    .find((record) => isHeldByFlux(record) && hasSameName(record.spec.owner, owner));
}

/** Whether the claim keeps a Release out by a permission in another namespace, which may be revoked unseen. */
export function needsPermissionCheck(caches: Caches, { otherNamespaces, storage, target }: FluxClaim): boolean {
  return otherNamespaces.length > 0 && [storage, target].some((key) => caches.cachedClaimsOn(key).length > 0);
}
