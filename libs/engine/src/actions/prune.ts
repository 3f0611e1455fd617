import { asksToBeKept, objectId } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { notIn, toRef, type InventoryItem } from '@belay/releases';
import { saveState, type Run } from '../context';
import { deleteObject, inParallel, readObject } from '../objects/api';
import { holdingData } from '../objects/data';
import type { RevisionContents } from '../objects/manifest';
import { mapAt, type ChartObject, type LiveObject } from '../rules/object';
import { planDropped } from '../rules/plan';
import { classifyRefusal } from '../rules/refusal';
import { fence } from '../store';

/** What became of the objects that a revision no longer has. */
export interface PruneResult {
  deleted: ObjectRef[];
  kept: ObjectRef[];
}

/** Deletes what the inventory lists and the revision does not, but for what is kept, is a hook or is another release's. */
export async function prune(run: Run, contents: RevisionContents): Promise<PruneResult> {
  const { inventory } = run.state;
  const current = contents.objects.map(itemOf);
  let left = notIn(current, inventory?.objects ?? []);
  const result: PruneResult = { deleted: [], kept: [] };
  const unfinished: InventoryItem[] = [];
  const data = new Set((await holdingData(run, left)).map(objectId));
  const hooks = new Set(contents.hooks.map(({ ref }) => objectId(ref)));

  while (left.length > 0) {
    const live = new Map<string, LiveObject | undefined>();
    // An object that cannot be read or deleted stays listed, for the next revision or the uninstall.
    const orStays =
      (item: InventoryItem) =>
      (error: unknown): undefined => {
        if (!classifyRefusal(error)) throw error;
        unfinished.push(item);
      };
    await inParallel(left, async (item) =>
      live.set(objectId(item), await readObject(run, toRef(item)).catch(orStays(item))),
    );
    await fence(run);
    const changed = await inParallel(left, async (item) => {
      const [ref, found] = [toRef(item), live.get(objectId(item))];
      const action = planDropped({ release: run.release, live, hooks, data }, item)?.action;
      if (action === 'keep') result.kept.push(ref);
      if (action !== 'delete' || !found) return [];
      const isDeleted = await deleteObject(run, ref, found).catch(orStays(item));
      if (isDeleted) result.deleted.push(ref);
      return isDeleted === false ? [item] : [];
    });
    left = changed.flat();
  }

  const kept = result.kept.map((ref) => ({ ...ref, dropped: true }));
  const objects = [...current, ...kept, ...unfinished];
  await saveState(run, {
    inventory: { everDeployed: false, ...inventory, revision: run.revision.number, pending: undefined, objects },
  });
  return result;
}

export function itemOf({ ref, body }: ChartObject): InventoryItem {
  return asksToBeKept(mapAt(body, 'metadata.annotations')) ? { ...ref, keep: true } : ref;
}
