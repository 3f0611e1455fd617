import { crdName, DEFINITIONS, GUARD_CONFIGURATION, GUARD_SECRET } from '@belay/api';
import { APP_LABEL } from '@belay/controller';
import {
  CustomResourceDefinitions,
  ignoring,
  isNotFound,
  isTerminating,
  Leases,
  metadataOnly,
  MutatingWebhookConfigurations,
  Namespaces,
  Secrets,
  ValidatingWebhookConfigurations,
  withMetadata,
  type Client,
  type Key,
  type Kind,
} from '@belay/k8s';
import { BELAY_NAMESPACE } from '@belay/sandbox';
import { eventually } from './eventually';

/**
 * Removes what the next test's apps would otherwise pick up: Belay's objects, and the Leases of killed replicas, whose
 * keys would not be reconciled until they expired. Returns `damaged` if a test deleted a CRD or Belay's namespace.
 */
export async function resetBelay(client: Client): Promise<'whole' | 'damaged'> {
  const left = await Promise.all(
    DEFINITIONS.map(({ kind }) => {
      const crd = { name: crdName(kind) };
      return eventually(async () => {
        await removeAll(client, kind);
        return settled(client, CustomResourceDefinitions, crd);
      });
    }),
  );
  await removeAll(client, Leases, APP_LABEL);
  left.push(await eventually(() => settled(client, Namespaces, { name: BELAY_NAMESPACE })));
  return left.includes('gone') ? 'damaged' : 'whole';
}

/** Removes the guard's webhooks, or the API server would keep calling a port that another process may have by then. */
export async function removeGuard(client: Client): Promise<void> {
  await client.delete(MutatingWebhookConfigurations, { name: GUARD_CONFIGURATION });
  await client.delete(ValidatingWebhookConfigurations, { name: GUARD_CONFIGURATION });
  await client.delete(Secrets, { namespace: BELAY_NAMESPACE, name: GUARD_SECRET });
}

async function removeAll(client: Client, fullKind: Kind, labelSelector?: string): Promise<void> {
  const kind = metadataOnly(fullKind);
  const objects = (await client.list(kind, { labelSelector }).catch(ignoring(isNotFound))) ?? [];
  await Promise.all(
    objects.map(async (object) => {
      await client.patch(kind, object, (live) => live.metadata.finalizers && withMetadata(live, { finalizers: [] }));
      await client.delete(kind, object.metadata);
    }),
  );
}

/** Returns false while the object is terminating. */
async function settled(client: Client, kind: Kind, key: Key): Promise<'there' | 'gone' | false> {
  const object = await client.get(metadataOnly(kind), key);
  return object ? !isTerminating(object) && 'there' : 'gone';
}
