import { ClusterRoles, type Client, type KubeObject, type ObjectMeta } from '@belay/k8s';

// The guard makes its webhook configurations, so no installer knows to remove them, and while it runs it would put
// them back. Owned by a ClusterRole that the installer does remove, they are left to the garbage collector.

export type Owners = NonNullable<ObjectMeta['ownerReferences']>;

/** Not by UID: the collector removes what an earlier role of that name owned, and the guard then makes it anew. */
export function isOwnedBy({ metadata }: KubeObject, role: string | undefined): boolean {
  return role === undefined || (metadata.ownerReferences ?? []).some((owner) => isRole(owner, role));
}

/** `owners` with the role among them. Throws if it is gone, since a configuration written then would stay for good. */
export async function withOwner(client: Client, role: string, owners: Owners, signal: AbortSignal): Promise<Owners> {
  const live = await client.get(ClusterRoles, { name: role }, { signal });
  if (!live) {
    throw new Error(`ClusterRole ${role} does not exist, so no webhook is registered. Check BELAY_WEBHOOK_OWNER.`);
  }
  const { apiVersion, kind } = ClusterRoles;
  return [...owners.filter((owner) => !isRole(owner, role)), { apiVersion, kind, name: role, uid: live.metadata.uid }];
}

function isRole({ kind, name }: Owners[number], role: string): boolean {
  return kind === ClusterRoles.kind && name === role;
}
