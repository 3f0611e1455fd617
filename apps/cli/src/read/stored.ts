import { LOCAL_CLUSTER, Ownerships, type Ownership } from '@belay/api';
import type { Client } from '@belay/k8s';
import { recordNameOf, type Claim, type Tenancy } from '@belay/releases';
import { Clusters, type Cluster, type ClusterResult } from '@belay/runtime';

/** The user's own connection, and what leads from there to the cluster of a Release. */
export interface UserAccess {
  client: Client;
  /** Reads what Releases name, from the cluster or from files. */
  source: Pick<Client, 'get'>;
  tenancy: Tenancy;
}

/** The local cluster is used as the user, and a remote one through the Release's kubeconfig, as the deployer does. */
export async function inClusterOf<T extends object>(
  { client, source, tenancy }: UserAccess,
  claim: Claim,
  work: (cluster: Cluster) => Promise<T>,
): Promise<ClusterResult<T>> {
  if (claim.access.kubeConfig) return Clusters.forPerson(client, source, tenancy).use(claim, work);
  return { ok: true, ...(await work({ id: LOCAL_CLUSTER, access: {}, client, storage: client })) };
}

/** The name of a remote release's record depends on whether its namespace is trusted, which the user may not know. */
export async function readRecord(client: Client, claim: Claim): Promise<Ownership | undefined> {
  const otherScope = { ...claim, scope: claim.scope ? undefined : claim.owner.namespace };
  for (const each of claim.access.kubeConfig ? [claim, otherScope] : [claim]) {
    const name = recordNameOf(each);
    const record = name && (await client.get(Ownerships, { name }));
    if (record) return record;
  }
  return undefined;
}
