import { objectId, readObjectStates, removeObjects, type ObjectState } from '@belay/helm';
import type { Key } from '@belay/k8s';
import { isKept, toRef, type InventoryItem } from '@belay/releases';
import type { Cluster } from './clusters';

/** What has become of each object. */
export async function readObjects(
  cluster: Cluster,
  release: Key,
  items: readonly InventoryItem[],
): Promise<ObjectState[]> {
  const keep = new Set(items.filter(isKept).map(objectId));
  const findings = await readObjectStates(cluster.client, release, items.map(toRef));
  return findings.map((finding) =>
    keep.has(objectId(finding.ref)) && finding.state !== 'gone' && finding.state !== 'taken'
      ? { ref: finding.ref, state: 'kept' }
      : finding,
  );
}

/** Deletes those of the objects that are still the release's own, and says what has become of each. */
export async function pruneObjects(
  cluster: Cluster,
  release: Key,
  items: readonly InventoryItem[],
): Promise<ObjectState[]> {
  return removeObjects(cluster.client, await readObjects(cluster, release, items), release);
}
