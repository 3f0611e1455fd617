import {
  withAnnotations,
  COZYSTACK,
  inventoryOf,
  withRepairProgress,
  PROCESSED_REVISION,
  REPAIR_FINALIZER,
  objectsToPruneOf,
  withObjectsToPrune,
} from '@belay/flux';
import { amendRevision, backUp, objectId, readPayload, withoutObjects, type Revision } from '@belay/helm';
import { addFinalizer, type ObjectRef } from '@belay/k8s';
import type { InventoryItem } from '@belay/releases';
import { objectsOf } from '@belay/runtime';
import type { Context } from '../context';
import { deletedWith } from '../repair';
import { mark } from './marks';
import { noteOn, type Scene } from './scene';

/**
 * Makes a revision safe to lose, then records that it is about to go. What only it lists moves into the manifests
 * that Flux will prune and uninstall against. What cannot move there is listed on the HelmRelease.
 */
export async function record(context: Context, scene: Scene, revision: Revision): Promise<void> {
  const { facts, claim, cluster } = scene;
  const { release } = facts;
  const read = await readPayload(cluster.storage, revision);
  if (read.state === 'gone') return;
  const below = deletedWith(facts);
  const successors = below.length > 0 ? [] : heirsOf(scene, revision);
  // Of a revision that cannot be decoded, only Flux's inventory tells.
  const objects = (await objectsOf(cluster, revision, claim.target.namespace)) ?? inventoryOf(release);

  const unlisted = new Map<string, InventoryItem>(objectsToPruneOf(release).map((item) => [objectId(item), item]));
  const orphans = successors.length === 0 ? [...objects] : [];
  for (const other of below) orphans.push(...((await objectsOf(cluster, other, claim.target.namespace)) ?? []));
  for (const successor of successors) {
    const listed = new Set((await objectsOf(cluster, successor, claim.target.namespace))?.map(objectId));
    const missing = objects.filter((item) => !listed.has(objectId(item)));
    if (missing.length === 0) continue;
    if (read.state !== 'read') orphans.push(...missing);
    else if (!(await bequeath(context, scene, successor, documentsOf(scene, read.payload.manifest, missing)))) return;
  }
  for (const item of orphans) unlisted.set(objectId(item), item);

  const processed = { [PROCESSED_REVISION]: String(revision.number), [COZYSTACK.processed]: undefined };
  await mark(context, release, (live) => {
    const recorded = withRepairProgress(withAnnotations(live, processed), noteOn(scene, 'recorded', revision));
    // Someone may have stripped the finalizer since the suspension.
    return addFinalizer(withObjectsToPrune(recorded, [...unlisted.values()]), REPAIR_FINALIZER);
  });
}

/** Helm uninstalls against the newest revision, and prunes against the newest that is deployed, if one is. */
function heirsOf({ facts: { storage } }: Scene, going: Revision): Revision[] {
  const hidden = storage.problems.filter(({ type }) => type === 'undecodable').map(({ revision }) => revision.uid);
  const staying = storage.history.filter(({ uid }) => uid !== going.uid && !hidden.includes(uid));
  const newest = staying.at(-1);
  if (!newest || newest.status === 'uninstalled') return [];
  return [...new Set([staying.findLast(({ status }) => status === 'deployed') ?? newest, newest])];
}

function documentsOf({ claim }: Scene, manifest: string, objects: readonly InventoryItem[]): string {
  const ids = new Set(objects.map(objectId));
  const isWanted = (ref: ObjectRef): boolean =>
    [ref.namespace ?? claim.target.namespace, undefined].some((namespace) => ids.has(objectId({ ...ref, namespace })));
  return withoutObjects(manifest, (ref) => !isWanted(ref));
}

/** False if someone else has written the heir meanwhile. */
async function bequeath(
  { repairs }: Context,
  { cluster }: Scene,
  successor: Revision,
  documents: string,
): Promise<boolean> {
  const backup = await backUp(cluster.client, successor, repairs.vault(cluster.id));
  if (typeof backup === 'string') return false;
  const manifest = (own: string): string => `${own}\n${documents.startsWith('---') ? '' : '---\n'}${documents}`;
  return (await amendRevision(cluster.client, successor, { manifest })) === 'written';
}
