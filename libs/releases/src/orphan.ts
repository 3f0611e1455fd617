import type { Inventory, OwnershipSpec } from '@belay/api';
import { distinctObjects } from '@belay/helm';
import type { Key, ObjectRef } from '@belay/k8s';
import { toTimestamp } from './conditions';
import { describeObjects, describeRelease, sentence } from './messages/describe';

/** Returns the change that marks a record as orphaned. What an earlier owner left behind stays listed. */
export function asOrphan(
  spec: OwnershipSpec,
  left: { objects: readonly ObjectRef[]; inventory: Inventory | undefined },
  because: string,
  now: number,
): Partial<OwnershipSpec> {
  return {
    phase: 'Orphaned',
    orphaned: { at: toTimestamp(now), because },
    leftovers: distinctObjects([...(spec.leftovers ?? []), ...left.objects]),
    // The objects that the inventory has had no room for are left too.
    unlistedLeftovers: left.inventory?.unlisted,
    inventory: left.inventory,
    attempts: undefined,
    plan: undefined,
    journal: undefined,
    intent: undefined,
    uninstall: undefined,
    previousOwner: undefined,
    inheritedStamp: undefined,
  };
}

export function describeOrphan(storage: Key, because: string, leftovers: readonly ObjectRef[]): string {
  const list = leftovers.length > 0 ? ` Left behind: ${describeObjects(leftovers)}.` : '';
  return `${describeRelease(storage)} is orphaned: ${sentence(because)}${list}`;
}
