import { CATALOG_FINALIZER, instancesOf, type InstanceStatus } from '@belay/api';
import { addFinalizer, isTerminating, unlessChanged, type Client } from '@belay/k8s';
import type { ChangedFacts, InstanceWithCrd } from '../facts';

export async function addCatalogFinalizer(client: Client, { crd, instance }: InstanceWithCrd): Promise<ChangedFacts> {
  const written = await client.patch(instancesOf(crd), instance, (live) =>
    isTerminating(live) ? undefined : addFinalizer(live, CATALOG_FINALIZER),
  );
  const isSame = written.outcome !== 'gone' && written.object.metadata.generation === instance.metadata.generation;
  return isSame ? { instance: written.object } : undefined;
}

/** Writes only onto the version that was read, because another replica may have written a status from a later read. */
export async function writeInstanceStatus(
  client: Client,
  { crd, instance }: InstanceWithCrd,
  status: InstanceStatus,
): Promise<ChangedFacts> {
  await client.patchStatus(instancesOf(crd), instance, unlessChanged({ ...instance, status }));
  return {};
}
