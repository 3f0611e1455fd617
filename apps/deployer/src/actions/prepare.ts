import type { Inventory } from '@belay/api';
import { holdingData, takeInventory } from '@belay/engine';
import { distinctObjects, type ObjectState, type Revision } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { isInventoryCurrent, isKept, isMadeByBelay, notIn } from '@belay/releases';
import { readObjects, removeFromManifest } from '@belay/runtime';
import type { Locked } from '../context';
import { markAsKept } from '../kept/annotations';

/** What the release consisted of before a helm run. */
export interface Prepared {
  inventory: Inventory | undefined;
  /** The objects that existed, and that the run may delete. */
  present: ObjectRef[];
}

/**
 * Notes what exists so far, and keeps Helm from deleting an object that holds data, is kept, or is another release's
 * now. `bases` are the revisions whose manifests the run goes by; it prunes against the last.
 */
export async function prepare(locked: Locked, bases: readonly Revision[]): Promise<Prepared> {
  const { facts, record, cluster } = locked;
  const { claim, history } = facts;
  const known = record.spec.inventory;
  if (bases.length === 0) return { inventory: known, present: [] };
  const newest = history.at(-1);
  // A person's uninstall and install start the numbers again, so the number alone does not tell the revision.
  const isCurrent = newest !== undefined && isMadeByBelay(newest) && isInventoryCurrent(known, history);
  const inventory = isCurrent ? known : await takeInventory(cluster, history, known);
  const states = await readObjects(cluster, claim.storage, inventory?.objects ?? []);
  const inState = (wanted: ObjectState['state']): ObjectRef[] =>
    states.filter(({ state }) => state === wanted).map(({ ref }) => ref);
  const taken = inState('taken');

  const own = notIn([...taken, ...inState('gone')], inventory?.objects ?? []);
  const refused = await markAsKept(
    cluster,
    distinctObjects([...own.filter(isKept), ...(await holdingData(cluster, own))]),
  );
  // Editing the manifest is the last resort: it blinds Helm 3 to the fields that the new chart drops from an object.
  for (const base of bases)
    await removeFromManifest(cluster, base, base === bases.at(-1) ? [...taken, ...refused] : taken);
  return { inventory, present: [...inState('present'), ...inState('unmarked')] };
}
