import { readRelease } from '@belay/helm';
import { describeRelease } from '@belay/releases';
import { finishEarlierHooks, runHooks } from './actions/run-hooks';
import { saveJournal, type EngineOptions, type EngineResult, type LockedRelease, type Run } from './context';
import { failureOf } from './failure';
import { contentsOf, type RevisionContents } from './objects/manifest';
import { newJournal } from './rules/journal';
import { historyOf, setStatus } from './store';

/** Runs the test hooks of the newest revision, and leaves its status as it is. An interrupted run goes on where it was. */
export async function runTests(locked: LockedRelease, options: EngineOptions): Promise<EngineResult> {
  const revision = (await historyOf(locked)).at(-1);
  const stored = revision && (await readRelease(locked.storage, revision, locked));
  if (!stored) throw new Error(`${describeRelease(locked.release)} has no revision that can be tested`);

  const before = locked.state.journal;
  const isResumed = before?.operation === 'test' && before.revision === revision.number && before.step !== 'done';
  const journal = isResumed ? before : newJournal('test', revision.number, before);
  const run: Run = { ...locked, revision, journal, options };
  let contents: RevisionContents | undefined;
  const failure = await failureOf(async () => {
    contents = await contentsOf(run, { manifest: '', hooks: stored.hooks });
    await finishEarlierHooks(run);
    await runHooks(run, contents.hooks, 'test');
  });
  if (run.journal.hooks.length > 0) await setStatus(run, contents, {});
  await saveJournal(run, { step: 'done' });
  return failure ? { ok: false, revision: revision.number, ...failure } : { ok: true };
}
