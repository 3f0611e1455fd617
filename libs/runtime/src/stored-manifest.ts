import { amendRevision, objectId, readPayload, withoutObjects, type Payload, type Revision } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import type { Cluster } from './clusters';

/** The name and version of a revision's chart, if there is such a revision and it can be read. */
export async function chartOf(cluster: Cluster, revision: Revision | undefined): Promise<Payload['chart'] | undefined> {
  const read = revision && (await readPayload(cluster.storage, revision));
  return read?.state === 'read' ? read.payload.chart : undefined;
}

/** Takes objects out of a stored manifest, since Helm deletes what that lists without looking whose it is. */
export async function removeFromManifest(
  cluster: Cluster,
  revision: Revision,
  refs: readonly ObjectRef[],
  targetNamespace = revision.release.namespace,
): Promise<void> {
  // Helm deletes nothing by a revision that it cannot read, and its failure is what calls the plunger.
  if (refs.length === 0 || (await readPayload(cluster.storage, revision)).state === 'undecodable') return;
  const outcome = await amendRevision(cluster.client, revision, {
    manifest: (manifest) => withoutObjects(manifest, isAmong(refs, targetNamespace)),
  });
  if (outcome === 'changed') throw new Error(`revision ${revision.number} changed while it was being read`);
}

/** A manifest may leave out the namespace of a namespaced object, or give one to an object that has none. */
function isAmong(refs: readonly ObjectRef[], defaultNamespace: string | undefined): (ref: ObjectRef) => boolean {
  const ids = new Set(refs.map(objectId));
  return (ref) =>
    [ref.namespace ?? defaultNamespace, undefined].some((namespace) => ids.has(objectId({ ...ref, namespace })));
}
