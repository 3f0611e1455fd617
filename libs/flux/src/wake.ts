import { annotated, type HelmRelease } from './helm-release';
import { REQUESTED_AT, RESET_AT } from './names';

/**
 * Asks Flux to look again, and to forget its failures: a stalled object has no timer and no retries left.
 * Never `forceAt`, which would add a revision to a release that is healthy by then.
 */
export function woken(release: HelmRelease, now: number): HelmRelease {
  // Flux hears only of a new value, and resets only when the two are equal.
  const token = new Date(now === wokenAt(release) ? now + 1 : now).toISOString();
  return annotated(release, { [REQUESTED_AT]: token, [RESET_AT]: token });
}

/** When anyone last asked Flux to look, if the token is a time, as ours and those of the `flux` CLI are. */
export function wokenAt({ metadata }: HelmRelease): number | undefined {
  const token = metadata.annotations?.[REQUESTED_AT] ?? '';
  const time = /^\d{4}-\d\d-\d\dT/.test(token) ? Date.parse(token) : NaN;
  return Number.isNaN(time) ? undefined : time;
}

/** Flux has finished a pass that began after the last request. */
export function hasAnswered({ metadata, status }: HelmRelease): boolean {
  const token = metadata.annotations?.[REQUESTED_AT];
  return token === undefined || token === status.lastHandledReconcileAt;
}
