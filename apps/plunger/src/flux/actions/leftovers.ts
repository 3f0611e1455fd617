import {
  inventoryOf,
  NAME_LABEL,
  NAMESPACE_LABEL,
  withRepairProgress,
  repairProgressOf,
  ownerRefOf,
  REPAIR_FINALIZER,
  objectsToPruneOf,
  withObjectsToPrune,
} from '@belay/flux';
import { distinctObjects, groupOf, isVolume, readHistory } from '@belay/helm';
import { ApiError, isForbidden, metadataOnly, removeFinalizer, Unreachable } from '@belay/k8s';
import { describeObjects, hasNoRelease, notIn, sentence, type InventoryItem } from '@belay/releases';
import { objectsOf, pruneObjects, readObjects, recordOrphan } from '@belay/runtime';
import type { Context } from '../context';
import type { Observation } from '../observe';
import { letGo, mark } from './marks';
import type { Scene } from './scene';

/** Flux has deployed again: removes what only the deleted revision listed, as an upgrade would have. */
export async function sweepUnlisted(context: Context, scene: Scene): Promise<void> {
  const { facts, claim, cluster, id } = scene;
  const newest = facts.storage.history.at(-1);
  const current = newest && (await objectsOf(cluster, newest, claim.target.namespace));
  if (!current) throw new Error(`the newest revision of ${id.name} cannot be read`);
  const unlisted = notIn(current, objectsToPruneOf(facts.release));
  const left = await remove(
    scene,
    unlisted.filter((item) => !isVolume(item)),
    unlisted.filter(isVolume),
  );

  // A volume that the release has dropped may be in use elsewhere by the time of an uninstall.
  const listed = left.map((item) => (isVolume(item) ? { ...item, dropped: true } : item));
  const isWritten = await mark(context, facts.release, (live) =>
    removeFinalizer(withObjectsToPrune(withRepairProgress(live, undefined), listed), REPAIR_FINALIZER),
  );
  if (!isWritten || left.length === 0) return;
  const message =
    `Only a deleted revision listed ${describeObjects(left)}, which Belay may not remove. ` +
    'Delete them, and then the annotation belay.dev/unlisted, which lists them all.';
  context.app.events.publish(
    {
      type: 'release.failed',
      object: claim.owner,
      release: id,
      reason: 'LeftBehind',
      message,
    },
    context.log,
  );
}

/** Helm's storage is gone: removes what Flux could not know of, and records whatever stays. */
export async function finish(context: Context, scene: Scene, mayRemove: boolean): Promise<void> {
  const { facts, claim, cluster } = scene;
  const [unlisted, inventory] = [objectsToPruneOf(facts.release), inventoryOf(facts.release)];
  const known = await (mayRemove ? remove(scene, unlisted, inventory) : remove(scene, [], [...unlisted, ...inventory]));
  if (known.length > 0) {
    // Flux may have been installing when the deletion came, and then goes on to uninstall.
    const visit = { cluster, history: await readHistory(cluster.storage, claim.storage) };
    if (!hasNoRelease(visit.history)) return;
    await recordOrphan(
      context.app,
      { claim, visit, known, because: 'no stored revision listed these objects' },
      context.log,
    );
  }
  await letGo(context, facts.release);
}

/** The record comes before the finalizer goes, so that a crash between the two loses nothing. */
export async function orphan(context: Context, { facts, claim, cluster }: Observation, because: string): Promise<void> {
  const { app } = context;
  const { release, storage } = facts;
  if (claim) {
    const known = [...inventoryOf(release), ...objectsToPruneOf(release)];
    const blind = { claim: { ...claim, cluster: claim.cluster ?? repairProgressOf(release)?.cluster }, known, because };
    const visit = cluster && storage.ok ? { cluster, history: storage.history } : undefined;
    await recordOrphan(app, { ...blind, visit }, context.log).catch((error: unknown) => {
      // An object that cannot be looked at must not keep the deletion from ending.
      if (visit && (error instanceof ApiError || error instanceof Unreachable))
        return recordOrphan(app, blind, context.log);
      throw error;
    });
  } else {
    // A claim that does not count must not put its name on a record.
    const message = `Its Helm release may be orphaned: ${sentence(because)} ${storage.ok ? '' : storage.message}`;
    app.events.publish(
      { type: 'release.orphaned', object: ownerRefOf(release), reason: 'Orphaned', message },
      context.log,
    );
  }
  await letGo(context, release);
}

/** Deletes those of `items` that the claim reaches, and returns those of both lists that are still there. */
export async function remove(
  scene: Scene,
  items: readonly InventoryItem[],
  others: readonly InventoryItem[],
): Promise<InventoryItem[]> {
  const { claim, cluster } = scene;
  const { confinedTo, target } = claim;
  await pruneObjects(cluster, target, confinedTo === undefined ? items : await madeForIt(scene, items));
  const all = distinctObjects([...others, ...items]);
  const findings = await readObjects(cluster, target, all);
  return all.filter((_, index) => ['present', 'forbidden'].includes(findings[index]?.state ?? ''));
}

/**
 * What a borrowed account may delete: the objects in the HelmRelease's namespace that Flux has labelled as its own.
 * Whoever may edit the HelmRelease chooses the release's name, and may have written the list.
 */
async function madeForIt(
  { claim: { owner, confinedTo }, cluster }: Scene,
  items: readonly InventoryItem[],
): Promise<InventoryItem[]> {
  const own: InventoryItem[] = [];
  for (const item of items.filter(({ namespace }) => namespace === confinedTo)) {
    const kind = await cluster.storage.discoverAnyVersion(groupOf(item), item.kind);
    // The list may give a namespace to a kind that has none.
    if (!kind?.namespaced) continue;
    const live = await cluster.client.get(metadataOnly(kind), item).catch((error: unknown) => {
      if (!isForbidden(error)) throw error;
    });
    const labels = live?.metadata.labels ?? {};
    if (labels[NAME_LABEL] === owner.name && labels[NAMESPACE_LABEL] === owner.namespace) own.push(item);
  }
  return own;
}
