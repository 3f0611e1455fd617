import {
  backoff,
  isAlreadyExists,
  isForbidden,
  isNotFound,
  Leases,
  messageOf,
  microTime,
  withMetadata,
  type Client,
  type Clock,
  type Lease,
  type Log,
} from '@belay/k8s';
import { APP_LABEL, DRAINING_LABEL } from './rules/lease';
import { Tenure, type Instant } from './rules/tenure';

const RENEWALS_PER_LEASE = 5;

export interface OwnLeaseOptions {
  client: Client;
  app: string;
  namespace: string;
  /** The name of this replica, and of its Lease. */
  self: string;
  duration: number;
  annotations?: Record<string, string>;
  clock: Clock;
  log: Log;
}

export type LeaseError = { kind: 'namespace-terminating' | 'namespace-missing' | 'other'; message: string };

/** The one Lease that this replica renews. */
export class OwnLease {
  readonly tenure: Tenure;
  /** Why the last attempt failed, if it did. */
  lastError: LeaseError | undefined;
  lapses = 0;
  /** Resolves once the Lease is held, or cannot be because its namespace is going or gone. */
  readonly settled: Promise<void>;
  #settle: () => void = () => undefined;
  #lease: Lease | undefined;
  #draining = false;
  #stopped = false;
  #lastRenewTime = 0;
  #pause = new AbortController();
  #running: Promise<void> | undefined;

  constructor(private readonly options: OwnLeaseOptions) {
    this.settled = new Promise((resolve) => (this.#settle = resolve));
    this.tenure = new Tenure(options.clock, options.duration, (reason) => {
      this.lapses++;
      options.log.warn({ reason }, 'lost the Lease; stopping all work that needs a lock');
    });
  }

  start(): void {
    this.#running ??= this.#keepRenewing();
  }

  /** Tells the other replicas to take this one's keys. Renewals go on. */
  markDraining(): void {
    this.#draining = true;
    this.#pause.abort();
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.tenure.end('it is shutting down');
    this.#pause.abort();
    await this.#running;
  }

  /** Lets the others take this replica for dead at once. Call it only when all its work has stopped. */
  async release(): Promise<void> {
    const { client, log } = this.options;
    this.#draining = true;
    await this.stop();
    if (!this.#lease) return;
    try {
      await client.patch(Leases, this.#lease, (live) => this.#renewed(live, undefined));
      await client.delete(Leases, this.#lease.metadata, { uid: this.#lease.metadata.uid });
    } catch (error) {
      log.warn({ error: messageOf(error) }, 'cannot give up the Lease; it will expire');
    }
  }

  async #keepRenewing(): Promise<void> {
    const { clock, duration } = this.options;
    const period = duration / RENEWALS_PER_LEASE;
    let failures = 0;
    while (!this.#stopped) {
      this.#pause = new AbortController();
      const sentAt = { monotonic: clock.monotonic(), wall: clock.now() };
      failures = (await this.#attempt(sentAt)) ? 0 : failures + 1;
      const interval = failures ? backoff(failures, { base: period / 8, max: Math.min(period, 5000) }) : period;
      const rest = Math.max(0, sentAt.monotonic + interval - clock.monotonic());
      await clock.sleep(rest, this.#pause.signal).catch(() => undefined);
    }
  }

  async #attempt(sentAt: Instant): Promise<boolean> {
    const { log, self: name, namespace } = this.options;
    try {
      this.#lease = await this.#write();
    } catch (error) {
      const lastError = explain(error, namespace);
      if (lastError.message !== this.lastError?.message) {
        log.error({ lease: `${namespace}/${name}`, error: lastError.message }, 'cannot hold the Lease');
      }
      this.lastError = lastError;
      if (lastError.kind !== 'other') this.#settle();
      return false;
    }
    this.lastError = undefined;
    if (this.#stopped) return true;
    const wasHeld = !this.tenure.signal().aborted;
    this.tenure.extend(sentAt);
    if (this.tenure.signal().aborted) return true;
    if (!wasHeld) log.info({ lease: `${namespace}/${name}` }, 'holding the Lease');
    this.#settle();
    return true;
  }

  /** Returns only if the API server has stored a change that was sent during this call. */
  async #write(): Promise<Lease> {
    const { client, self: name, namespace, annotations } = this.options;
    if (this.#lease) {
      const result = await client.patch(Leases, this.#lease, (live) => this.#renewed(live, name));
      if (result.outcome === 'written') return result.object;
      this.#lease = undefined;
      this.tenure.lapse('it was deleted');
    }
    try {
      const spec = { ...this.#spec(name), acquireTime: microTime(this.options.clock.now()) };
      return await client.create(Leases, { metadata: { namespace, name, labels: this.#labels(), annotations }, spec });
    } catch (error) {
      // The response to an earlier create was lost. The next attempt renews the Lease that it created.
      if (isAlreadyExists(error)) this.#lease = await client.get(Leases, { namespace, name });
      throw error;
    }
  }

  #renewed(live: Lease, holder: string | undefined): Lease {
    const labels = { ...live.metadata.labels, ...this.#labels() };
    return { ...withMetadata(live, { labels }), spec: { ...live.spec, ...this.#spec(holder) } };
  }

  #labels(): Record<string, string> {
    return { [APP_LABEL]: this.options.app, ...(this.#draining && { [DRAINING_LABEL]: 'true' }) };
  }

  #spec(holderIdentity: string | undefined): Lease['spec'] {
    // The renewTime must change even if the wall clock is set back, because other replicas only watch for changes.
    this.#lastRenewTime = Math.max(this.options.clock.now(), this.#lastRenewTime + 1);
    const leaseDurationSeconds = Math.ceil(this.options.duration / 1000);
    return { holderIdentity, leaseDurationSeconds, renewTime: microTime(this.#lastRenewTime) };
  }
}

function explain(error: unknown, namespace: string): LeaseError {
  if (isNotFound(error)) {
    const message = `Belay's namespace ${namespace} does not exist. Create it, or set BELAY_NAMESPACE.`;
    return { kind: 'namespace-missing', message };
  }
  if (isForbidden(error) && error.message.includes('because it is being terminated')) {
    return { kind: 'namespace-terminating', message: `Belay's namespace ${namespace} is being deleted.` };
  }
  return { kind: 'other', message: messageOf(error) };
}
