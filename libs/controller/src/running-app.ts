import { EventBus } from '@belay/events';
import {
  Client,
  EventRecorder,
  Leases,
  systemClock,
  type Cache,
  type CacheOptions,
  type Connection,
  type Kind,
  type KubeObject,
} from '@belay/k8s';
import type { Logger } from 'pino';
import { Registry } from 'prom-client';
import type { App, ConsumeOptions, QueueOptions, WorkQueue } from './app';
import { Consumers } from './consumers';
import { describeError } from './log';
import { QueueMetrics, registerAppMetrics } from './metrics';
import { CheckedReconciler } from './queue/cached-check';
import { KeyedQueue } from './queue/keyed-queue';
import { TRUSTED_ANNOTATION } from './replicas/rules/lease';
import { LeasedReplicas } from './replicas/replicas';
import type { Settings } from './settings';
import type { SharedCaches } from './shared-caches';
import { whenAborted, type Shutdown } from './shutdown';

const DEFAULT_CONCURRENCY = 16;

export interface RunningAppOptions {
  name: string;
  replica: string;
  settings: Settings;
  connection: Connection;
  log: Logger;
  shutdown: Shutdown;
  caches: SharedCaches;
  /** Holds the connection to NATS, if the process runs several apps. */
  sharedBus?: EventBus;
}

/** An app's parts, and the order in which they start and stop. */
export class RunningApp implements App {
  readonly name: string;
  readonly settings: Settings;
  readonly log: Logger;
  readonly clock = systemClock;
  readonly metrics = new Registry();
  readonly client: Client;
  readonly events: EventBus;
  readonly replicas: LeasedReplicas;
  readonly stopping: AbortSignal;

  readonly #shutdown: Shutdown;
  readonly #sharedCaches: SharedCaches;
  readonly #queueMetrics = new QueueMetrics(this.metrics);
  readonly #caches: { plural: string; cache: Pick<Cache<KubeObject>, 'synced' | 'isSynced' | 'advance'> }[] = [];
  readonly #queues: KeyedQueue[] = [];
  readonly #consumers: Consumers;
  readonly #drains: ((deadline: AbortSignal) => Promise<void>)[] = [];
  readonly #readinessChecks: (() => string | undefined)[] = [];
  readonly #working: Promise<void>;
  #beginWork: () => void = () => undefined;
  #isWorking = false;

  constructor({ name, replica, settings, connection, log, shutdown, caches, sharedBus }: RunningAppOptions) {
    const fieldManager = `belay-${name}`;
    const impersonate = settings.impersonateApps
      ? `system:serviceaccount:${settings.namespace}:belay-${name}`
      : undefined;
    // Short enough that a renewal which hangs leaves time for another.
    const renewalTimeout = Math.min(Math.ceil(settings.lease / 3), 10_000);
    this.name = name;
    this.settings = settings;
    this.log = log;
    this.stopping = shutdown.stopping;
    this.#shutdown = shutdown;
    this.#sharedCaches = caches;
    this.#consumers = new Consumers(this, shutdown.deadline);
    this.#working = new Promise((resolve) => (this.#beginWork = resolve));
    this.client = new Client(connection, {
      fieldManager,
      impersonate,
      onPatched: (...patched) => this.#caches.forEach(({ cache }) => cache.advance(...patched)),
    });
    this.events = new EventBus({
      url: settings.natsUrl,
      credentials: settings.natsCredentials,
      through: sharedBus,
      source: `/belay/${name}/${replica}`,
      recorder: new EventRecorder(this.client, { component: fieldManager, instance: replica, log }),
      log,
    });
    this.replicas = new LeasedReplicas({
      client: this.client,
      renewalClient: new Client(connection.fork(), { fieldManager, impersonate, timeout: renewalTimeout }),
      app: name,
      self: replica,
      namespace: settings.namespace,
      duration: settings.lease,
      annotations: { [TRUSTED_ANNOTATION]: [settings.trustedNamespaces].flat().join(',') },
      clock: this.clock,
      log,
    });
    registerAppMetrics(this);
  }

  watch<T extends KubeObject>(kind: Kind<T>, options?: CacheOptions<T>): Cache<T> {
    const cache = this.#sharedCaches.get(this.client, kind, { log: this.log, clock: this.clock, ...options });
    this.#caches.push({ plural: kind.plural, cache });
    return cache;
  }

