import { objectsOf } from '@belay/engine';
import {
  COZYSTACK,
  inventoryOf,
  objectsToPruneOf,
  PROCESSED_REVISION,
  REPAIR_FINALIZER,
  withObjectsToPrune,
  withRepairProgress,
} from '@belay/flux';
import { amendRevision, backUp, objectId, readPayload, withoutObjects, withPayload, type Revision } from '@belay/helm';
import { addFinalizer, withAnnotations, type ObjectRef } from '@belay/k8s';
import type { InventoryItem } from '@belay/releases';
import type { StorageContext } from '../context';
import { deletedWith } from '../rules/repair';
import { patchIfUnchanged, progressAt } from './patch';

/**
 * Records that a revision is about to be deleted. First, the objects that only it lists are added to the manifests
 * that Flux will prune and uninstall against. Those that cannot be are listed on the HelmRelease as objects to prune.
 */
export async function record(context: StorageContext, revision: Revision): Promise<void> {
  const { release, facts, claim, cluster } = context;
  if ((await readPayload(cluster.storage, revision)).state === 'gone') return;
  const below = deletedWith(facts);
  const successors = below.length > 0 ? [] : successorsOf(context, revision);
  // If the revision cannot be decoded, only Flux's inventory lists its objects.
  const objects = (await objectsOf(cluster, revision, claim.target.namespace)) ?? inventoryOf(release);

  const toPrune = new Map<string, InventoryItem>(objectsToPruneOf(release).map((item) => [objectId(item), item]));
  const notMoved = successors.length === 0 ? [...objects] : [];
  for (const other of below) notMoved.push(...((await objectsOf(cluster, other, claim.target.namespace)) ?? []));
  for (const successor of successors) {
    const listed = new Set((await objectsOf(cluster, successor, claim.target.namespace))?.map(objectId));
    const missing = objects.filter((item) => !listed.has(objectId(item)));
    if (missing.length === 0) continue;
    const documents = await withPayload(cluster.storage, revision, {}, (read) =>
      read.state === 'read' ? documentsOf(context, read.payload.manifest, missing) : undefined,
    );
    if (documents === undefined) notMoved.push(...missing);
    else if (!(await appendToManifest(context, successor, documents))) return;
  }
  for (const item of notMoved) toPrune.set(objectId(item), item);

  const processed = { [PROCESSED_REVISION]: String(revision.number), [COZYSTACK.processed]: undefined };
  await patchIfUnchanged(context, (live) => {
    const recorded = withRepairProgress(withAnnotations(live, processed), progressAt(context, 'recorded', revision));
    // Someone may have stripped the finalizer since the suspension.
    return addFinalizer(withObjectsToPrune(recorded, [...toPrune.values()]), REPAIR_FINALIZER);
  });
}

/** Helm uninstalls against the newest revision, and prunes against the newest that is deployed, if one is. */
function successorsOf({ facts: { storage } }: StorageContext, going: Revision): Revision[] {
  const hidden = storage.problems.filter(({ type }) => type === 'undecodable').map(({ revision }) => revision.uid);
  const staying = storage.history.filter(({ uid }) => uid !== going.uid && !hidden.includes(uid));
  const newest = staying.at(-1);
  if (!newest || newest.status === 'uninstalled') return [];
  return [...new Set([staying.findLast(({ status }) => status === 'deployed') ?? newest, newest])];
}

function documentsOf({ claim }: StorageContext, manifest: string, objects: readonly InventoryItem[]): Promise<string> {
  const ids = new Set(objects.map(objectId));
  const isWanted = (ref: ObjectRef): boolean =>
    [ref.namespace ?? claim.target.namespace, undefined].some((namespace) => ids.has(objectId({ ...ref, namespace })));
  return withoutObjects(manifest, (ref) => !isWanted(ref));
}

/** Returns false if someone else has written the revision meanwhile. */
async function appendToManifest(
  { cluster, backupStore }: StorageContext,
  successor: Revision,
  documents: string,
): Promise<boolean> {
  const backup = await backUp(cluster.client, successor, backupStore);
  if (typeof backup === 'string') return false;
  const manifest = (own: string): string => `${own}\n${documents.startsWith('---') ? '' : '---\n'}${documents}`;
  return (await amendRevision(cluster.client, successor, { manifest })) === 'written';
}
