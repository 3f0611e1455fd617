import type { Attempts, Reason, Permission } from '@belay/api';
import { backoff, type Client } from '@belay/k8s';

const FIRST_RETRY = 5000;

export interface Failure {
  reason: Reason;
  message: string;
  denied?: Permission;
  /** The failed revision that it left, if any. */
  revision?: number;
}

/** The failures so far of exactly this attempt. */
export function attemptsOf(attempts: Attempts | undefined, of: string): Attempts | undefined {
  return attempts?.of === of ? attempts : undefined;
}

export function afterFailure(
  before: Attempts | undefined,
  of: string,
  { reason, message, denied, revision }: Failure,
  { now, retryMax }: { now: number; retryMax: number },
): Attempts {
  const failures = (attemptsOf(before, of)?.failures ?? 0) + 1;
  const nextAt = new Date(now + backoff(failures, { base: FIRST_RETRY, max: retryMax })).toISOString();
  const earlier = attemptsOf(before, of)?.failedRevisions;
  const failedRevisions = revision === undefined ? earlier : (earlier ?? 0) + 1;
  return { of, failures, failedRevisions, revision, reason, message, nextAt, denied };
}

/** Whether to hold off. A right that was missing and has been granted since ends the wait. */
export function isBackingOff(attempts: Attempts, now: number, permissionGranted: boolean): boolean {
  return !permissionGranted && now < Date.parse(attempts.nextAt);
}

/**
 * The right whose grant is to end the next back-off. If a grant ended the last one and the right is refused though it
 * is held, there is none: that would end every back-off at once.
 */
export async function permissionToAwait(
  client: Pick<Client, 'can'>,
  denied: Permission | undefined,
  permissionGranted = false,
): Promise<Permission | undefined> {
  return permissionGranted && denied && (await client.can(denied)) ? undefined : denied;
}
