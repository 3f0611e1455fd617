import { GUARD_CONFIGURATION } from '@belay/api';
import {
  ClusterRoles,
  ignoring,
  isAlreadyExists,
  unlessChanged,
  withMetadata,
  type Client,
  type Kind,
  type OwnerReference,
  type WebhookConfiguration,
} from '@belay/k8s';
import { isRole, REGISTERED_BY_ANNOTATION, type Facts } from '../decide';
import type { RegistrationContext } from '../observe';

/** Returns the stored configuration, or undefined if another writer came first. */
export async function writeConfiguration(
  { app: { client }, self }: RegistrationContext,
  kind: Kind<WebhookConfiguration>,
  { live, desired: webhooks, owner }: Facts,
  signal: AbortSignal,
): Promise<WebhookConfiguration | undefined> {
  const annotations = { ...live?.metadata.annotations, [REGISTERED_BY_ANNOTATION]: self };
  const owned = owner !== undefined && {
    ownerReferences: await withOwner(client, owner, live?.metadata.ownerReferences ?? [], signal),
  };
  if (!live) {
    const draft = { metadata: { name: GUARD_CONFIGURATION, ...owned, annotations }, webhooks };
    return client.create(kind, draft, { signal }).catch(ignoring(isAlreadyExists));
  }
  const change = unlessChanged(withMetadata({ ...live, webhooks }, { ...owned, annotations }));
  const result = await client.patch(kind, live, change, { signal });
  if (result.outcome === 'gone') return undefined;
  // A server that drops the fields that it does not know stores nothing, and that is no lost race.
  const isLost =
    result.outcome === 'unchanged' && result.object.metadata.resourceVersion !== live.metadata.resourceVersion;
  return isLost ? undefined : result.object;
}

/**
 * The guard makes its own configurations, so no installer knows to remove them. They are owned by a ClusterRole that
 * the installer does remove. This throws if that role is gone, since a configuration written then would stay for good.
 */
async function withOwner(
  client: Client,
  role: string,
  owners: OwnerReference[],
  signal: AbortSignal,
): Promise<OwnerReference[]> {
  const live = await client.get(ClusterRoles, { name: role }, { signal });
  if (!live) {
    throw new Error(`ClusterRole ${role} does not exist, so no webhook is registered. Check BELAY_WEBHOOK_OWNER.`);
  }
  const { apiVersion, kind } = ClusterRoles;
  return [...owners.filter((owner) => !isRole(owner, role)), { apiVersion, kind, name: role, uid: live.metadata.uid }];
}
