import type { Ownership, Permission } from '@belay/api';
import type { History } from '@belay/helm';
import type { Client, ObjectRef } from '@belay/k8s';
import {
  hasSameName,
  isWaiting,
  policyOfOwner,
  queueFor,
  storagePermission,
  succession,
  withUnknownCluster,
  type Claim,
  type Succession,
} from '@belay/releases';
import type { Caches } from '../caches';
import type { Cluster } from '../clusters';
import { chartOf } from '../stored-manifest';

/**
 * A permission that the claim's identity lacks to drive the release. A tenant that would take over from another
 * namespace must be able to write all that the release consists of, not only its storage.
 */
export async function missingPermission(
  { access, client, storage }: Cluster,
  claim: Claim,
  record: Ownership | undefined,
): Promise<Permission | undefined> {
  const isFromElsewhere = !claim.trusted && record?.spec.owner.namespace !== claim.owner.namespace;
  const objects = (isFromElsewhere && record?.spec.inventory?.objects) || [];
  // In the local cluster Belay asks about the identity, so that the ownership manager need not impersonate.
  const has = (permission: Permission): Promise<boolean> =>
    access.user && !access.kubeConfig ? storage.allows(access.user, permission) : client.can(permission);
  for (const permission of [storagePermission(claim.storage.namespace), ...(await permissionsOver(storage, objects))]) {
    if (!(await has(permission))) return permission;
  }
  return undefined;
}

/** Whether the claim may drive the release; undefined if its cluster cannot be asked. */
export async function isEligible(
  caches: Caches,
  claim: Claim,
  record: Ownership | undefined,
): Promise<boolean | undefined> {
  if (claim.tenancyError !== undefined) return false;
  return caches.inCluster(claim, async (cluster) => (await missingPermission(cluster, claim, record)) === undefined);
}

/** As `isEligible`, for one decision about a whole queue. It asks about each identity once. */
export function eligibilityFor(
  caches: Caches,
  record: Ownership | undefined,
): (claim: Claim) => Promise<boolean | undefined> {
  const answers = new Map<string, Promise<boolean | undefined>>();
  return (claim) => {
    const identity = JSON.stringify([claim.access, claim.owner.namespace, claim.cluster, claim.tenancyError]);
    const answer = answers.get(identity) ?? isEligible(caches, claim, record);
    answers.set(identity, answer);
    return answer;
  };
}

/** Who could follow the record's owner, in order. One whose cluster cannot be asked counts as having an unknown cluster. */
export async function findSuccessors(caches: Caches, record: Ownership, claims: readonly Claim[]): Promise<Claim[]> {
  const waiting = claims.filter((claim) => isWaiting(claim) && !hasSameName(claim.owner, record.spec.owner));
  const successors: Claim[] = [];
  const eligibilityOf = eligibilityFor(caches, record);
  for (const claim of queueFor(record.spec, waiting)) {
    const eligible = await eligibilityOf(claim);
    if (eligible !== false) successors.push(eligible ? claim : { ...claim, cluster: undefined });
  }
  return [...successors, ...withUnknownCluster(record.spec, waiting)];
}

/** Who follows the record's owner. `stored` is absent if the cluster cannot be used. */
export async function findSuccession(
  caches: Caches,
  record: Ownership,
  claims: readonly Claim[],
  stored: { cluster: Cluster; history: History } | undefined,
): Promise<Succession> {
  const successors = await findSuccessors(caches, record, claims);
  if (successors.length === 0) return {};
  return succession(successors, {
    chart: stored ? await storedChartName(stored.cluster, stored.history, record) : record.spec.chart?.name,
    revision: stored ? stored.history.at(-1)?.number : record.spec.inventory?.revision,
    policy: policyOfOwner(record, claims),
  });
}

/** The name of the chart that is running, whatever repository or version it came from. */
export async function storedChartName(
  cluster: Cluster,
  history: History,
  record: Ownership,
): Promise<string | undefined> {
  return ((await chartOf(cluster, history.at(-1))) ?? record.spec.chart)?.name;
}

async function permissionsOver(client: Client, objects: readonly ObjectRef[]): Promise<Permission[]> {
  const distinct = new Map(objects.map((ref) => [`${ref.apiVersion} ${ref.kind} ${ref.namespace}`, ref]));
  const permissions: Permission[] = [];
  for (const { apiVersion, kind, namespace } of distinct.values()) {
    const group = apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
    const served = await client.discoverAnyVersion(group, kind);
    if (served) permissions.push({ verb: 'patch', group, resource: served.plural, namespace });
  }
  return permissions;
}

/**
 * The permission whose grant is to end the next back-off. There is none if a grant ended the last back-off and the
 * request was refused all the same: waiting for that permission would end every back-off at once.
 */
export async function permissionToAwait(
  client: Pick<Client, 'can'>,
  denied: Permission | undefined,
  permissionGranted = false,
): Promise<Permission | undefined> {
  // That permission is Belay's own, and the release's identity cannot be asked about it.
  if (denied?.verb === 'impersonate') return undefined;
  return permissionGranted && denied && (await client.can(denied)) ? undefined : denied;
}
