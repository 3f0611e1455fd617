import { Leases, systemClock, type Client, type Clock, type Lease } from '@belay/k8s';
import { APP_LABEL, appOf, durationOf, isDraining, isReleased, TRUSTED_ANNOTATION } from './rules/lease';

const POLL = 500;

export interface LiveReplica {
  name: string;
  app: string;
  draining: boolean;
  /** As BELAY_TRUSTED_NAMESPACES spells them. */
  trustedNamespaces?: string;
}

export interface FindLiveOptions {
  /**
   * Watch each Lease that looks expired for its whole duration, in case this machine's clock is wrong. Set it before
   * doing something that a live replica would undo.
   */
  confirm?: boolean;
  signal?: AbortSignal;
  clock?: Clock;
}

/**
 * Lists the replicas whose Lease was renewed within its duration, or is seen to change. It is for programs, such as the
 * CLI, that hold no Lease themselves.
 */
export async function findLiveReplicas(
  client: Pick<Client, 'list'>,
  namespace: string | undefined,
  { confirm = false, signal, clock = systemClock }: FindLiveOptions = {},
): Promise<LiveReplica[]> {
  const list = async (): Promise<Lease[]> =>
    (await client.list(Leases, { namespace, labelSelector: APP_LABEL, signal })).filter((lease) => !isReleased(lease));

  let leases = await list();
  const began = clock.monotonic();
  const stale = leases.filter(
    (lease) => !(clock.now() - Date.parse(lease.spec.renewTime ?? '') < (durationOf(lease) ?? 0)),
  );
  const staleVersions = new Set(stale.map((lease) => lease.metadata.resourceVersion));
  const isUnchanged = (lease: Lease): boolean => staleVersions.has(lease.metadata.resourceVersion);

  let watched = 0;
  while (confirm && leases.some((lease) => isUnchanged(lease) && watched < (durationOf(lease) ?? 0))) {
    await clock.sleep(POLL, signal);
    watched = clock.monotonic() - began;
    leases = await list();
  }
  return leases
    .filter((lease) => !isUnchanged(lease))
    .map((lease) => ({
      name: lease.metadata.name,
      app: appOf(lease) ?? '',
      draining: isDraining(lease),
      trustedNamespaces: lease.metadata.annotations?.[TRUSTED_ANNOTATION],
    }));
}
