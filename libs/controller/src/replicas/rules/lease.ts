import type { Lease } from '@belay/k8s';

/** Marks a Lease as a replica's, and names its app. */
export const APP_LABEL = 'belay.dev/app';
/** Set while a replica finishes what it began and takes no new key. */
export const DRAINING_LABEL = 'belay.dev/draining';
/** The replica's BELAY_TRUSTED_NAMESPACES, from which the CLI learns what a Release would be allowed. */
export const TRUSTED_ANNOTATION = 'belay.dev/trusted-namespaces';

export function appOf(lease: Lease): string | undefined {
  return lease.metadata.labels?.[APP_LABEL];
}

export function isDraining(lease: Lease): boolean {
  return lease.metadata.labels?.[DRAINING_LABEL] === 'true';
}

/**
 * Whether the holder itself has said that all its work has stopped. A deletion does not say so, even of a draining
 * Lease: deleting the namespace deletes the Leases of replicas that are still at work.
 */
export function isReleased(lease: Lease): boolean {
  return isDraining(lease) && !lease.spec.holderIdentity;
}

/** In milliseconds. */
export function durationOf(lease: Lease): number | undefined {
  const seconds = lease.spec.leaseDurationSeconds;
  return seconds ? seconds * 1000 : undefined;
}
