import type { Inventory, Release } from '@belay/api';
import { ApiError, Unreachable, type Key, type ObjectRef } from '@belay/k8s';
import { notIn, toRef, type InventoryItem } from '@belay/releases';
import { readObjects, type Cluster } from '@belay/runtime';

/** The inventory's objects, with the kept ones that only the status still lists once a record has been lost. */
export function withKept({ status }: Release, inventory: Inventory | undefined): InventoryItem[] {
  const objects = inventory?.objects ?? [];
  return [...objects, ...notIn(objects, status.kept ?? []).map((ref) => ({ ...ref, dropped: true }))];
}

/** The objects that a revision dropped and Belay kept, as long as they exist and no other release has them. */
export async function observeKept(
  cluster: Cluster,
  release: Key,
  objects: readonly InventoryItem[],
): Promise<ObjectRef[]> {
  const dropped = objects.filter((item) => item.dropped);
  try {
    const states = await readObjects(cluster, release, dropped);
    return states.filter(({ state }) => state === 'kept').map(({ ref }) => ref);
  } catch (error) {
    // An API that is down says nothing about its objects, and must not keep the status from being written.
    if (error instanceof ApiError || error instanceof Unreachable) return dropped.map(toRef);
    throw error;
  }
}
