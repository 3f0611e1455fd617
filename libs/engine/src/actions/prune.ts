import type { Inventory } from '@belay/api';
import { asksToBeKept, cleanAnswer, describeObject, objectId, type Revision } from '@belay/helm';
import { ApiError, type ObjectRef } from '@belay/k8s';
import { toRef, type InventoryItem } from '@belay/releases';
import { saveState, type LockedRelease, type Run } from '../context';
import { failureOf, StepFailed, toFailure, type EngineFailure } from '../failure';
import { takeInventory } from '../inventory';
import { deleteObject, inParallel, readObject } from '../objects/api';
import { dataToKeep, holdingData } from '../objects/data';
import { briefOf } from '../objects/live';
import { withContents, type RevisionContents } from '../objects/manifest';
import { mapAt, type ChartObject, type LiveObject } from '../rules/object';
import { batchesOf, droppedBy, groupsOf, inUninstallOrder, planDeletion } from '../rules/plan';
import { classifyRefusal } from '../rules/refusal';
import { fence, historyOf } from '../store';

/** What became of the objects that a release no longer has. */
export interface PruneResult {
  /** A finalizer may still hold them. */
  deleted: ObjectRef[];
  kept: ObjectRef[];
}

export interface DeletedObjects extends PruneResult {
  /** Those of `deleted` of which the API server has answered that they are gone. */
  gone: ObjectRef[];
  refused: { item: InventoryItem; request: 'read' | 'delete'; failure: EngineFailure }[];
}

/** An object that may have to be deleted. `live` is absent until it has been read, and if it is gone. */
interface Candidate {
  item: InventoryItem;
  ref: ObjectRef;
  live?: LiveObject;
}

/** Deletes what the inventory lists and the revision does not, but for what holds data. The caller saves the inventory. */
export async function prune(
  run: LockedRelease & { revision: Revision },
  contents: RevisionContents,
): Promise<PruneResult & { inventory: Inventory }> {
  const { inventory: saved } = run.state;
  const before = saved?.unlisted ? await takeInventory(run, await historyOf(run), saved) : saved;
  const current = contents.objects.map(itemOf);
  const dropped = droppedBy({ ...contents, crdNames: run.state.journal?.crdNames }, before?.objects ?? []);
  const data = await dataToKeep(run, dropped);
  const { refused, deleted, kept } = await deleteObjects(run, dropped, { keep: data });

  // An object that could not be read or deleted stays listed, for the next revision or the uninstall.
  const marked = new Map(data.map((item) => [objectId(item), item]));
  const left = refused.map(({ item }) => marked.get(objectId(item)) ?? item);
  const objects = [...current, ...kept.map((ref) => ({ ...ref, dropped: true })), ...left];
  const inventory = {
    everDeployed: false,
    ...before,
    revision: run.revision.number,
    pending: undefined,
    pendingObjects: undefined,
    objects,
  };
  // As with Helm, an object that cannot even be read fails no revision.
  const undeleted = refused.find(({ request }) => request === 'delete');
  if (!undeleted) return { deleted, kept, inventory };
  await saveState(run, { inventory });
  const wayOut = 'To leave it in place, annotate it with helm.sh/resource-policy=keep.';
  throw new StepFailed({ ...undeleted.failure, message: `Pruning ${undeleted.failure.message} ${wayOut}` });
}

/** Deletes what a failed revision has created, but for what holds data. What is refused is left to the next pruning. */
export async function cleanUp(run: Run, objects: readonly { ref: ObjectRef }[]): Promise<void> {
  const created = new Set(run.journal.created?.flatMap((at) => (objects[at] ? objectId(objects[at].ref) : [])));
  const items = run.state.inventory?.objects.filter((item) => created.has(objectId(item))) ?? [];
  if (items.length > 0) await deleteObjects(run, items, { keep: await holdingData(run, items) });
}

/** Prunes for a deployed revision whose rollout did not. What cannot be pruned stays listed for the next one. */
export async function finishPruning(
  locked: LockedRelease,
  revision: Revision,
  inventory: Inventory,
): Promise<Inventory> {
  const run = { ...locked, revision, state: { ...locked.state, inventory } };
  let pruned = inventory;
  await failureOf(() => withContents(run, async (contents) => (pruned = (await prune(run, contents)).inventory)));
  return pruned;
}

/**
 * Deletes the objects in Helm's order, but for those in `keep`, those that are marked as kept and those that are no
 * longer the release's. A refusal holds up none of the others. It can be repeated.
 */
export async function deleteObjects(
  run: LockedRelease & { revision: Revision | undefined },
  items: readonly InventoryItem[],
  { keep = [], isUninstall = false }: { keep?: readonly ObjectRef[]; isUninstall?: boolean },
): Promise<DeletedObjects> {
  const { release } = run;
  const data = new Set(keep.map(objectId));
  const result: DeletedObjects = { deleted: [], gone: [], kept: [], refused: [] };
  let trouble: ApiError | undefined;
  const orRefused =
    (item: InventoryItem, request: 'read' | 'delete') =>
    (error: unknown): undefined => {
      // A webhook or an aggregated API that is down must not keep the objects of other kinds from being deleted.
      if (error instanceof ApiError && !classifyRefusal(error)) {
        error.message = `${describeObject(item)}: ${cleanAnswer(error.message, release, item)}`;
        trouble ??= error;
      } else {
        result.refused.push({ item, request, failure: toFailure(error, release, toRef(item)) });
      }
    };

  const readFenced = async (some: readonly Candidate[]): Promise<Candidate[]> => {
    const read = await inParallel(some, async ({ item, ref }) => ({
      item,
      ref,
      live: await readObject(run, ref).then(briefOf, orRefused(item, 'read')),
    }));
    if (read.length > 0) await fence(run);
    return read;
  };

  // A person's `helm rollback` may want an object back without changing it, so pruning has a fence before each kind.
  // An uninstall would delete that object with its next attempt anyway.
  const candidates = inUninstallOrder(items).map((item) => ({ item, ref: toRef(item) }));
  for (const group of isUninstall ? groupsOf(candidates) : batchesOf(candidates)) {
    for (let batch of batchesOf(await readFenced(group))) {
      while (batch.length > 0) {
        await run.assertLocked();
        const outcomes = await inParallel(batch, async ({ item, ref, live }) => {
          const action = planDeletion(release, item, live, data.has(objectId(ref)));
          return action === 'delete' && live ? deleteObject(run, ref, live).catch(orRefused(item, 'delete')) : action;
        });
        const those = (...wanted: typeof outcomes): typeof batch =>
          batch.filter((_, index) => wanted.includes(outcomes[index]));
        result.kept.push(...those('keep').map(({ ref }) => ref));
        result.deleted.push(...those('deleted', 'terminating', 'gone').map(({ ref }) => ref));
        result.gone.push(...those('deleted').map(({ ref }) => ref));
        batch = await readFenced(those('changed'));
      }
    }
  }
  if (trouble) throw trouble;
  return result;
}

export function itemOf({ ref, body }: ChartObject): InventoryItem {
  return asksToBeKept(mapAt(body, 'metadata.annotations')) ? { ...ref, keep: true } : ref;
}
