import { Leases, systemClock, type Client, type Clock, type Lease } from '@belay/k8s';
import { APP_LABEL, appOf, durationOf, isDraining, isReleased } from './lease';

const POLL = 500;

export interface LiveReplica {
  name: string;
  app: string;
  draining: boolean;
}

export interface CensusOptions {
  /**
   * Do not take this machine's clock for proof of death: watch each Lease that looks expired for its whole
   * duration. Ask for this before doing something that a live replica would undo.
   */
  confirm?: boolean;
  signal?: AbortSignal;
  clock?: Clock;
}

/** For programs that are no replica themselves: those whose Lease was renewed within its duration, or is seen to change. */
export async function findLiveReplicas(
  client: Pick<Client, 'list'>,
  namespace: string | undefined,
  { confirm = false, signal, clock = systemClock }: CensusOptions = {},
): Promise<LiveReplica[]> {
  const list = async (): Promise<Lease[]> =>
    (await client.list(Leases, { namespace, labelSelector: APP_LABEL, signal })).filter((lease) => !isReleased(lease));

  let leases = await list();
  const began = clock.monotonic();
  const stale = leases.filter(
    (lease) => !(clock.now() - Date.parse(lease.spec.renewTime ?? '') < (durationOf(lease) ?? 0)),
  );
  const staleVersions = new Set(stale.map((lease) => lease.metadata.resourceVersion));
  const isSilent = (lease: Lease): boolean => staleVersions.has(lease.metadata.resourceVersion);

  let watched = 0;
  while (confirm && leases.some((lease) => isSilent(lease) && watched < (durationOf(lease) ?? 0))) {
    await clock.sleep(POLL, signal);
    watched = clock.monotonic() - began;
    leases = await list();
  }
  return leases
    .filter((lease) => !isSilent(lease))
    .map((lease) => ({ name: lease.metadata.name, app: appOf(lease) ?? '', draining: isDraining(lease) }));
}
