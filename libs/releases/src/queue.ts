import { isDeepStrictEqual } from 'node:util';
import type { Access, OwnerRef, Ownership } from '@belay/api';
import { formatKey } from '@belay/k8s';
import { hasSameName, type Claim } from './claim';
import type { RecordKey } from './record';

/** So many claimants are told their place in the queue. If all were, each that leaves would rewrite every status. */
export const PLACES_SHOWN = 10;

/** The claims on one record, oldest first. Creation times have whole seconds, so names break ties. */
export function queueFor({ release, scope }: RecordKey, claims: readonly Claim[]): Claim[] {
  const here = claims.filter((claim) => claim.cluster === release.cluster && claim.scope === scope);
  return inQueueOrder(here);
}

export function inQueueOrder(claims: readonly Claim[]): Claim[] {
  return sortedBy(claims, queueKey);
}

export function queueKey(claim: Claim): string {
  return `${claim.createdAt} ${formatKey(claim.owner)}`;
}

/** Sorts by code point and not by locale, because every replica must arrive at the same order. */
export function sortedBy<T>(items: readonly T[], keyOf: (item: T) => string): T[] {
  const keyed = items.map((item) => ({ item, key: keyOf(item) }));
  return keyed.sort((a, b) => (a.key < b.key ? -1 : 1)).map(({ item }) => item);
}

/**
 * Returns the claims that may turn out to be on this record: the deployer has not tried their kubeconfigs yet, or they
 * share the owner's. A claim whose own kubeconfig has failed is left out, or one unreachable cluster would block all
 * others.
 */
export function withUnknownCluster(
  { scope, access }: RecordKey & { access?: Access },
  claims: readonly Claim[],
): Claim[] {
  const mayBeHere = (claim: Claim): boolean =>
    !claim.observed ||
    (access?.kubeConfig !== undefined && isDeepStrictEqual(claim.access.kubeConfig, access.kubeConfig));
  return claims.filter((claim) => claim.cluster === undefined && claim.scope === scope && mayBeHere(claim));
}

/**
 * Returns the claim of the Release that has this name now, whatever its UID, if it claims the release of this record.
 */
export function claimNamed(
  name: OwnerRef | undefined,
  { spec }: Ownership,
  claims: readonly Claim[],
): Claim | undefined {
  const isHere = ({ cluster, scope }: Claim): boolean =>
    scope === spec.scope && (cluster ?? spec.release.cluster) === spec.release.cluster;
  return name && claims.find((claim) => hasSameName(claim.owner, name) && isHere(claim));
}

/** Whether the Release wants the Helm release and, as far as its spec tells, may have it. */
export function isWaiting(claim: Claim): boolean {
  return !claim.terminating && claim.tenancyError === undefined;
}
