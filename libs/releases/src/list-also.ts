import { amendRevision, objectId, readPayload, withoutObjects, type Revision } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import type { Cluster } from './clusters';
import { objectsOf } from './inventory';

/** Adds to a revision's stored manifest the objects that only `other` lists. */
export async function addToManifest(cluster: Cluster, revision: Revision, other: Revision): Promise<void> {
  const [listed, source] = await Promise.all([objectsOf(cluster, revision), readPayload(cluster.storage, other)]);
  if (!listed || source.state !== 'read') return;
  const ids = new Set(listed.map(objectId));
  const isListed = (ref: ObjectRef): boolean =>
    [ref.namespace ?? revision.release.namespace, undefined].some((namespace) =>
      ids.has(objectId({ ...ref, namespace })),
    );
  if ((await objectsOf(cluster, other))?.every(isListed)) return;
  const missing = withoutObjects(source.payload.manifest, isListed);
  const outcome = await amendRevision(cluster.client, revision, { manifest: (own) => `${own}\n---\n${missing}` });
  if (outcome === 'changed') throw new Error(`revision ${revision.number} changed while it was being read`);
}
