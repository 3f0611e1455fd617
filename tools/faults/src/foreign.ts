import { ServiceAccounts, type ObjectMeta } from '@belay/k8s';
import type { World } from './harness';

export const FOREIGN_FINALIZER = 'example.com/hold';

export type Foreign = Pick<ObjectMeta, 'labels' | 'annotations' | 'finalizers' | 'ownerReferences'>;

/** What another controller has put on an object. The owner is a real one, or the garbage collector would come. */
export async function foreignMetadata(world: World, namespace: string): Promise<Foreign> {
  const owner = await world.client.get(ServiceAccounts, { namespace, name: 'default' });
  if (!owner) throw new Error(`The namespace ${namespace} has no default ServiceAccount.`);
  return {
    labels: { team: 'shop' },
    annotations: { 'example.com/note': 'kept' },
    finalizers: [FOREIGN_FINALIZER],
    ownerReferences: [{ apiVersion: 'v1', kind: 'ServiceAccount', name: 'default', uid: owner.metadata.uid }],
  };
}
