import { Leases, messageOf, type Change, type Client, type Clock, type Lease, type Log } from '@belay/k8s';
import { appOf, isDraining } from './lease';
import { firstSighting, isDead, isOverdue, nextSighting, type Sighting } from './sighting';

/** A dead replica's Lease is deleted after this many of its durations. */
const KEEP_DEAD_FOR = 10;
const REMEMBERED_DEAD = 1000;
const LEASE_NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;

export interface ObserverOptions {
  client: Pick<Client, 'get' | 'delete'>;
  namespace: string;
  self: string;
  /** For a replica whose Lease was never seen. */
  defaultDuration: number;
  clock: Clock;
  log: Log;
  /** Called after every change to what `peers` is drawn from. */
  onChange: () => void;
  onExpired: (replica: string) => void;
}

/**
 * Judges which other replicas are alive. It never compares a time in a Lease with a clock, so skew does not
 * matter, and it never calls a replica dead on a cache's word, so a frozen watch does not either.
 */
export class Observer {
  readonly #sightings = new Map<string, Sighting>();
  readonly #inspecting = new Set<string>();

  constructor(private readonly options: ObserverOptions) {}

  /** Takes a change from the cache of Leases. `initial` says that it is part of the first list. */
  notice(change: Change<Lease>, initial: boolean): void {
    const { name } = change.object.metadata;
    if (name === this.options.self) return;
    // A Lease that appears while we watch is as much a sign of life as a renewal.
    if (!initial && !this.#sightings.has(name)) this.#see(name, undefined);
    this.#see(name, change.object);
    if (change.type === 'deleted') this.#see(name, undefined);
  }

  /** The other replicas of `app` that take keys. One that has shown no sign of life yet is not relied on. */
  peers(app: string): string[] {
    return [...this.#sightings]
      .filter(([, { state, lease }]) => state === 'active' && lease && appOf(lease) === app && !isDraining(lease))
      .map(([name]) => name);
  }

  seemsAlive(replica: string): boolean {
    const sighting = this.#sightings.get(replica);
    return replica === this.options.self || (sighting?.lease !== undefined && !isDead(sighting));
  }

  async isAlive(replica: string, signal?: AbortSignal): Promise<boolean> {
    const { client, clock, namespace, self } = this.options;
    if (replica === self) return true;
    // Names come from labels that anybody may have written. No replica ever had this one.
    if (!LEASE_NAME.test(replica)) return false;

    const before = this.#sightings.get(replica);
    if (before?.state === 'released') return false;
    if (before && !isOverdue(before, clock.monotonic())) return true;

    // Every time, for an expired one too: it may have come back while our watch was frozen.
    const live = await client.get(Leases, { namespace, name: replica }, { signal });
    const current = this.#sightings.get(replica);
    // A sign of life that came during the read may be newer than its answer.
    if (current && current.since !== before?.since) return !isDead(current);
    const after = this.#see(replica, live);
    if (after.since === before?.since && !isDead(after)) this.#set(replica, { ...after, state: 'expired' });
    return after.since !== before?.since && after.state !== 'released';
  }

  /** Finds expiries without being asked, and removes the Leases of the long dead. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock, defaultDuration } = this.options;
    while (!signal.aborted) {
      for (const [replica, sighting] of this.#sightings) {
        if (!this.#inspecting.has(replica)) void this.#inspect(replica, sighting, signal);
      }
      this.#forgetOldest();
      await clock.sleep(Math.min(defaultDuration / 10, 500), signal).catch(() => undefined);
    }
  }

  async #inspect(replica: string, sighting: Sighting, signal: AbortSignal): Promise<void> {
    const { client, clock, log } = this.options;
    const { lease, since, duration } = sighting;
    this.#inspecting.add(replica);
    try {
      if (!isDead(sighting)) {
        await this.isAlive(replica, signal);
      } else if (lease && appOf(lease) && clock.monotonic() - since >= KEEP_DEAD_FOR * duration) {
        const { uid, resourceVersion } = lease.metadata;
        const result = await client.delete(Leases, lease.metadata, { uid, resourceVersion, signal });
        if (result === 'changed') this.#see(replica, await client.get(Leases, lease.metadata, { signal }));
        else if (this.#sightings.get(replica) === sighting) this.#see(replica, undefined);
      }
    } catch (error) {
      if (!signal.aborted) log.warn({ peer: replica, error: messageOf(error) }, "cannot check a replica's Lease");
      await clock.sleep(duration / 4, signal).catch(() => undefined);
    } finally {
      this.#inspecting.delete(replica);
    }
  }

  #see(replica: string, lease: Lease | undefined): Sighting {
    const now = this.options.clock.monotonic();
    const previous = this.#sightings.get(replica);
    const next = previous
      ? nextSighting(previous, lease, now)
      : firstSighting(lease, now, this.options.defaultDuration);
    this.#set(replica, next);
    return next;
  }

  #set(replica: string, sighting: Sighting): void {
    const previous = this.#sightings.get(replica);
    this.#sightings.set(replica, sighting);
    this.options.onChange();
    if (isDead(sighting) && !(previous && isDead(previous))) this.options.onExpired(replica);
  }

  // Forgetting is safe: a replica that is asked about again only has to be waited for again.
  #forgetOldest(): void {
    if (this.#sightings.size <= REMEMBERED_DEAD) return;
    const gone = [...this.#sightings].filter(([, sighting]) => isDead(sighting) && !sighting.lease);
    for (const [replica] of gone.slice(0, -REMEMBERED_DEAD)) this.#sightings.delete(replica);
  }
}
