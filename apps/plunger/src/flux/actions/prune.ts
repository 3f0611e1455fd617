import { objectsOf } from '@belay/engine';
import {
  NAME_LABEL,
  NAMESPACE_LABEL,
  objectsToPruneOf,
  REPAIR_FINALIZER,
  withObjectsToPrune,
  withRepairProgress,
} from '@belay/flux';
import { distinctObjects, groupOf, isVolume } from '@belay/helm';
import { ignoring, isForbidden, metadataOnly, removeFinalizer } from '@belay/k8s';
import { describeObjects, notIn, type InventoryItem } from '@belay/releases';
import { pruneObjects, readObjects } from '@belay/runtime';
import type { StorageContext } from '../context';
import { patchIfUnchanged } from './patch';

/** Deletes the objects that only the deleted revision listed, once Flux has deployed again without them. */
export async function prune(context: StorageContext): Promise<void> {
  const { facts, claim, cluster, id } = context;
  const newest = facts.storage.history.at(-1);
  const current = newest && (await objectsOf(cluster, newest, claim.target.namespace));
  if (!current) throw new Error(`the newest revision of ${id.name} cannot be read`);
  const toPrune = notIn(current, objectsToPruneOf(facts.release));
  const left = await deleteObjects(
    context,
    toPrune.filter((item) => !isVolume(item)),
    toPrune.filter(isVolume),
  );

  // A volume that the release has dropped may be in use elsewhere by the time of an uninstall.
  const listed = left.map((item) => (isVolume(item) ? { ...item, dropped: true } : item));
  const isWritten = await patchIfUnchanged(context, (live) =>
    removeFinalizer(withObjectsToPrune(withRepairProgress(live, undefined), listed), REPAIR_FINALIZER),
  );
  if (!isWritten || left.length === 0) return;
  const message =
    `Only a deleted revision listed ${describeObjects(left)}, which Belay may not remove. ` +
    'Delete them, and then the annotation belay.dev/unlisted, which lists them all.';
  const event = { object: claim.owner, release: id, reason: 'LeftBehind', message };
  context.app.events.publish({ type: 'release.failed', ...event }, context.log);
}

/** Deletes those of `items` that Belay may delete, and returns those of both lists that are still there. */
export async function deleteObjects(
  context: StorageContext,
  items: readonly InventoryItem[],
  others: readonly InventoryItem[],
): Promise<InventoryItem[]> {
  const { claim, cluster } = context;
  const { confinedTo, target } = claim;
  await pruneObjects(cluster, target, confinedTo === undefined ? items : await labelledByFlux(context, items));
  const all = distinctObjects([...others, ...items]);
  const states = await readObjects(cluster, target, all);
  return all.filter((_, index) => ['present', 'forbidden'].includes(states[index]?.state ?? ''));
}

/**
 * If a HelmRelease names no ServiceAccount, Belay deletes only objects in its namespace that Flux labelled for it.
 * Whoever may edit the HelmRelease chooses the release's name, and may have written the list.
 */
async function labelledByFlux(
  { claim: { owner, confinedTo }, cluster }: StorageContext,
  items: readonly InventoryItem[],
): Promise<InventoryItem[]> {
  const own: InventoryItem[] = [];
  for (const item of items.filter(({ namespace }) => namespace === confinedTo)) {
    const kind = await cluster.storage.discoverAnyVersion(groupOf(item), item.kind);
    // The list may give a namespace to a kind that has none.
    if (!kind?.namespaced) continue;
    const live = await cluster.client.get(metadataOnly(kind), item).catch(ignoring(isForbidden));
    const labels = live?.metadata.labels ?? {};
    if (labels[NAME_LABEL] === owner.name && labels[NAMESPACE_LABEL] === owner.namespace) own.push(item);
  }
  return own;
}
