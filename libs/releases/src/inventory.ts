import type { Inventory, Ownership } from '@belay/api';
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

/** Whether the last revision on record is gone while earlier ones stay. A release that is installed anew has none. */
export function hasLostRevisions({ metadata, spec: { inventory, journal } }: Ownership, history: History): boolean {
  const newest = history.at(-1);
  if (!newest || newest.number >= Math.max(inventory?.revision ?? 0, journal?.revision ?? 0)) return false;
  // A restore makes Helm's Secrets younger than `storedAt`, but then the record is as young.
  const { creationTimestamp } = metadata;
  const knownUntil = Math.max(Date.parse(creationTimestamp), Date.parse(inventory?.storedAt ?? creationTimestamp));
  return Date.parse(newest.createdAt) <= knownUntil;
}
