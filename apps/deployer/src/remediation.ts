import { STORAGE_LABEL, type Attempts, type Ownership } from '@belay/api';
import type { History, Revision } from '@belay/helm';
import { isBackingOff, isInSync, isMadeByBelay, newestNumber, sinceInstall } from '@belay/releases';
import type { Observed } from './facts';

export interface RollBack {
  action: 'roll back';
  to: number;
  revision: number;
}

/** How the newest revision stands toward today's inputs. Only `in sync` leaves nothing to do. */
export type Sync = 'behind' | 'untested' | 'in sync';

export function syncOf({ release, record, history, wanted }: Observed): Sync {
  if (wanted.digest === undefined || !isInSync(history, wanted.digest)) return 'behind';
  if (!release.spec.test.enable) return 'in sync';
  const passed = passedTests(record, newestNumber(history));
  if (passed === undefined) return 'untested';
  return passed ? 'in sync' : 'behind';
}

/** One rollback for each failed revision. Its own failure is on record as its outcome, and asks for no other. */
export function rollbackFor(facts: Observed, attempts: Attempts): RollBack | undefined {
  const newest = facts.history.at(-1);
  if (!facts.release.spec.remediation.rollback || attempts.revision === undefined || attempts.rollback?.outcome) return;
  // Anything else is a person's own remedy.
  if (!newest || (newest.status !== 'failed' && newest.number !== attempts.revision)) return;
  const target = lastGood(facts, newest, attempts.revision);
  return target && { action: 'roll back', to: target.number, revision: newest.number + 1 };
}

/** `slowed`: the retries are spent, and the back-off goes on. `stopped`: they are spent, and each would be undone. */
export function paceOf(
  { release }: Observed,
  { revision, failedRevisions = 0 }: Attempts,
): 'retrying' | 'slowed' | 'stopped' {
  const { retries, rollback } = release.spec.remediation;
  if (revision === undefined || failedRevisions <= retries) return 'retrying';
  return rollback ? 'stopped' : 'slowed';
}

export function mustHoldOff(facts: Observed, attempts: Attempts): boolean {
  const { now, permissionGranted = false } = facts;
  return (
    isBackingOff(attempts, now, permissionGranted) || (paceOf(facts, attempts) === 'stopped' && !permissionGranted)
  );
}

/** The revision that a rollback of Belay's has deployed, while the record does not know that yet. */
export function unrecordedRollback({ spec }: Ownership, history: History): Revision | undefined {
  const rollback = spec.attempts?.rollback;
  const newest = history.at(-1);
  const isMade = newest?.status === 'deployed' && newest.number === rollback?.revision;
  return isMade && !rollback.outcome ? newest : undefined;
}

/** `failed` is ruled out whatever its status: a rollback that fails marks it superseded, and a crash can leave it so. */
function lastGood({ record, history }: Observed, newest: Revision, failed: number): Revision | undefined {
  // The inputs that have just failed their tests would look in sync again, be tested, and be rolled back for ever.
  const isTwin = (other: Revision): boolean =>
    newest.status === 'deployed' &&
    isMadeByBelay(other) &&
    other.labels[STORAGE_LABEL.digest] === newest.labels[STORAGE_LABEL.digest];
  const candidates = sinceInstall(history).filter(
    (each) => each.number !== failed && passedTests(record, each.number) !== false && !isTwin(each),
  );
  return (
    candidates.findLast(({ status }) => status === 'deployed') ??
    candidates.findLast(({ status }) => status === 'superseded')
  );
}

function passedTests(record: Ownership | undefined, revision: number): boolean | undefined {
  return record?.spec.tests?.find((result) => result.revision === revision)?.passed;
}
