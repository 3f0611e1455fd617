import type { EventBus, EventType, ReceivedEvent } from '@belay/events';
import type { Cache, CacheOptions, Client, Clock, Kind, KubeObject } from '@belay/k8s';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { CachedCheck, Reconciler } from './queue/reconciler';
import type { Replicas } from './replicas/replicas';
import type { Settings } from './settings';

/** All that an app is given. `runApp` makes it, and owns its lifetime. */
export interface App {
  readonly name: string;
  readonly settings: Settings;
  readonly log: Logger;
  readonly clock: Clock;
  readonly metrics: Registry;
  /** Writes as the field manager `belay-<name>`. */
  readonly client: Client;
  readonly events: EventBus;
  readonly replicas: Replicas;
  /** Aborts at the first SIGTERM or SIGINT. */
  readonly stopping: AbortSignal;
  /** A cache that is part of readiness, and runs until after the drain. Other apps in the process may share it. */
  watch<T extends KubeObject>(kind: Kind<T>, options?: CacheOptions<T>): Cache<T>;
  /**
   * A queue that starts, with all its keys, once every cache has synced and the Lease is held. It also starts when
   * there can be no Lease because Belay's namespace is going or gone: deletions must still end then.
   */
  queue(options: QueueOptions): WorkQueue;
  /**
   * Handles each stored event of these types at least once, on one replica, through a durable JetStream consumer.
   * It starts when the queues do. At shutdown, handlers that run may finish.
   */
  consume(options: ConsumeOptions): void;
  /** Adds to readiness. `whyNot` gives the reason why the app cannot serve yet, or nothing. */
  unreadyWhile(whyNot: () => string | undefined): void;
  /**
   * For work that outlives a reconcile. `drain` runs at shutdown after the last one, while the Lease is renewed,
   * caches run and events flow. `deadline` aborts after BELAY_SHUTDOWN_GRACE or at a second signal. Resolve only when the
   * work has stopped: this replica's locks are then free for others to take.
   */
  onDrain(drain: (deadline: AbortSignal) => Promise<void>): void;
}

export interface ConsumeOptions {
  /** A label of its metrics. JetStream keeps its place as `<app>_<name>`, so under a new name it starts over. */
  name: string;
  types: readonly EventType[];
  /** The event is acknowledged when this resolves. If it throws, the event comes again after a back-off. */
  handle: (event: ReceivedEvent, delivery: Delivery) => void | Promise<void>;
  /** Events that one replica handles at once. Default 8. */
  concurrency?: number;
  /** Deliveries of one event before it is abandoned. Default 20. */
  attempts?: number;
}

export interface Delivery {
  /** Counts from 1. */
  attempt: number;
  /** Aborts when a shutdown can wait no longer. */
  signal: AbortSignal;
  /** Its lines name the consumer, the event's id and its release. */
  log: Logger;
}

export interface WorkQueue {
  /** Asks for a reconcile that begins after this call. Calls that come before it begins share it. */
  add: (key: string) => void;
  /** The same, but with no cached check: something has happened that the caches may not show yet. */
  addLive: (key: string) => void;
}

export interface QueueOptions {
  /** A label of the queue's metrics. */
  name: string;
  /** Runs first, and ends the reconcile if the caches show nothing to do. */
  checkCache?: CachedCheck;
  reconcile: Reconciler;
  /** Every key. They are added at the start, and whenever the set of live replicas changes. */
  keys: () => Iterable<string>;
  /** Reconciles at once in each lane. Default 16. */
  concurrency?: number;
  /** Keys in one lane never wait for those in another, so that a dead cluster slows only its own. */
  lane?: (key: string) => string;
  /** For every log line of a key's reconciles, beside `key` and `reconcileId`: `release`, if the key is about one. */
  logFields?: (key: string) => object;
  /** Whether a key of another replica is dropped when its turn comes. Default true. */
  sharded?: boolean;
}
