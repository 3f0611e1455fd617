import { readRelease, type StoredRelease } from '@belay/helm';
import { describeRelease, isPending } from '@belay/releases';
import { finishEarlierHooks, runHooks } from './actions/run-hooks';
import { saveJournal, type EngineOptions, type EngineResult, type LockedRelease, type Run } from './context';
import { failureOf } from './failure';
import { contentsOf, type RevisionContents } from './objects/manifest';
import { onlyOf } from './rules/hooks';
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
  const stored = isSettled && (await readRelease(locked.storage, revision, locked));
  if (!stored) throw new Error(`${describeRelease(locked.release)} has no revision that can be tested`);

  const before = locked.state.journal;
  const isSameRun = before?.operation === 'test' && isJournalOf(before, revision) && !(again && before.step === 'done');
  if (!isSameRun && !again && havePassed(stored)) return { ok: true };
  const journal = isSameRun ? before : newJournal('test', revision.number, before);
  const run: Run = { ...locked, revision, journal, options };
  return unlessStorageRefuses<object>(async () => {
    if (journal.step !== 'done') {
      let contents: RevisionContents | undefined;
      const failure = await failureOf(async () => {
        contents = await contentsOf(run, { manifest: '', hooks: onlyOf(stored.hooks, 'test') });
        await finishEarlierHooks(run);
        await runHooks(run, contents.hooks, 'test');
      });
      if (run.journal.hooks.length > 0) await setStatus(run, contents, {});
      await saveJournal(run, { step: 'done', failure });
    }
    const { failure } = run.journal;
    return failure ? { ok: false, revision: revision.number, ...failure } : { ok: true };
  });
}

/** Storage remembers the tests that passed before a record was lost, and those of the revision that a rollback copied. */
function havePassed({ hooks }: StoredRelease): boolean {
  // The last run of a hook with several events may not have been a test.
  const tests = hooks.filter(({ events }) => events.includes('test'));
  return tests.every((hook) => hook.events.length === 1 && at(hook, 'last_run.phase') === 'Succeeded');
}
