import { CATALOG_FINALIZER, type Instance } from '@belay/api';
import { ApiError, isTerminating, removeFinalizer, type Client, type Kind } from '@belay/k8s';

/**
 * Returns whether it wrote. The API server validates the whole object on any write, and a schema that has tightened
 * may refuse the spec as it stands. So an instance that is being deleted anyway gives up its spec to get out.
 */
export async function removeCatalogFinalizer(
  client: Client,
  kind: Kind<Instance>,
  instance: Instance,
): Promise<boolean> {
  const without = (live: Instance): Instance => removeFinalizer(live, CATALOG_FINALIZER);
  const { outcome } = await client.patch(kind, instance, without).catch((error: unknown) => {
    if (!(error instanceof ApiError && error.status === 422 && isTerminating(instance))) throw error;
    return client.patch(kind, instance, (live) => ({ ...without(live), spec: undefined }));
  });
  return outcome === 'written';
}
