import { asksToBeKept, releaseNamedBy } from '@belay/helm';
import { isTerminating, metadataOnly, type Client, type KubeObject, type ObjectRef, type Selection } from '@belay/k8s';
import { ifReadable } from '../cluster';
import type { NamespacedName } from './storage';

/** Nearly every chart has one of these. */
const USUAL_KINDS = [
  ['v1', 'ConfigMap'],
  ['v1', 'Secret'],
  ['v1', 'Service'],
  ['v1', 'ServiceAccount'],
  ['apps/v1', 'Deployment'],
  ['apps/v1', 'StatefulSet'],
  ['apps/v1', 'DaemonSet'],
  ['batch/v1', 'CronJob'],
] as const;

/** A live object that an uninstall of `release` would delete. */
export interface ReleaseObject extends KubeObject {
  ref: ObjectRef;
  /** The release as the object's annotations name it, which is by its target namespace. */
  release: NamespacedName;
}

/** Finds releases' objects where no manifest lists them. `unlisted` has the kinds that the user may not list. */
export async function listReleaseObjects(
  client: Client,
  selection: Selection,
): Promise<{ objects: ReleaseObject[]; unlisted: string[] }> {
  const objects: ReleaseObject[] = [];
  const unlisted: string[] = [];
  for (const [apiVersion, kind] of USUAL_KINDS) {
    const served = await client.discover(apiVersion, kind);
    const items = served ? await ifReadable(client.list(metadataOnly(served), selection)) : [];
    if (!items) unlisted.push(kind);
    objects.push(...(items ?? []).flatMap((item) => toReleaseObject({ apiVersion, kind }, item) ?? []));
  }
  return { objects, unlisted };
}

export function toReleaseObject(
  { apiVersion, kind }: Pick<ObjectRef, 'apiVersion' | 'kind'>,
  object: KubeObject,
): ReleaseObject | undefined {
  const { metadata } = object;
  const { annotations = {}, ownerReferences = [] } = metadata;
  const release = releaseNamedBy(annotations);
  // An operator may copy its resource's labels and annotations to what it makes.
  if (!release || ownerReferences.length > 0) return undefined;
  if (isTerminating(object) || asksToBeKept(annotations)) return undefined;
  const ref = { apiVersion, kind, ...(metadata.namespace && { namespace: metadata.namespace }), name: metadata.name };
  return { metadata, ref, release };
}
