import { groupOf, isNeverDeleted, isVolume, objectId } from '@belay/helm';
import {
  ApiError,
  isForbidden,
  metadataOnly,
  PersistentVolumeClaims,
  type KubeObject,
  type ObjectRef,
} from '@belay/k8s';
import type { InventoryItem } from '@belay/releases';
import type { ReleaseClients } from '../clients';

/** Those of the objects whose deletion would delete data: volumes, claims and their owners, Namespaces and CRDs. */
export async function holdingData<T extends ObjectRef>(cluster: ReleaseClients, objects: readonly T[]): Promise<T[]> {
  const others = objects.filter((object) => !isDataKind(object));
  const claims = await claimsBeside(cluster, others);
  const owners = claims && (await ownersOf(cluster, claims));
  return objects.filter((object) => isDataKind(object) || mayOwnClaims(object, owners));
}

/** Those of the items that hold data, marked so that no uninstall deletes them. */
export async function dataToKeep(cluster: ReleaseClients, items: readonly InventoryItem[]): Promise<InventoryItem[]> {
  return (await holdingData(cluster, items)).map((item) => ({ ...item, dropped: true }));
}

/** A hook is deleted often, so claims are listed only for the kinds that make them. */
export async function hookOwnsClaims(cluster: ReleaseClients, ref: ObjectRef): Promise<boolean> {
  return mayOwnClaims(ref, undefined) && (await holdingData(cluster, [ref])).length > 0;
}

interface Owners {
  ids: Set<string>;
  /** The namespaces in which an owner cannot be read, so that its own owners are not known. */
  unclearIn: Set<string | undefined>;
}

function isDataKind(ref: ObjectRef): boolean {
  return isVolume(ref) || isNeverDeleted(ref);
}

/** Where the owners are not all known, it goes by kind: StatefulSets and operators are what makes claims with one. */
function mayOwnClaims(ref: ObjectRef, owners: Owners | undefined): boolean {
  const group = groupOf(ref);
  const isCustom = group.includes('.') && !group.endsWith('.k8s.io');
  if (!owners) return isCustom || ref.kind === 'StatefulSet';
  const isUnclear = ref.namespace === undefined ? owners.unclearIn.size > 0 : owners.unclearIn.has(ref.namespace);
  return owners.ids.has(objectId(ref)) || (isCustom && isUnclear);
}

/** The claims that these objects could own. Undefined if listing them is forbidden, as it may be to a kubeconfig. */
async function claimsBeside(
  { storage }: ReleaseClients,
  objects: readonly ObjectRef[],
): Promise<KubeObject[] | undefined> {
  const namespaces = new Set(objects.map(({ namespace }) => namespace));
  // A cluster-scoped object can own a claim in any namespace.
  const scopes = namespaces.has(undefined) ? [undefined] : [...namespaces];
  try {
    const lists = scopes.map((namespace) => storage.list(metadataOnly(PersistentVolumeClaims), { namespace }));
    return (await Promise.all(lists)).flat();
  } catch (error) {
    if (isForbidden(error)) return undefined;
    throw error;
  }
}

/** The claims' owners, and theirs in turn: the garbage collector follows the whole chain. */
async function ownersOf(cluster: ReleaseClients, claims: readonly KubeObject[]): Promise<Owners> {
  const ids = new Set<string>();
  const unclearIn = new Set<string | undefined>();
  const owned = [...claims];
  for (const { metadata } of owned) {
    for (const { apiVersion, kind, name } of metadata.ownerReferences ?? []) {
      const owner = { apiVersion, kind, name, namespace: metadata.namespace };
      if (ids.has(objectId(owner))) continue;
      // A reference does not say whether the owner's kind has a namespace.
      ids.add(objectId(owner)).add(objectId({ ...owner, namespace: undefined }));
      // The claim of an ephemeral volume belongs to a Pod, and is meant to go with that Pod's workload.
      const live = kind === 'Pod' ? undefined : await readOwner(cluster, owner);
      if (live === 'unreadable') unclearIn.add(owner.namespace);
      else if (live) owned.push(live);
    }
  }
  return { ids, unclearIn };
}

/** The owner may be of a kind that this identity may not read, or whose API is down. That must not stop an upgrade. */
async function readOwner({ client }: ReleaseClients, owner: ObjectRef): Promise<KubeObject | 'unreadable' | undefined> {
  try {
    const kind =
      (await client.discover(owner.apiVersion, owner.kind)) ??
      (await client.discoverAnyVersion(groupOf(owner), owner.kind));
    return kind && (await client.get(metadataOnly(kind), kind.namespaced ? owner : { name: owner.name }));
  } catch (error) {
    if (error instanceof ApiError) return 'unreadable';
    throw error;
  }
}
