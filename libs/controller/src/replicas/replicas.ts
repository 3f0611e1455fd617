import { Cache, Leases, type Client, type Lease } from '@belay/k8s';
import { Observer } from './observer';
import { OwnLease, type OwnLeaseOptions } from './own-lease';
import { pickOwner } from './rendezvous';
import { APP_LABEL } from './rules/lease';

/** What an app may ask about the replicas. */
export type Replicas = Pick<
  LeasedReplicas,
  'self' | 'owns' | 'tenure' | 'isAlive' | 'seemsAlive' | 'onExpired' | 'onMembersChange'
>;

export interface LeasedReplicasOptions extends OwnLeaseOptions {
  /** This client has its own connection, so that a renewal never queues behind other requests. */
  renewalClient: Client;
}

/** This replica's Lease, and its view of everybody else's. */
export class LeasedReplicas {
  /** `<app>-<random>`: unique per process start, and valid as a label value and as a Lease's name. */
  readonly self: string;
  readonly own: OwnLease;
  readonly cache: Cache<Lease>;
  readonly #observer: Observer;
  readonly #expiryListeners: ((replica: string) => void)[] = [];
  readonly #memberListeners: (() => void)[] = [];
  #members: string[];

  constructor(private readonly options: LeasedReplicasOptions) {
    const { client, renewalClient, self, namespace, duration, clock, log } = options;
    this.self = self;
    this.#members = [self];
    this.own = new OwnLease({ ...options, client: renewalClient });
    this.#observer = new Observer({
      ...options,
      defaultDuration: duration,
      onChange: () => this.#updateMembers(),
      onExpired: (replica) => {
        log.info({ peer: replica }, 'a replica is gone');
        // Listeners run in a microtask, so that the observer does not take their exceptions for a failed read.
        for (const listener of this.#expiryListeners) queueMicrotask(() => listener(replica));
      },
    });
    this.cache = new Cache(client, Leases, { namespace, labelSelector: APP_LABEL, log, clock });
    let initial = true;
    void this.cache.synced.then(() => (initial = false));
    this.cache.onChange((change) => this.#observer.handleChange(change, initial));
  }

  /** The replicas that share this app's keys, this one included. */
  get members(): readonly string[] {
    return this.#members;
  }

  async observe(signal: AbortSignal): Promise<void> {
    await Promise.all([this.cache.run(signal), this.#observer.run(signal)]);
  }

  /**
   * Whether this replica should reconcile `key`. Sharding only saves work and errs toward true. The release's lock
   * provides the safety.
   */
  owns(key: string): boolean {
    return pickOwner(this.#members, key) === this.self;
  }

  /**
   * The signal of the current tenure: the period in which no other replica can consider this one dead. It is already
   * aborted while the Lease has lapsed, and is a new signal after a recovery. Call this again just before acting under
   * a lock, because the call ends a tenure that ran out while the process was frozen.
   */
  tenure(): AbortSignal {
    return this.own.tenure.signal();
  }

  /**
   * Whether a replica of any app may still be at work. False only once its Lease has been seen unchanged, or
   * absent, for its whole duration and a live read confirms that, or once its holder has released it. Throws if
   * that read fails. A frozen replica can come back and lock afresh, so read its lock first and ask afterwards.
   */
  isAlive(replica: string, signal?: AbortSignal): Promise<boolean> {
    return this.#observer.isAlive(replica, signal);
  }

  /**
   * Whether a replica has a Lease that is not known to have expired. It reads only the cache, so use it for metrics and
   * never for a decision.
   */
  seemsAlive(replica: string): boolean {
    return this.#observer.seemsAlive(replica);
  }

  /** Calls the listener when `isAlive` turns false for a replica that has a Lease or was ever asked about. */
  onExpired(listener: (replica: string) => void): void {
    this.#expiryListeners.push(listener);
  }

  /** Calls the listener whenever `owns` may give new answers. */
  onMembersChange(listener: () => void): void {
    this.#memberListeners.push(listener);
  }

  #updateMembers(): void {
    const members = [this.self, ...this.#observer.peers(this.options.app)].sort();
    if (members.join() === this.#members.join()) return;
    this.#members = members;
    this.options.log.info({ members }, 'the replicas that share the work have changed');
    for (const listener of this.#memberListeners) queueMicrotask(listener);
  }
}
