import type { Inventory } from '@belay/api';
import { deleteRevision, readRelease } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { deleteObjects } from './actions/prune';
import { finishEarlierHooks, runHooks } from './actions/run-hooks';
import { saveJournal, saveState, type EngineOptions, type EngineResult, type LockedRelease, type Run } from './context';
import { failureOf, StepFailed, type EngineFailure } from './failure';
import { takeInventory } from './inventory';
import { readObject } from './objects/api';
import { contentsOf } from './objects/manifest';
import type { HookStep } from './rules/hooks';
import { forRetry, newJournal, type HookEvent } from './rules/journal';
import { fence, historyOf, setStatus } from './store';

export interface UninstallRequest extends Pick<EngineOptions, 'timeout'> {
  /** With `try`, the uninstall goes on whatever its hooks do. That is for a release that never worked. */
  hooks: 'run' | 'try' | 'skip';
}

export interface Uninstalled {
  /** The objects that were left on purpose. */
  kept: ObjectRef[];
  /** The objects that were deleted, and that a finalizer may still hold. */
  deleted: ObjectRef[];
  /** The objects of the hooks that ran for the uninstall, and that no policy deletes. */
  hooksLeft: ObjectRef[];
  /** A hook that failed and did not stop the uninstall. */
  hookFailure?: EngineFailure;
}

/**
 * Uninstalls by the stored revisions and the inventory, with no helm. It can be repeated: an interrupted uninstall
 * goes on, and one that failed runs the failed hook again.
 */
export async function uninstall(locked: LockedRelease, request: UninstallRequest): Promise<EngineResult<Uninstalled>> {
  const history = await historyOf(locked);
  const revision = history.at(-1);
  const result: Uninstalled = { kept: [], deleted: [], hooksLeft: [] };
  const inventory = await takeInventory(locked, history, locked.state.inventory);
  const before = locked.state.journal;
  const isResumed = before?.operation === 'delete' && before.revision === revision?.number;
  const journal = isResumed ? before : newJournal('delete', revision?.number ?? 0, before);
  // Helm's storage is about to be purged, and with it the only other list of the objects.
  await saveState(locked, { journal, inventory });
  if (!revision) {
    const failure = await failureOf(() => deleteAll(locked, inventory, result, async () => locked.assertLocked()));
    return failure ? { ok: false, ...failure } : { ok: true, ...result };
  }

  const run: Run = { ...locked, revision, journal, options: { timeout: request.timeout, stopHooks: 'all' } };
  const stored = await readRelease(run.storage, revision, run);
  let hooks: HookStep[] = [];
  const runEvent = async (event: HookEvent, mayFail: boolean): Promise<void> => {
    if (!stored || request.hooks === 'skip' || revision.status === 'uninstalled') return;
    const failure = await failureOf(async () => {
      // A hook of another event may be of a kind that is no longer served.
      const own = stored.hooks.map((hook) => (hook.events.includes(event) ? hook : { ...hook, manifest: '' }));
      const contents = await contentsOf(run, { manifest: '', hooks: own });
      hooks = [...hooks, ...contents.hooks];
      await runHooks(run, contents.hooks, event);
    });
    if (failure && !mayFail) throw new StepFailed(failure);
    result.hookFailure ??= failure;
  };

  const failure = await failureOf(async () => {
    if (stored && revision.status !== 'uninstalling' && revision.status !== 'uninstalled') {
      const deleted = new Date(run.clock.now()).toISOString();
      await setStatus(run, undefined, {
        status: 'uninstalling',
        description: 'Deletion in progress (or silently failed)',
        deleted,
      });
    }
    if (run.journal.step === 'pre hooks') {
      await finishEarlierHooks(run);
      await runEvent('pre-delete', request.hooks === 'try');
      await saveJournal(run, { step: 'apply' });
    }
    await deleteAll(run, inventory, result, () => fence(run));
    await runEvent('post-delete', true);
  });
  if (failure) {
    await setStatus(run, { objects: [], hooks }, {});
    await saveJournal(run, forRetry(run.journal));
    return { ok: false, revision: revision.number, ...failure };
  }

  for (const { object } of run.journal.hooks) {
    if (await readObject(run, object)) result.hooksLeft.push(object);
  }
  // The newest revision goes last, so that a crash leaves a release that is still `uninstalling`.
  for (const each of await fence(run)) {
    await run.assertLocked();
    if ((await deleteRevision(run.client, each, run)) === 'changed')
      throw new Error(`revision ${each.number} changed while it was being deleted`);
  }
  return { ok: true, ...result };
}

/** A refusal fails the uninstall only after every other object has been deleted. */
async function deleteAll(
  locked: LockedRelease,
  inventory: Inventory,
  result: Uninstalled,
  fenced: () => Promise<unknown>,
): Promise<void> {
  const { deleted, kept, refused } = await deleteObjects(locked, inventory.objects, { fence: fenced });
  Object.assign(result, { deleted, kept });
  if (refused[0]) throw new StepFailed(refused[0].failure);
}
