import { Leases, messageOf, type Change, type Client, type Clock, type Lease, type Log } from '@belay/k8s';
import { appOf, isDraining } from './rules/lease';
import { firstObservation, isDead, isOverdue, nextObservation, type LeaseObservation } from './rules/observation';

/** A dead replica's Lease is deleted after this many of its durations. */
const KEEP_DEAD_FOR = 10;
const REMEMBERED_DEAD = 1000;
const LEASE_NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;

export interface ObserverOptions {
  client: Pick<Client, 'get' | 'delete'>;
  namespace: string;
  self: string;
  /** The lease duration that is assumed for a replica whose Lease was never seen. */
  defaultDuration: number;
  clock: Clock;
  log: Log;
  /** Called whenever `peers` may have a new result. */
  onChange: () => void;
  onExpired: (replica: string) => void;
}

/**
 * Decides which other replicas are alive. It never compares a time in a Lease with a clock, so clock skew does not
 * matter. It confirms every expiry with a live read, so a stalled watch does not matter either.
 */
export class Observer {
  readonly #observations = new Map<string, LeaseObservation>();
  readonly #inspecting = new Set<string>();

  constructor(private readonly options: ObserverOptions) {}

  /** Takes a change from the cache of Leases. `initial` says that it is part of the first list. */
  handleChange(change: Change<Lease>, initial: boolean): void {
    const { name } = change.object.metadata;
    if (name === this.options.self) return;
    // A Lease that is created while we watch proves that its replica is alive, just as a renewal does.
    if (!initial && !this.#observations.has(name)) this.#observe(name, undefined);
    this.#observe(name, change.object);
    if (change.type === 'deleted') this.#observe(name, undefined);
  }

  /** The other replicas of `app` that take keys. A replica counts only once we have seen it renew its Lease. */
  peers(app: string): string[] {
    return [...this.#observations]
      .filter(([, { state, lease }]) => state === 'active' && lease && appOf(lease) === app && !isDraining(lease))
      .map(([name]) => name);
  }

  seemsAlive(replica: string): boolean {
    const observation = this.#observations.get(replica);
    return replica === this.options.self || (observation?.lease !== undefined && !isDead(observation));
  }

  async isAlive(replica: string, signal?: AbortSignal): Promise<boolean> {
    const { client, clock, namespace, self } = this.options;
    if (replica === self) return true;
    // Replica names come from labels that anybody may have written. An invalid name cannot be a replica's.
    if (!LEASE_NAME.test(replica)) return false;

    const before = this.#observations.get(replica);
    if (before?.state === 'released') return false;
    if (before && !isOverdue(before, clock.monotonic())) return true;

    // Even an expired Lease is read live each time, because its replica may have come back while our watch was stalled.
    const live = await client.get(Leases, { namespace, name: replica }, { signal });
    const current = this.#observations.get(replica);
    // A renewal that the watch delivered during the read may be newer than the result of the read.
    if (current && current.since !== before?.since) return !isDead(current);
    const after = this.#observe(replica, live);
    if (after.since === before?.since && !isDead(after)) this.#set(replica, { ...after, state: 'expired' });
    return after.since !== before?.since && after.state !== 'released';
  }

  /** Checks every replica's Lease periodically, and deletes the Leases of those that have long been dead. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock, defaultDuration } = this.options;
    while (!signal.aborted) {
      for (const [replica, observation] of this.#observations) {
        if (!this.#inspecting.has(replica)) void this.#inspect(replica, observation, signal);
      }
      this.#forgetOldest();
      await clock.sleep(Math.min(defaultDuration / 10, 500), signal).catch(() => undefined);
    }
  }

  async #inspect(replica: string, observation: LeaseObservation, signal: AbortSignal): Promise<void> {
    const { client, clock, log } = this.options;
    const { lease, since, duration } = observation;
    this.#inspecting.add(replica);
    try {
      if (!isDead(observation)) {
        await this.isAlive(replica, signal);
      } else if (lease && appOf(lease) && clock.monotonic() - since >= KEEP_DEAD_FOR * duration) {
        const { uid, resourceVersion } = lease.metadata;
        const result = await client.delete(Leases, lease.metadata, { uid, resourceVersion, signal });
        if (result === 'changed') this.#observe(replica, await client.get(Leases, lease.metadata, { signal }));
        else if (this.#observations.get(replica) === observation) this.#observe(replica, undefined);
      }
    } catch (error) {
      if (!signal.aborted) log.warn({ peer: replica, error: messageOf(error) }, "cannot check a replica's Lease");
      await clock.sleep(duration / 4, signal).catch(() => undefined);
    } finally {
      this.#inspecting.delete(replica);
    }
  }

  #observe(replica: string, lease: Lease | undefined): LeaseObservation {
    const now = this.options.clock.monotonic();
    const previous = this.#observations.get(replica);
    const next = previous
      ? nextObservation(previous, lease, now)
      : firstObservation(lease, now, this.options.defaultDuration);
    this.#set(replica, next);
    return next;
  }

  #set(replica: string, observation: LeaseObservation): void {
    const previous = this.#observations.get(replica);
    this.#observations.set(replica, observation);
    this.options.onChange();
    if (isDead(observation) && !(previous && isDead(previous))) this.options.onExpired(replica);
  }

  // A forgotten replica counts as alive for one more lease duration if it is asked about again, which is safe.
  #forgetOldest(): void {
    if (this.#observations.size <= REMEMBERED_DEAD) return;
    const gone = [...this.#observations].filter(([, observation]) => isDead(observation) && !observation.lease);
    for (const [replica] of gone.slice(0, -REMEMBERED_DEAD)) this.#observations.delete(replica);
  }
}
