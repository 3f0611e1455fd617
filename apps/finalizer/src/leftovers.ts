import type { Inventory } from '@belay/api';
import type { App } from '@belay/controller';
import { failedState, type ObjectState } from '@belay/helm';
import {
  ApiError,
  CustomResourceDefinitions,
  isTerminating,
  metadataOnly,
  Namespaces,
  Unreachable,
  type Key,
  type ObjectRef,
} from '@belay/k8s';
import { isKept, toRef, type InventoryItem, type Location } from '@belay/releases';
import { pruneObjects, readObjects, type Cluster } from '@belay/runtime';

/** What has become of each object. One that cannot be asked about counts as `denied`, and hides none of the rest. */
export function findObjects(cluster: Cluster, release: Key, items: readonly InventoryItem[]): Promise<ObjectState[]> {
  return despiteErrors(items, (some) => readObjects(cluster, release, some));
}

/** The CRDs of `crds/` that exist, or may. No manifest lists them. */
export function findCrds(cluster: Cluster, release: Key, { crds = [] }: Inventory): Promise<ObjectState[]> {
  const { apiVersion, kind } = CustomResourceDefinitions;
  return findObjects(
    cluster,
    release,
    crds.map((name) => ({ apiVersion, kind, name })),
  );
}

/** Removes what can be removed, and says what has become of each object. */
export function removeWhatCanGo(
  cluster: Cluster,
  release: Key,
  items: readonly InventoryItem[],
): Promise<ObjectState[]> {
  return despiteErrors(items, (some) => pruneObjects(cluster, release, some));
}

/**
 * An admission policy can refuse one object, and a dead webhook one kind, for good. Thrown, that would keep a
 * deletion from ever ending, so the list is halved until the error is pinned on the objects that it is about.
 */
async function despiteErrors(
  items: readonly InventoryItem[],
  handle: (items: readonly InventoryItem[]) => Promise<ObjectState[]>,
): Promise<ObjectState[]> {
  try {
    return await handle(items);
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof Unreachable)) throw error;
    // Silence is not narrowed down: each further question would wait out a timeout.
    if (items.length === 1 || error instanceof Unreachable) {
      return items.map((item) =>
        isKept(item) ? { ref: toRef(item), state: 'kept' } : failedState(toRef(item), error),
      );
    }
    const half = Math.ceil(items.length / 2);
    return [
      ...(await despiteErrors(items.slice(0, half), handle)),
      ...(await despiteErrors(items.slice(half), handle)),
    ];
  }
}

/** What an orphan's record lists: all that exists, or may, and is neither another release's nor about to go. */
export async function findLeftovers(
  app: App,
  location: Location,
  findings: readonly ObjectState[],
): Promise<ObjectRef[]> {
  const left = findings.filter(({ state }) => state !== 'gone' && state !== 'taken').map(({ ref }) => ref);
  return outlasting(app, location, left);
}

/** Leaves out what goes with a namespace that is being deleted. Only the local cluster's are looked at. */
export async function outlasting<T extends Key>(app: App, { access }: Location, refs: readonly T[]): Promise<T[]> {
  if (access.kubeConfig) return [...refs];
  const going = new Set<string | undefined>();
  for (const namespace of new Set(refs.map((ref) => ref.namespace))) {
    if (namespace !== undefined && (await isNamespaceGoing(app, namespace))) going.add(namespace);
  }
  return refs.filter(({ namespace }) => !going.has(namespace));
}

export async function isNamespaceGoing({ client }: App, name: string): Promise<boolean> {
  const namespace = await client.get(metadataOnly(Namespaces), { name });
  return !namespace || isTerminating(namespace);
}
