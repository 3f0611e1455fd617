import { readState, type RevisionState } from '@belay/helm';
import { describeRelease, isPending } from '@belay/releases';
import { finishEarlierHooks, runHooks } from './actions/run-hooks';
import { saveJournal, type EngineOptions, type EngineResult, type LockedRelease, type Run } from './context';
import { failureOf } from './failure';
import { storedHooksFor } from './objects/manifest';
import type { HookStep } from './rules/hooks';
import { isJournalOf, newJournal } from './rules/journal';
import { at } from './rules/object';
import { historyOf, setStatus, unlessStorageRefuses } from './store';

export interface TestRequest extends EngineOptions {
  /** Tests a revision again whose tests have ended. Otherwise their outcome is returned, so no crash repeats them. */
  again?: boolean;
}

/** Runs the test hooks of the newest revision, and leaves its status as it is. An interrupted run goes on where it was. */
export async function runTests(locked: LockedRelease, { again, ...options }: TestRequest): Promise<EngineResult> {
  const revision = (await historyOf(locked)).at(-1);
  // The journal of a test would replace the one that an unfinished operation needs.
  const isSettled = revision && !isPending(revision) && revision.status !== 'uninstalling';
  const stored =
    isSettled && (await readState(locked.storage, revision, locked, (state) => ({ havePassed: havePassed(state) })));
  if (!stored) throw new Error(`${describeRelease(locked.release)} has no revision that can be tested`);

  const before = locked.state.journal;
  const isSameRun = before?.operation === 'test' && isJournalOf(before, revision) && !(again && before.step === 'done');
  if (!isSameRun && !again && stored.havePassed) return { ok: true };
  const journal = isSameRun ? before : newJournal('test', revision.number, before);
  const run: Run = { ...locked, revision, journal, options };
  return unlessStorageRefuses<object>(async () => {
    if (journal.step !== 'done') {
      let hooks: HookStep[] | undefined;
      const failure = await failureOf(async () => {
        hooks = await storedHooksFor(run, revision, 'test');
        if (!hooks) throw new Error(`${describeRelease(locked.release)} has lost the revision that was to be tested`);
        await finishEarlierHooks(run);
        await runHooks(run, hooks, 'test');
      });
      if (run.journal.hooks.length > 0) await setStatus(run, hooks, {});
      await saveJournal(run, { step: 'done', failure });
    }
    const { failure } = run.journal;
    return failure ? { ok: false, revision: revision.number, ...failure } : { ok: true };
  });
}

/** Storage remembers the tests that passed before a record was lost, and those of the revision that a rollback copied. */
function havePassed({ hooks }: RevisionState): boolean {
  // The last run of a hook with several events may not have been a test.
  const tests = hooks.filter(({ events }) => events.includes('test'));
  return tests.every((hook) => hook.events.length === 1 && at(hook, 'last_run.phase') === 'Succeeded');
}
