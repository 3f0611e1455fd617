import { instancesOf } from '@belay/api';
import { CustomResourceDefinitions, ignoring, isAlreadyExists, type Client } from '@belay/k8s';
import { crdFor, isEstablished } from '../../crd';
import { keepingStored } from '../../schema/stored';
import type { Facts } from '../decide';
import type { ChartSchema } from '../schema-reader';

/** Creates or replaces the CRD. A server-side apply would take over a CRD that someone else has made meanwhile. */
export async function writeCrd(
  client: Client,
  { entry, crd }: Facts,
  { schema, digest }: ChartSchema & { ok: true },
): Promise<void> {
  if (!crd) {
    await client.create(CustomResourceDefinitions, crdFor(entry, schema, digest)).catch(ignoring(isAlreadyExists));
    return;
  }
  const instances = isEstablished(crd) ? await client.list(instancesOf(crd)) : [];
  const stored = instances.map(({ spec }) => spec);
  const { metadata, spec } = crdFor(entry, keepingStored(schema, stored), digest);
  await client.replace(CustomResourceDefinitions, { metadata: { ...metadata, uid: crd.metadata.uid }, spec });
}
