// The permissions that a Release's identity needs before it can own or deploy its Helm release.
import type { Permission } from '@belay/api';
import { formatKey } from '@belay/k8s';
import { currentCause, isOwner } from '@belay/releases';
import { missingPermission, type Cluster } from '@belay/runtime';
import type { Deployer } from './context';
import type { Observed } from './facts';
import { isNextInLine } from './rules/claimant';
import { syncOf } from './rules/sync';

/** No watch tells of a permission that is taken away. Only the first of a queue is asked about, however long that is. */
export function isPermissionCheckDue({ app, permissionsCheckedAt }: Deployer, facts: Observed): boolean {
  const checkedAt = permissionsCheckedAt.get(formatKey(facts.claim.owner)) ?? -Infinity;
  return app.clock.monotonic() >= checkedAt + app.settings.recheck && isNextInLine(facts);
}

export async function observePermissions(
  facts: Observed,
  cluster: Cluster,
  isDue = false,
): Promise<Pick<Observed, 'missingPermission' | 'permissionGranted'>> {
  const { release, claim, record, lock, hasOperation } = facts;
  const cause = currentCause(release);
  const isNeedless = isOwner(record, claim)
    ? hasOperation || lock || release.spec.suspend || ['in sync', 'rolled back'].includes(syncOf(facts))
    : // These causes are written only after the check has passed, and waiting far back in the queue should cost no request.
      cause === 'OwnedByAnother' || cause === 'NotAdopted';
  if (isNeedless && !isDue) return {};

  const denied = isOwner(record, claim) ? record?.spec.attempts?.denied : undefined;
  const missing = (await missingPermission(cluster, claim, record)) ?? (await missingPermissionToCopy(facts, cluster));
  return { missingPermission: missing, permissionGranted: denied && (await cluster.client.can(denied)) };
}

async function missingPermissionToCopy(
  { claim, fluxOrphan, inConfigMaps }: Observed,
  { client }: Cluster,
): Promise<Permission | undefined> {
  if (!claim.adopt) return undefined;
  const over = (resource: string, namespace: string, verbs: string[]): Permission[] =>
    verbs.map((verb) => ({ verb, group: '', resource, namespace }));
  const needed = [
    ...(fluxOrphan ? over('secrets', fluxOrphan.spec.release.namespace, ['list', 'get']) : []),
    ...(inConfigMaps ? over('configmaps', claim.storage.namespace, ['get', 'delete']) : []),
  ];
  for (const permission of needed) if (!(await client.can(permission))) return permission;
  return undefined;
}
