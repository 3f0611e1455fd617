// What a revision may ask of the Ownership record. Within these limits the record always fits etcd.
import { objectId } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { notIn, RECORD_LIMITS, storedBytes, type InventoryItem } from '@belay/releases';
import { fail } from '../failure';

/** All of a hook's entry in the journal but its object: the event, the times and a UID. */
const HOOK_ENTRY = 200;

/** A history is searched for the objects of its hooks, newest revision first, until so many are known. */
export const MAX_EARLIER_HOOKS = 10_000;

export function checkObjectList(items: readonly InventoryItem[]): void {
  refuseAbove(
    RECORD_LIMITS.objects,
    storedBytes(items),
    `The list of its ${items.length} objects`,
    'Split the chart, or give the objects shorter names.',
  );
}

/** `jobs` are those with a TTL, whose outcome the journal holds as it does a hook's. */
export function checkHookList(hooks: readonly { ref: ObjectRef }[], jobs: readonly { ref: ObjectRef }[] = []): void {
  // A hook with `generateName` has no name yet.
  const named = hooks.map(({ ref }) => (ref.name ? ref : { ...ref, name: 'x'.repeat(63) }));
  const ids = jobs.map(({ ref }) => objectId(ref));
  refuseAbove(
    RECORD_LIMITS.hooks,
    storedBytes(named) + hooks.length * HOOK_ENTRY + storedBytes(ids),
    `The journal of its ${hooks.length} hooks${jobs.length > 0 ? ` and ${jobs.length} Jobs with a TTL` : ''}`,
    'Use fewer, or split the chart.',
  );
}

export function checkCrdList(names: readonly string[]): void {
  const what = `The list of the ${names.length} CRDs in crds/`;
  refuseAbove(RECORD_LIMITS.crds, storedBytes(names), what, 'Split the chart, or set spec.crds to Skip.');
}

/**
 * Returns those of the earlier objects that must stay listed beside a revision's own. A revision that adds no object
 * is never refused, so there is always a way to shrink a release.
 */
export function earlierObjectsToList(
  own: readonly InventoryItem[],
  earlier: InventoryItem[],
  isGone: (item: InventoryItem) => boolean,
): InventoryItem[] {
  const bytesWith = (items: readonly InventoryItem[]): number => storedBytes([...own, ...notIn(own, items)]);
  if (bytesWith(earlier) <= RECORD_LIMITS.inventory) return earlier;
  const existing = earlier.filter((item) => !isGone(item));
  if (notIn(earlier, own).length === 0) return existing;
  refuseAbove(
    RECORD_LIMITS.inventory,
    bytesWith(existing),
    `The list of its objects and of the ${notIn(own, existing).length} that earlier revisions have left`,
    'Remove the old objects in one revision and add the new ones in the next, or delete the old ones by hand.',
  );
  return existing;
}

function refuseAbove(limit: number, bytes: number, what: string, wayOut: string): void {
  if (bytes <= limit) return;
  const size = `${Math.ceil(bytes / 1024)} KiB in the Ownership record, and the limit is ${limit / 1024} KiB`;
  fail('ReleaseTooLarge', undefined, `${what} would take ${size}. ${wayOut}`);
}
