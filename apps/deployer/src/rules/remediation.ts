import { RETRY_ANNOTATION, type Attempts, type Ownership, type Release } from '@belay/api';
import type { History, Revision } from '@belay/helm';
import {
  digestOf,
  hash,
  isBackingOff,
  isMadeByBelay,
  reachedDeployed,
  redeployOf,
  sinceInstall,
} from '@belay/releases';
import type { Observed } from '../facts';
import { passedTests } from './sync';

/** The revision to roll back to, if any. Each failed revision gets one rollback, even if that fails too. */
export function rollbackTarget(facts: Observed, attempts: Attempts): Revision | undefined {
  const { revision, rollback } = attempts;
  const newest = facts.history.at(-1);
  if (!facts.release.spec.remediation.rollback || revision === undefined) return undefined;
  if (rollback && rollback.phase !== 'Running') return undefined;
  if (!rollback && facts.release.spec.remediation.keepLastFailure && retryStateOf(facts, attempts) === 'stopped')
    return undefined;
  // A later revision that did not fail is a person's own fix.
  if (!newest || (newest.status !== 'failed' && newest.number !== revision)) return undefined;
  return lastGood(facts, newest, revision);
}

export function remediationOf({ release: { spec }, history }: Observed): Release['spec']['remediation'] {
  const onInstall = spec.install?.remediation;
  return onInstall && !reachedDeployed(history) ? { ...onInstall, rollback: false } : spec.remediation;
}

/** Once the retries are used up, attempts go on with back-off (`slowed`) or end (`stopped`). */
export function retryStateOf(
  facts: Observed,
  { revision, failedRevisions = 0 }: Attempts,
): 'retrying' | 'slowed' | 'stopped' {
  const { retries, rollback, whenExhausted = rollback ? 'Stop' : 'Continue' } = remediationOf(facts);
  if (revision === undefined || failedRevisions <= retries) return 'retrying';
  return whenExhausted === 'Stop' ? 'stopped' : 'slowed';
}

export function mustWait(facts: Observed, attempts: Attempts): boolean {
  const { now, permissionGranted = false } = facts;
  return (
    isBackingOff(attempts, now, permissionGranted) ||
    (retryStateOf(facts, attempts) === 'stopped' && !permissionGranted)
  );
}

/** The revision that a rollback has deployed, while the record does not know that and has no journal of it. */
export function unrecordedRollback({ spec }: Ownership, history: History): Revision | undefined {
  const rollback = spec.attempts?.rollback;
  const newest = history.at(-1);
  const isMade = newest?.status === 'deployed' && newest.number === rollback?.revision;
  return isMade && rollback.phase === 'Running' ? newest : undefined;
}

/** `failed` is ruled out whatever its status: a rollback that fails marks it superseded, and a crash can leave it so. */
function lastGood({ record, history }: Observed, newest: Revision, failed: number): Revision | undefined {
  // The inputs that have just failed their tests would look in sync again, be tested, and be rolled back for ever.
  const hasSameInputs = (other: Revision): boolean =>
    newest.status === 'deployed' && isMadeByBelay(other) && digestOf(other) === digestOf(newest);
  const candidates = sinceInstall(history).filter(
    (each) => each.number !== failed && passedTests(record, each.number) !== false && !hasSameInputs(each),
  );
  return (
    candidates.findLast(({ status }) => status === 'deployed') ??
    candidates.findLast(({ status }) => status === 'superseded')
  );
}

/** Names what is attempted. It covers every change that could make a failed attempt work, so that one ends the back-off. */
export function attemptKey(release: Release, digest: string): string {
  const { metadata, spec } = release;
  const { timeout, wait, serviceAccountName, createNamespace, crds, recreate, health } = spec;
  return hash({
    digest,
    timeout,
    wait,
    serviceAccountName,
    createNamespace,
    crds,
    recreate,
    health,
    takeOver: spec.takeOver || undefined,
    test: spec.test.enable || undefined,
    testTimeout: spec.test.timeout,
    skipSchemaValidation: spec.skipSchemaValidation || undefined,
    install: withoutRemediation(spec.install),
    upgrade: spec.upgrade,
    rollback: spec.rollback,
    retry: metadata.annotations?.[RETRY_ANNOTATION],
    redeploy: redeployOf(release),
  });
}

/** More retries must add to the attempts that have been counted, and not start the count again. */
function withoutRemediation({ remediation: _, ...others }: Release['spec']['install'] = {}): object | undefined {
  return Object.keys(others).length > 0 ? others : undefined;
}
