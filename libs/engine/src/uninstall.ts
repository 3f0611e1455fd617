import type { Inventory, Journal } from '@belay/api';
import { distinctObjects, readState, readStoredObjects, type History, type Revision } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { hasNoRelease, isInventoryCurrent, newestNumber, notIn, toRef } from '@belay/releases';
import { deleteObjects, type PruneResult } from './actions/prune';
import { finishEarlierHooks, runHooks } from './actions/run-hooks';
import {
  saveJournal,
  type EngineOperation,
  type EngineOptions,
  type EngineResult,
  type LockedRelease,
  type Run,
} from './context';
import { failureOf, type EngineFailure } from './failure';
import { inventoryAndNewest, withDroppedData } from './inventory';
import { inParallel, readObject } from './objects/api';
import { briefOf } from './objects/live';
import { storedHooksFor } from './objects/manifest';
import type { HookStep } from './rules/hooks';
import {
  forRetry,
  isJournalOf,
  isRunnable,
  MAX_LISTED,
  newJournal,
  unfinishedHooks,
  type HookEvent,
} from './rules/journal';
import { MAX_EARLIER_HOOKS } from './rules/limits';
import { isOfAnotherRelease, releaseOf, type LiveObject } from './rules/object';
import { classifyRefusal } from './rules/refusal';
import { historyOf, purgeHistory, setStatus, unlessStorageRefuses } from './store';

export interface UninstallRequest extends Pick<EngineOptions, 'timeout'> {
  /**
   * `try` is for a release that never worked. Its delete hooks run only if it has objects, and the uninstall goes on
   * whatever they do.
   */
  hooks: 'run' | 'try' | 'skip';
  /** Saves a read, if the caller has read it under the lock. */
  history?: History;
  /**
   * Helm's storage goes with its namespace, so its revision is not marked. The right to mark it may have gone first,
   * and that must not leave the objects outside the namespace behind.
   */
  isStorageGoing?: boolean;
}

/** After an interruption, `deleted` lacks the objects that are gone by now. */
export interface Uninstalled extends PruneResult {
  /** Those of `deleted` that are known to be gone, and so need not be read again. */
  gone: ObjectRef[];
  /** The objects of the release's hooks that no policy has deleted. */
  hooksLeft: ObjectRef[];
  /** A hook that failed, or could not be stopped, and did not stop the uninstall. */
  hookFailure?: EngineFailure;
}

/**
 * Uninstalls by the stored revisions and the inventory, with no helm. It can be repeated: an interrupted uninstall
 * goes on, and one that failed runs the failed hook again.
 */
export function uninstall(locked: LockedRelease, request: UninstallRequest): Promise<EngineResult<Uninstalled>> {
  return unlessStorageRefuses(async () => {
    const history = request.history ?? (await historyOf(locked));
    const { readable, events } = await newestReadable(locked, history);
    const isNewestReadable = readable !== undefined && readable === history.at(-1);
    const { run, inventory } = await begin(locked, request, history, { isNewestReadable, events });
    const failed = (failure: EngineFailure): EngineResult<never> => ({
      ok: false,
      revision: run.revision?.number,
      ...failure,
    });

    // As Helm does, it takes the hooks from the newest revision that can be decoded.
    const stored = request.hooks === 'skip' || hasNoRelease(history) ? undefined : readable;
    let hooks: HookStep[] | undefined;
    const runEvent = async (event: HookEvent): Promise<void> => {
      if (!stored || run.journal.skips || !events.has(event)) return;
      hooks = await storedHooksFor(run, stored, event);
      await runHooks(run as Run, hooks ?? [], event);
    };

    if (run.journal.step === 'pre hooks') {
      const failure = await failureOf(() => finishEarlierHooks(run).then(() => runEvent('pre-delete')));
      if (failure && request.hooks === 'run') {
        if (isNewestReadable) await setStatus(run as Run, hooks, {});
        await saveJournal(run, forRetry(run.journal));
        return failed(failure);
      }
      await saveJournal(run, { step: 'apply', failure, earlierHooks: unfinishedHooks(run.journal.hooks) });
    }
    await stopHooks(run);

    const { refused, gone, ...objects } = await deleteObjects(run, inventory.objects, { isUninstall: true });
    if (refused[0]) return failed(refused[0].failure);

    if (run.journal.step === 'apply') {
      const failure = await failureOf(() => runEvent('post-delete'));
      const earlierHooks = unfinishedHooks(run.journal.hooks.filter(({ event }) => event === 'post-delete'));
      const hooksLeft = notIn(earlierHooks, await liveHooks(run, history)).slice(0, MAX_LISTED);
      // With no hook and nothing to tell of one, this step can be repeated with the same result.
      if (events.has('post-delete') || hooksLeft.length > 0 || earlierHooks.length > 0)
        await saveJournal(run, { step: 'done', failure: run.journal.failure ?? failure, earlierHooks, hooksLeft });
      await stopHooks(run);
    }
    await purgeHistory(run);
    const { hooksLeft = [], failure: hookFailure } = run.journal;
    // A post-delete hook may have made an object again.
    const stillGone = events.has('post-delete') ? [] : gone;
    return { ok: true, ...objects, gone: stillGone, hooksLeft, ...(hookFailure && { hookFailure }) };
  });
}

