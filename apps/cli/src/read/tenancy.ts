import { findLiveReplicas, readSettings, type LiveReplica } from '@belay/controller';
import type { Client } from '@belay/k8s';
import type { Tenancy } from '@belay/releases';
import { ifReadable } from '../cluster';

/**
 * Which namespaces Belay trusts is a setting of its apps, and each replica publishes it on its Lease. If none of them is
 * seen, it comes from the CLI's own environment.
 */
export function tenancyOf(belayNamespace: string, replicas: readonly LiveReplica[] = []): Tenancy {
  const replica = replicas.find(({ app }) => app === 'deployer') ?? replicas[0];
  const { namespace, trustedNamespaces } = readSettings({
    BELAY_NAMESPACE: belayNamespace,
    BELAY_TRUSTED_NAMESPACES: replica?.trustedNamespaces ?? process.env.BELAY_TRUSTED_NAMESPACES,
  });
  return { namespace, trustedNamespaces };
}

export async function readTenancy(client: Client, belayNamespace: string): Promise<Tenancy> {
  return tenancyOf(belayNamespace, await ifReadable(findLiveReplicas(client, belayNamespace)));
}