  queue(options: QueueOptions): WorkQueue {
    const { name, checkCache, keys, concurrency = DEFAULT_CONCURRENCY, lane, logFields, sharded = true } = options;
    const checked = checkCache && new CheckedReconciler(checkCache, options.reconcile, this.clock);
    const isOwnKey = (key: string): boolean => !sharded || this.replicas.owns(key);
    const queue = new KeyedQueue({
      reconcile: checked?.reconcile ?? options.reconcile,
      concurrency,
      lane,
      accepts: (key) => !this.stopping.aborted && isOwnKey(key),
      longestRetry: this.settings.recheck,
      signal: this.#shutdown.deadline,
      clock: this.clock,
      log: this.log.child({ queue: name }),
      logFields,
      onReconcile: (result, seconds) => this.#queueMetrics.countReconcile(name, result, seconds),
    });
    this.#queues.push(queue);
    this.#queueMetrics.track(name, queue);
    const addAll = (): void => {
      for (const key of keys()) queue.add(key);
    };
    void this.#working.then(async () => {
      await this.#synced();
      if (sharded) this.replicas.onMembersChange(addAll);
      addAll();
      queue.start();
    });
    return {
      add: (key) => queue.add(key),
      addLive: (key) => {
        if (isOwnKey(key)) checked?.requireLive(key);
        queue.add(key);
      },
    };
  }

  consume(options: ConsumeOptions): void {
    const consumer = this.#consumers.add(options);
    void this.#working.then(async () => {
      await this.#synced();
      consumer.start(this.events);
    });
  }

  unreadyWhile(whyNot: () => string | undefined): void {
    this.#readinessChecks.push(whyNot);
  }

  onDrain(drain: (deadline: AbortSignal) => Promise<void>): void {
    this.#drains.push(drain);
  }

  /** Why this replica is not ready, if it is not. NATS is never a reason. */
  whyNotReady(): string | undefined {
    if (this.stopping.aborted) return 'shutting down';
    const unsynced = this.#caches.filter(({ cache }) => !cache.isSynced).map(({ plural }) => plural);
    if (unsynced.length > 0) return `waiting for a first list of ${unsynced.join(', ')}; the log says why`;
    const { lastError } = this.replicas.own;
    if (!this.#isWorking) return lastError?.message ?? 'starting';
    const unmet = this.#readinessChecks.map((whyNot) => whyNot()).find(Boolean);
    if (unmet) return unmet;
    if (!this.replicas.tenure().aborted || lastError?.kind === 'namespace-terminating') return undefined;
    return lastError?.message ?? 'the Lease has lapsed';
  }

  /** Call it when the app has declared its caches and queues. */
  async begin(): Promise<void> {
    this.#caches.push({ plural: Leases.plural, cache: this.replicas.cache });
    void this.replicas.observe(this.#shutdown.finished);
    // The Lease comes last. It makes the other replicas give up keys, which one that cannot sync would never work on.
    await this.#synced();
    if (this.stopping.aborted) return;
    this.replicas.own.start();
    await this.replicas.own.settled;
    if (this.stopping.aborted) return;
    this.#isWorking = true;
    this.#beginWork();
    this.log.info({ namespace: this.settings.namespace }, 'started');
  }

  /** Returns whether all work has stopped. */
  async drain(): Promise<boolean> {
    this.replicas.own.markDraining();
    const stopped = await Promise.race([this.#finishWork(), whenAborted(this.#shutdown.abandoned).then(() => false)]);
    await this.events.close();
    // A released Lease frees this replica's locks at once. If work may still run, it has to expire instead.
    await (stopped ? this.replicas.own.release() : this.replicas.own.stop());
    return stopped;
  }

  async #finishWork(): Promise<boolean> {
    // The queues stop first, because a reconcile that still runs may start something that needs draining.
    await Promise.all([...this.#queues.map((queue) => queue.stop()), this.#consumers.stop()]);
    const results = await Promise.allSettled(this.#drains.map(async (drain) => drain(this.#shutdown.deadline)));
    const failures = results.filter((result) => result.status === 'rejected');
    for (const { reason } of failures) this.log.error(describeError(reason), 'a drain failed');
    return failures.length === 0;
  }

  async #synced(): Promise<void> {
    for (const { cache } of this.#caches) await cache.synced;
  }
}
