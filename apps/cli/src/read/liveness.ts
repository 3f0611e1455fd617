import { APP_LABEL, findLiveReplicas, type FindLiveOptions, type LiveReplica } from '@belay/controller';
import { Leases, type Client } from '@belay/k8s';
import { ifReadable } from '../cluster';

/** Where Belay is, and which of its replicas live there. */
export interface BelayLiveness {
  namespace: string;
  replicas: readonly LiveReplica[];
}

/**
 * Looks in the namespace where Belay is said to run. If nothing lives there it looks in the others, as far as the user
 * may, so that a wrong namespace does not pass for a stopped Belay.
 */
export async function findBelay(
  client: Client,
  namespace: string,
  options: FindLiveOptions = {},
): Promise<BelayLiveness> {
  const replicas = await findLiveReplicas(client, namespace, options);
  if (replicas.length > 0) return { namespace, replicas };

  const leases = (await ifReadable(client.list(Leases, { labelSelector: APP_LABEL, signal: options.signal }))) ?? [];
  for (const other of new Set(leases.flatMap(({ metadata }) => metadata.namespace ?? []))) {
    // These Leases are not watched until they expire, because anyone's Lease may name a duration of years.
    const found = await findLiveReplicas(client, other, { signal: options.signal });
    if (found.length > 0) return { namespace: other, replicas: found };
  }
  return { namespace, replicas };
}

const ROLES: Record<string, string> = { ownership: 'ownership manager', finalizer: 'finalizer manager' };

/** Returns a warning if one of these apps has no live replica, and none if the user may not read the Leases. */
export function describeOutage(liveness: BelayLiveness | undefined, apps: readonly string[]): string | undefined {
  if (!liveness) return undefined;
  const { namespace, replicas } = liveness;
  if (replicas.length === 0) return `Belay is not running: no replica is alive in namespace ${namespace}.`;
  const down = [...new Set(apps)].filter((app) => !replicas.some((replica) => replica.app === app));
  if (down.length === 0) return undefined;
  const names = new Intl.ListFormat('en-GB').format(down.map((app) => ROLES[app] ?? app));
  return `Belay's ${names} ${down.length === 1 ? 'has' : 'have'} no live replica.`;
}
