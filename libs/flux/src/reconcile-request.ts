import { withAnnotations } from '@belay/k8s';
import type { HelmRelease } from './helm-release';
import { REQUESTED_AT, RESET_AT } from './names';

/**
 * Asks Flux to reconcile and to reset its failure counts, because a stalled HelmRelease has no timer and no retries
 * left. It does not set `forceAt`, which would add a revision to a release that is healthy by then.
 */
export function requestReconcile(release: HelmRelease, now: number): HelmRelease {
  // Flux reacts only to a new value, and resets only when the two annotations are equal.
  const token = new Date(now === reconcileRequestedAt(release) ? now + 1 : now).toISOString();
  return withAnnotations(release, { [REQUESTED_AT]: token, [RESET_AT]: token });
}

/** When anyone last asked Flux to reconcile, if the token is a time, as ours and those of the `flux` CLI are. */
export function reconcileRequestedAt({ metadata }: HelmRelease): number | undefined {
  const token = metadata.annotations?.[REQUESTED_AT] ?? '';
  const time = /^\d{4}-\d\d-\d\dT/.test(token) ? Date.parse(token) : NaN;
  return Number.isNaN(time) ? undefined : time;
}

/** Whether Flux has finished a reconcile that began after the last request. */
export function hasHandledRequest({ metadata, status }: HelmRelease): boolean {
  const token = metadata.annotations?.[REQUESTED_AT];
  return token === undefined || token === status.lastHandledReconcileAt;
}
