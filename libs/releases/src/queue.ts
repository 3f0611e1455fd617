import { isDeepStrictEqual } from 'node:util';
import type { Access, OwnerRef, Ownership } from '@belay/api';
import { formatKey } from '@belay/k8s';
import { hasSameName, type Claim } from './claim';
import type { RecordKey } from './record';

/** The claims on one record, oldest first. Creation times have whole seconds, so names break ties. */
export function queueFor({ release, scope }: RecordKey, claims: readonly Claim[]): Claim[] {
  const here = claims.filter((claim) => claim.cluster === release.cluster && claim.scope === scope);
  return sortedBy(here, (claim) => `${claim.createdAt} ${formatKey(claim.owner)}`);
}

/** Sorts by code point and not by locale, because every replica must arrive at the same order. */
export function sortedBy<T>(items: readonly T[], keyOf: (item: T) => string): T[] {
  return items.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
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
