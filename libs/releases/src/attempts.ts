import type { Attempts, Cause, Permission, Reason } from '@belay/api';
import { backoff } from '@belay/k8s';

const FIRST_RETRY = 5000;

/** What keeps a Release from being ready, as its status will say it. */
export interface Failure {
  reason: Reason;
  cause: Cause;
  message: string;
}

export interface FailedAttempt extends Failure {
  /** Granting this permission ends the back-off. */
  denied?: Permission;
  /** The failed revision that the attempt left, if any. */
  revision?: number;
}

/** Returns the recorded failures, unless they are of other inputs than the hash `of` stands for. */
export function attemptsOf(attempts: Attempts | undefined, of: string): Attempts | undefined {
  return attempts?.of === of ? attempts : undefined;
}

export function afterFailure(
  before: Attempts | undefined,
  of: string,
  { reason, cause, message, denied, revision }: FailedAttempt,
  { now, retryMax, interval }: { now: number; retryMax: number; interval?: number },
): Attempts {
  const failures = (attemptsOf(before, of)?.failures ?? 0) + 1;
  const nextAt = new Date(now + (interval ?? backoff(failures, { base: FIRST_RETRY, max: retryMax }))).toISOString();
  const earlier = attemptsOf(before, of)?.failedRevisions;
  const failedRevisions = revision === undefined ? earlier : (earlier ?? 0) + 1;
  return { of, failures, failedRevisions, revision, reason, cause, message, nextAt, denied };
}

/** Whether the next attempt is not due yet. Granting the permission that was missing makes it due at once. */
export function isBackingOff(attempts: Attempts, now: number, permissionGranted: boolean): boolean {
  return !permissionGranted && now < Date.parse(attempts.nextAt);
}
