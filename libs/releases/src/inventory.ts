import type { Inventory, OwnershipSpec } from '@belay/api';
import { hasFailed, isNeverDeleted, objectId, type History, type ObjectState } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';

export type InventoryItem = Inventory['objects'][number];

/** Returns the `items` that are not in `listed`. */
export function notIn<T extends ObjectRef>(listed: readonly ObjectRef[], items: readonly T[]): T[] {
  const ids = new Set(listed.map(objectId));
  return items.filter((item) => !ids.has(objectId(item)));
}

/** Whether even an uninstall leaves the object, whatever its live annotations say. */
export function isKept(item: InventoryItem): boolean {
  return item.keep === true || item.dropped === true || isNeverDeleted(item);
}

/** Whether an object that is to be deleted may still exist. */
export function isOutstanding(object: ObjectState): boolean {
  return object.state === 'present' || object.state === 'terminating' || hasFailed(object);
}

export function toRef({ keep: _keep, dropped: _dropped, ...ref }: InventoryItem): ObjectRef {
  return ref;
}

/** Whether nothing is left to add to the inventory, or to prune, for the newest revision. */
export function isInventoryCurrent(inventory: Inventory | undefined, history: History): boolean {
  return inventory !== undefined && !inventory.pending && inventory.revision === history.at(-1)?.number;
}

/** Whether the last revision on record was deleted while earlier ones stay. A release that is installed anew has none. */
export function hasLostRevisions({ inventory, journal }: OwnershipSpec, history: History): boolean {
  const newest = history.at(-1);
  if (!newest || !inventory?.storedAt) return false;
  const last = journal?.uid ? journal.revision : (inventory.revision ?? 0);
  return newest.number < last && Date.parse(newest.createdAt) <= Date.parse(inventory.storedAt);
}
