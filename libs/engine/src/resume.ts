// What becomes of a revision that the engine has stored, and whose rollout was interrupted or has failed.
import type { Journal } from '@belay/api';
import { readState, type History, type RevisionStatus } from '@belay/helm';
import { describeRelease, isPending } from '@belay/releases';
import { rollOut, rolloutOf, type Rollout } from './actions/rollout';
import {
  saveJournal,
  type EngineOptions,
  type EngineResult,
  type EngineState,
  type LockedRelease,
  type Run,
} from './context';
import { forRetry, isRolloutOf } from './rules/journal';
import { historyOf, isStoredByEngine, rewrite, setStatus, unlessStorageRefuses, withStatus } from './store';

/** Whether `resume` can carry on the newest revision. */
export function canResume(history: History, journal: Journal | undefined): journal is Journal {
  const newest = history.at(-1);
  if (!newest || !isStoredByEngine(newest) || !isRolloutOf(journal, history)) return false;
  return newest.status === 'failed' || newest.status === `pending-${journal.operation}`;
}

/**
 * How the rollout of the newest revision ended, for a caller that was interrupted before it could record that.
 * Undefined if it has not ended, if new inputs overtook it, or if the journal is that of something else.
 */
export function lastRollout(history: History, { journal, inventory }: EngineState): EngineResult<Rollout> | undefined {
  const newest = history.at(-1);
  if (!newest || !isStoredByEngine(newest) || !isRolloutOf(journal, history)) return undefined;
  if (newest.status === 'deployed') return { ok: true, ...rolloutOf(journal, inventory) };
  if (newest.status !== 'failed' || !journal.failure) return undefined;
  return { ok: false, revision: newest.number, ...journal.failure };
}

/**
 * Carries on the newest revision from its journal, and never renders again. A pending one goes on where it was
 * interrupted. A failed one gets another attempt, which repeats no hook that succeeded.
 */
export async function resume(locked: LockedRelease, options: EngineOptions): Promise<EngineResult<Rollout>> {
  const history = await historyOf(locked);
  const [revision, { journal }] = [history.at(-1), locked.state];
  const isReadable =
    revision && canResume(history, journal) && (await readState(locked.storage, revision, locked, () => true));
  if (!isReadable || !journal)
    throw new Error(`${describeRelease(locked.release)} has no revision that can be resumed`);

  const run: Run = { ...locked, revision, journal, options };
  return unlessStorageRefuses(async () => {
    if (revision.status === 'failed') {
      await saveJournal(run, forRetry(journal));
      const status = `pending-${journal.operation}` as RevisionStatus;
      await setStatus(run, undefined, { status, description: journal.description });
    }
    return rollOut(run);
  });
}

/** Fails the newest revision if it is pending and nobody is going to resume it, so that it blocks nobody's helm. */
export async function abandon(locked: LockedRelease, description: string): Promise<void> {
  const history = await historyOf(locked);
  const [newest, { journal }] = [history.at(-1), locked.state];
  if (!newest || !isPending(newest) || !canResume(history, journal)) return;
  // With only its last writes left, the revision before it may be superseded already.
  if (journal?.step === 'done') await resume(locked, { timeout: 0 });
  else await rewrite(locked, newest, withStatus('failed', description));
}
