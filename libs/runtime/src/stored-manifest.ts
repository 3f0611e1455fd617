import { amendRevision, objectId, readPayload, withoutObjects, type Revision } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import type { Cluster } from './clusters';
import { objectsOf } from './inventory';

/** Takes objects out of a stored manifest, since Helm deletes what that lists without looking whose it is. */
export async function removeFromManifest(
  cluster: Cluster,
  revision: Revision,
  refs: readonly ObjectRef[],
  targetNamespace = revision.release.namespace,
): Promise<void> {
  // Helm deletes nothing by a revision that it cannot read, and its failure is what calls the plunger.
  if (refs.length === 0 || (await readPayload(cluster.storage, revision)).state === 'undecodable') return;
  const ids = new Set(refs.map(objectId));
  const isSpared = (ref: ObjectRef): boolean =>
    [ref.namespace ?? targetNamespace, undefined].some((namespace) => ids.has(objectId({ ...ref, namespace })));
  const outcome = await amendRevision(cluster.client, revision, {
    manifest: (manifest) => withoutObjects(manifest, isSpared),
  });
  if (outcome === 'changed') throw new Error(`revision ${revision.number} changed while it was being read`);
}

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
