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
import { readObjects, type Cluster } from '@belay/runtime';

/**
 * Reads the state of each object. An admission policy can refuse one object, and a dead webhook one kind, for good. If
 * that error were thrown, a deletion would never end, so it becomes the state of the objects that it is about. The list
 * is halved until those are found.
 */
export async function findObjects(
  cluster: Cluster,
  release: Key,
  items: readonly InventoryItem[],
): Promise<ObjectState[]> {
  try {
    return await readObjects(cluster, release, items);
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof Unreachable)) throw error;
    // The list is not halved for a server that does not answer, because each request would wait for its timeout.
    if (items.length === 1 || error instanceof Unreachable) {
      return items.map((item) =>
        isKept(item) ? { ref: toRef(item), state: 'kept' } : failedState(toRef(item), error),
      );
    }
    const half = Math.ceil(items.length / 2);
    return [
      ...(await findObjects(cluster, release, items.slice(0, half))),
      ...(await findObjects(cluster, release, items.slice(half))),
    ];
  }
}

/** Reads the CRDs that came from the chart's `crds/`, which no manifest lists. */
export function findCrds(cluster: Cluster, release: Key, { crds = [] }: Inventory): Promise<ObjectState[]> {
  const { apiVersion, kind } = CustomResourceDefinitions;
  return findObjects(
    cluster,
    release,
    crds.map((name) => ({ apiVersion, kind, name })),
  );
}

/** An orphan's record lists every object that may exist, unless it is another release's or its namespace is going. */
export async function findLeftovers(
  app: App,
  location: Location,
  states: readonly ObjectState[],
): Promise<ObjectRef[]> {
  const left = states.filter(({ state }) => state !== 'gone' && state !== 'taken').map(({ ref }) => ref);
  return outsideDeletedNamespaces(app, location, left);
}

/** Leaves out the objects whose namespace is being deleted. It checks only the namespaces of the local cluster. */
export async function outsideDeletedNamespaces<T extends Key>(
  app: App,
  { access }: Location,
  refs: readonly T[],
): Promise<T[]> {
  if (access.kubeConfig) return [...refs];
  const going = new Set<string | undefined>();
  for (const namespace of new Set(refs.map((ref) => ref.namespace))) {
    if (namespace !== undefined && (await isNamespaceTerminating(app, namespace))) going.add(namespace);
  }
  return refs.filter(({ namespace }) => !going.has(namespace));
}

/** A namespace that is already gone counts too. */
export async function isNamespaceTerminating({ client }: App, name: string): Promise<boolean> {
  const namespace = await client.get(metadataOnly(Namespaces), { name });
  return !namespace || isTerminating(namespace);
}
