import { crdName, DEFINITIONS, GUARD_CONFIGURATION, GUARD_SECRET } from '@belay/api';
import { APP_LABEL } from '@belay/controller';
import {
  CustomResourceDefinitions,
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
import { BELAY_NAMESPACE, eventually, installBelay } from '@belay/sandbox';

/**
 * Removes what the next test's apps would otherwise pick up: Belay's objects, and the Leases of killed replicas,
 * whose keys nobody would work until they expired. Puts back the CRDs and Belay's namespace if a test deleted them.
 */
export async function resetBelay(client: Client): Promise<void> {
  for (const { kind } of DEFINITIONS) {
    const crd = { name: crdName(kind) };
    await eventually(async () => {
      if (await client.get(CustomResourceDefinitions, crd)) await removeAll(client, kind);
      return isSettled(client, CustomResourceDefinitions, crd);
    });
  }
  await removeAll(client, Leases, APP_LABEL);
  await eventually(() => isSettled(client, Namespaces, { name: BELAY_NAMESPACE }));
  await installBelay(client);
}

/** The API server would go on calling a port that some other process may have by then. */
export async function removeGuard(client: Client): Promise<void> {
  await client.delete(MutatingWebhookConfigurations, { name: GUARD_CONFIGURATION });
  await client.delete(ValidatingWebhookConfigurations, { name: GUARD_CONFIGURATION });
  await client.delete(Secrets, { namespace: BELAY_NAMESPACE, name: GUARD_SECRET });
}

async function removeAll(client: Client, fullKind: Kind, labelSelector?: string): Promise<void> {
  const kind = metadataOnly(fullKind);
  const objects = await client.list(kind, { labelSelector });
  await Promise.all(
    objects.map(async (object) => {
      await client.patch(kind, object, (live) => live.metadata.finalizers && withMetadata(live, { finalizers: [] }));
      await client.delete(kind, object.metadata);
    }),
  );
}

/** It is there to stay, or gone. */
async function isSettled(client: Client, kind: Kind, key: Key): Promise<boolean> {
  const object = await client.get(kind, key);
  return !object || !isTerminating(object);
}
