import { formatKey, type Key, type ObjectRef } from '@belay/k8s';

type Type = Pick<ObjectRef, 'apiVersion' | 'kind'>;

/** These kinds moved out of the group `extensions`, in which old manifests still name their objects. */
const LEFT_EXTENSIONS = new Map([
  ['DaemonSet', 'apps'],
  ['Deployment', 'apps'],
  ['ReplicaSet', 'apps'],
  ['Ingress', 'networking.k8s.io'],
  ['NetworkPolicy', 'networking.k8s.io'],
]);

/** The API group in which an object is stored today; empty for the core group. */
export function groupOf({ apiVersion, kind }: Type): string {
  const group = apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
  return (group === 'extensions' && LEFT_EXTENSIONS.get(kind)) || group;
}

export function isCrd(type: Type): boolean {
  return type.kind === 'CustomResourceDefinition' && groupOf(type) === 'apiextensions.k8s.io';
}

export function isVolume(type: Type): boolean {
  return groupOf(type) === '' && (type.kind === 'PersistentVolume' || type.kind === 'PersistentVolumeClaim');
}

/** Deleting a Namespace or a CRD deletes every object in it or of its kind, whoever made them. */
export function isNeverDeleted(type: Type): boolean {
  return isCrd(type) || (type.kind === 'Namespace' && groupOf(type) === '');
}

/** Two references to one object have the same id, whichever API version each names. */
export function objectId(ref: ObjectRef): string {
  return [groupOf(ref), ref.kind, ref.namespace ?? '', ref.name].join('/');
}

/** Lists each object once, in the position of its first reference and with the fields of its last. */
export function distinctObjects<T extends ObjectRef>(refs: readonly T[]): T[] {
  return [...new Map(refs.map((ref) => [objectId(ref), ref])).values()];
}

/** "ClusterRole web", "ConfigMap shop/web" */
export function describeObject(ref: ObjectRef): string {
  return `${ref.kind} ${formatKey(ref)}`;
}

/** The Helm release that an object's annotations name, by the namespace that it deploys to. */
export function releaseNamedBy(annotations: Record<string, string> = {}): Required<Key> | undefined {
  const [namespace, name] = [annotations['meta.helm.sh/release-namespace'], annotations['meta.helm.sh/release-name']];
  return namespace && name ? { namespace, name } : undefined;
}

/** Whether annotations ask Helm to leave an object in place, read as leniently as Helm reads them. */
export function asksToBeKept(annotations: Record<string, unknown> | null | undefined): boolean {
  const policy = annotations?.['helm.sh/resource-policy'];
  return typeof policy === 'string' && policy.trim().toLowerCase() === 'keep';
}
