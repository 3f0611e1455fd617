import type { Inventory } from '@belay/api';
import { distinctObjects, isVolume, readStoredObjects, type History, type Revision } from '@belay/helm';
import { hasNoRelease, newestNumber, notIn, reachedDeployed, type InventoryItem } from '@belay/releases';
import type { ReleaseClients } from './clients';
import { dataToKeep } from './objects/data';

/** A history can have any number of failed revisions, and a tenant can write them by hand. */
const MAX_OBJECTS = 50_000;

/**
 * Helm prunes and uninstalls against one manifest, and so forgets what only a failed revision made, or only
 * the last good one. The inventory adds up every revision that may still have objects.
 */
export async function takeInventory(
  cluster: Pick<ReleaseClients, 'storage'>,
  history: History,
  before: Inventory | undefined,
  targetNamespace?: string,
): Promise<Inventory> {
  return (await inventoryAndNewest(cluster, history, before, targetNamespace)).inventory;
}

/** The inventory, and the objects of the newest revision unless there is none or it cannot be decoded. */
export async function inventoryAndNewest(
  cluster: Pick<ReleaseClients, 'storage'>,
  history: History,
  before: Inventory | undefined,
  targetNamespace?: string,
): Promise<{ inventory: Inventory; newest: InventoryItem[] | undefined }> {
  const lastGood = history.findLastIndex(({ status }) => status === 'deployed' || status === 'superseded');
  const revisions = hasNoRelease(history) ? [] : history.slice(Math.max(0, lastGood));
  let objects = before?.objects ?? [];
  let newest: InventoryItem[] | undefined;
  for (const revision of revisions) {
    newest = await objectsOf(cluster, revision, targetNamespace);
    objects = distinctObjects([...objects, ...(newest ?? [])]).slice(-MAX_OBJECTS);
  }
  // The last good revision still lists what a failed one has dropped. Only the newest takes an object back.
  const wasDropped = before?.objects.filter((item) => item.dropped) ?? [];
  const dropped = notIn(newest ?? [], [...objects, ...wasDropped])
    .filter((item) => item.dropped === true || (newest !== undefined && isVolume(item)))
    .map((item) => ({ ...item, dropped: true }));
  // Nor does a revision that is the newest only because later ones were deleted.
  const stillDropped = newestNumber(history) > (before?.revision ?? 0) ? [] : wasDropped;
  const inventory = {
    revision: history.at(-1)?.number,
    storedAt: history.at(-1)?.createdAt,
    // A delete hook that failed has overwritten the status; only an earlier inventory knows better.
    everDeployed: reachedDeployed(history) || (before?.everDeployed ?? history.at(-1)?.status === 'uninstalling'),
    objects: distinctObjects([...objects, ...dropped, ...stillDropped]),
    ...(before?.crds && { crds: before.crds }),
    ...(!newest && before?.unlisted && { unlisted: before.unlisted }),
  };
  return { inventory, newest };
}

/** Marks as kept what holds data and is not among `current`. Only the cluster can say what owns a claim. */
export async function withDroppedData(
  cluster: ReleaseClients,
  inventory: Inventory,
  current: readonly InventoryItem[],
): Promise<Inventory> {
  const data = await dataToKeep(cluster, notIn(current, inventory.objects));
  return { ...inventory, objects: distinctObjects([...inventory.objects, ...data]) };
}

/** Undefined if the revision is gone or cannot be decoded. Only Flux has a target apart from its storage. */
export async function objectsOf(
  cluster: Pick<ReleaseClients, 'storage'>,
  revision: Revision,
  targetNamespace = revision.release.namespace ?? '',
): Promise<InventoryItem[] | undefined> {
  const objects = await readStoredObjects(cluster.storage, revision, 'manifest', { namespace: targetNamespace });
  return objects?.map(({ keep, ...ref }) => (keep ? { ...ref, keep } : ref));
}

/** Adds to the names of the CRDs that the release's charts have had in `crds/`. */
export function withCrds(inventory: Inventory, names: readonly string[] = []): Inventory {
  return names.length > 0 ? { ...inventory, crds: [...new Set([...(inventory.crds ?? []), ...names])] } : inventory;
}