/** Returns the newest revision that can be decoded, and the delete events for which it has hooks. */
async function newestReadable(
  locked: LockedRelease,
  history: History,
): Promise<{ readable?: Revision; events: ReadonlySet<HookEvent> }> {
  for (const readable of history.toReversed()) {
    const events = await readState(locked.storage, readable, locked, ({ hooks }) =>
      (['pre-delete', 'post-delete'] as const).filter((event) => hooks.some((hook) => hook.events.includes(event))),
    );
    if (events) return { readable, events: new Set(events) };
  }
  return { events: new Set() };
}

/** Saves the journal and the inventory, and marks the newest revision if that can be decoded. */
async function begin(
  locked: LockedRelease,
  request: UninstallRequest,
  history: History,
  { isNewestReadable, events }: { isNewestReadable: boolean; events: ReadonlySet<HookEvent> },
): Promise<{ run: EngineOperation; inventory: Inventory }> {
  const [revision, before] = [history.at(-1), locked.state.journal];
  const isUnmarked = isNewestReadable && revision?.status !== 'uninstalling' && revision?.status !== 'uninstalled';
  // With no revision left, the uninstall may have been interrupted after its last write.
  const isResumed = before?.operation === 'delete' && !isUnmarked && (!revision || isJournalOf(before, revision));
  const journal = isResumed ? before : newJournal('delete', revision?.number ?? 0, before);
  const run = { ...locked, revision, journal, options: { timeout: request.timeout, stopHooks: 'all' } as const };
  // Once the deployed revision is marked, the history would also give what was pruned since the one before it.
  const saved = isResumed && !locked.state.inventory?.unlisted ? locked.state.inventory : undefined;
  const inventory = saved ?? (await inventoryToUninstall(locked, history));

  const found: Partial<Journal> = {};
  if (!isResumed && revision?.status !== 'deployed') {
    // A revision that helm left unfinished, or whose journal is lost, may have a hook running too.
    const runnable = (await liveHooks(run, history.slice(-1))).filter(isRunnable);
    found.earlierHooks = distinctObjects([...(journal.earlierHooks ?? []), ...runnable]);
  }
  if (!isResumed && request.hooks === 'try' && !(await hasObjects(run, inventory))) found.skips = 'all hooks';
  // With no hook to run or to stop, the first step needs no write of its own.
  if (!isResumed && !events.has('pre-delete') && !(found.earlierHooks ?? journal.earlierHooks)?.length)
    found.step = 'apply';
  // Helm's storage is about to be purged, and with it the only other list of the objects.
  await saveJournal(run, found, inventory);
  if (isUnmarked && !request.isStorageGoing) {
    const deleted = new Date(run.clock.now()).toISOString();
    const description = 'Deletion in progress (or silently failed)';
    await setStatus(run as Run, undefined, { status: 'uninstalling', description, deleted });
  }
  return { run, inventory };
}

/** The newest revision may have dropped data, and not have got as far as marking it as kept. */
async function inventoryToUninstall(locked: LockedRelease, history: History): Promise<Inventory> {
  const { inventory: known, journal } = locked.state;
  const { inventory, newest } = await inventoryAndNewest(locked, history, known);
  if (history.at(-1)?.status === 'deployed' && isInventoryCurrent(known, history)) return inventory;
  // If that revision has been deleted or cannot be decoded, the record still says what it has.
  const recorded = known?.pendingObjects === undefined ? undefined : known.objects.slice(0, known.pendingObjects);
  const wasDeleted = journal?.uid !== undefined && journal.revision > newestNumber(history);
  const current = wasDeleted ? (recorded ?? newest) : (newest ?? recorded);
  return current ? withDroppedData(locked, inventory, current) : inventory;
}

/** A delete hook that the uninstall no longer waits for is stopped, since nothing would know of it afterwards. */
async function stopHooks(run: EngineOperation): Promise<void> {
  const failure = await failureOf(() => finishEarlierHooks(run));
  if (failure) await saveJournal(run, { earlierHooks: undefined, failure: run.journal.failure ?? failure });
}

async function hasObjects(run: EngineOperation, { objects }: Inventory): Promise<boolean> {
  const found = await inParallel(objects, (item) => readIfAllowed(run, toRef(item)));
  return found.some((live) => live && releaseOf(live) && !isOfAnotherRelease(live, run.release));
}

/** The objects that exist of the hooks of these revisions, and of those in the journal. */
async function liveHooks(run: EngineOperation, revisions: History): Promise<ObjectRef[]> {
  let named: ObjectRef[] = [];
  for (const revision of revisions.toReversed()) {
    if (named.length > MAX_EARLIER_HOOKS) break;
    const hooks = await readStoredObjects(run.storage, revision, 'hooks', { signal: run.signal });
    named = distinctObjects([...(hooks ?? []).map(toRef), ...named]);
  }
  const refs = distinctObjects([...named, ...run.journal.hooks.map(({ object }) => object)]);
  const found = await inParallel(refs, (ref) => readIfAllowed(run, ref));
  return refs.filter((_, index) => {
    const live = found[index];
    // An object that Helm has marked is no longer a hook, but part of some release.
    return live && !releaseOf(live) && !live.metadata.deletionTimestamp;
  });
}

function readIfAllowed(run: EngineOperation, ref: ObjectRef): Promise<LiveObject | undefined> {
  return readObject(run, ref).then(briefOf, (error: unknown) => {
    if (!classifyRefusal(error)) throw error;
    return undefined;
  });
}
