import { ServiceAccounts, type ObjectMeta } from '@belay/k8s';
import { claim, type World } from './harness';

export const FOREIGN_FINALIZER = 'example.com/hold';

export type ForeignMetadata = Pick<ObjectMeta, 'labels' | 'annotations' | 'finalizers' | 'ownerReferences'>;

/**
 * Returns metadata such as another controller would add. The owner must exist, or the garbage collector would delete
 * the object.
 */
export async function foreignMetadata(world: World, namespace: string): Promise<ForeignMetadata> {
  const owner = await world.client.get(ServiceAccounts, { namespace, name: 'default' });
  if (!owner) throw new Error(`The namespace ${namespace} has no default ServiceAccount.`);
  return {
    labels: { team: 'shop' },
    annotations: { 'example.com/note': 'kept' },
    finalizers: [FOREIGN_FINALIZER],
    ownerReferences: [{ apiVersion: 'v1', kind: 'ServiceAccount', name: 'default', uid: owner.metadata.uid }],
  };
}

/** Values for the standard chart: a ConfigMap and a claim of this name, and further claims. */
export function withData(name: string, ...claims: string[]): { values: object } {
  const configMap = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } };
  return { values: { objects: [configMap, ...[name, ...claims].map((each) => claim(each))] } };
}
