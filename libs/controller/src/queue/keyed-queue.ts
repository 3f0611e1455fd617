import { randomUUID } from 'node:crypto';
import { backoff, type Clock } from '@belay/k8s';
import type { Logger } from 'pino';
import { describeError } from '../log';
import type { Reconciler } from './reconciler';

const FIRST_RETRY = 50;

/** The values of the `result` label in a queue's metrics. */
export type ResultLabel = 'done' | 'again' | 'error';

export interface KeyedQueueOptions {
  reconcile: Reconciler;
  /** Reconciles at once in each lane. */
  concurrency: number;
  lane?: (key: string) => string;
  /** Asked when a key's turn comes. A key that is refused is forgotten. */
  accepts?: (key: string) => boolean;
  longestRetry: number;
  /** Handed to every reconcile. */
  signal: AbortSignal;
  clock: Clock;
  log: Logger;
  logFields?: (key: string) => object;
  onReconcile?: (result: ResultLabel, seconds: number) => void;
}

interface Lane {
  /** By namespace, since when each key has waited, oldest first. The first namespace has the next turn. */
  waiting: Map<string, Map<string, number>>;
  running: number;
  /** How many of those each namespace has. */
  shares: Map<string, number>;
}

/** A key is in at most one of three places: waiting in its lane, running, or on a timer. */
export class KeyedQueue {
  readonly #lanes = new Map<string, Lane>();
  readonly #waiting = new Set<string>();
  readonly #running = new Map<string, { addedMeanwhile: boolean; finished: Promise<void> }>();
  /** The function that cancels the timer of each key. */
  readonly #timers = new Map<string, () => void>();
  readonly #failures = new Map<string, number>();
  #state: 'collecting' | 'working' | 'stopped' = 'collecting';
  #dispatchIsDue = false;

  constructor(private readonly options: KeyedQueueOptions) {}

  add(key: string): void {
    if (this.#state === 'stopped' || this.#waiting.has(key)) return;
    const run = this.#running.get(key);
    if (run) {
      run.addedMeanwhile = true;
      return;
    }
    this.#timers.get(key)?.();
    this.#timers.delete(key);

    const name = this.options.lane?.(key) ?? '';
    const lane: Lane = this.#lanes.get(name) ?? { waiting: new Map(), running: 0, shares: new Map() };
    this.#lanes.set(name, lane);
    const namespace = key.slice(0, key.indexOf('/') + 1);
    const keys = lane.waiting.get(namespace) ?? new Map<string, number>();
    lane.waiting.set(namespace, keys.set(key, this.options.clock.monotonic()));
    this.#waiting.add(key);
    this.#dispatchSoon();
  }

  /** Begins to reconcile. Before this, keys are only collected. */
  start(): void {
    if (this.#state !== 'collecting') return;
    this.#state = 'working';
    this.#dispatchSoon();
  }

  /** Begins no further reconcile, and resolves when those that run have finished. */
  async stop(): Promise<void> {
    this.#state = 'stopped';
    for (const cancel of this.#timers.values()) cancel();
    this.#timers.clear();
    this.#lanes.clear();
    this.#waiting.clear();
    await Promise.all([...this.#running.values()].map((run) => run.finished));
  }

  measure(): { depth: number; running: number; oldestSeconds: number } {
    const now = this.options.clock.monotonic();
    let oldest = now;
    for (const keys of [...this.#lanes.values()].flatMap(({ waiting }) => [...waiting.values()])) {
      const [since = now] = keys.values();
      oldest = Math.min(oldest, since);
    }
    return { depth: this.#waiting.size, running: this.#running.size, oldestSeconds: (now - oldest) / 1000 };
  }

  // Each dispatch gets its own turn of the event loop. Thousands of reconciles that only read caches would otherwise
  // run as one chain of promises, and hold up the renewal of the Lease.
  #dispatchSoon(): void {
    if (this.#dispatchIsDue) return;
    this.#dispatchIsDue = true;
    setImmediate(() => {
      this.#dispatchIsDue = false;
      if (this.#state === 'working') this.#dispatch();
    });
  }

  #dispatch(): void {
    for (const [name, lane] of this.#lanes) {
      // Namespaces take turns, so that one's backlog holds no other up. This loop meets one again that goes to the end.
      for (const [namespace, keys] of lane.waiting) {
        if (lane.running >= this.options.concurrency) break;
        if (this.#hasItsShare(lane, namespace)) continue;
        const [key = ''] = keys.keys();
        keys.delete(key);
        lane.waiting.delete(namespace);
        if (keys.size > 0) lane.waiting.set(namespace, keys);
        this.#waiting.delete(key);
        if (this.options.accepts?.(key) ?? true) this.#begin(key, lane, namespace);
        else this.#failures.delete(key);
      }
      if (lane.running === 0) this.#lanes.delete(name);
    }
  }

  /** A reconcile may wait long for its namespace's share of a budget, so no namespace gets a lane's last worker too. */
  #hasItsShare({ shares }: Lane, namespace: string): boolean {
    return namespace !== '' && (shares.get(namespace) ?? 0) >= Math.max(2, this.options.concurrency - 1);
  }

  #begin(key: string, lane: Lane, namespace: string): void {
    count(lane, namespace, 1);
    const run = {
      addedMeanwhile: false,
      // The reconcile starts only once the key counts as running, so that a reconciler may add its own key.
      finished: Promise.resolve().then(async () => {
        const delay = await this.#reconcile(key);
        count(lane, namespace, -1);
        this.#running.delete(key);
        if (run.addedMeanwhile) this.add(key);
        else if (delay !== undefined) this.#addAfter(key, delay);
        this.#dispatchSoon();
      }),
    };
    this.#running.set(key, run);
  }

  /** Returns the time until the next reconcile, if one is wanted. */
  async #reconcile(key: string): Promise<number | undefined> {
    const { reconcile, clock, signal, longestRetry, logFields, onReconcile } = this.options;
    const log = this.options.log.child({ key, ...logFields?.(key), reconcileId: randomUUID() });
    const began = clock.monotonic();
    let label: ResultLabel = 'error';
    try {
      const result = await reconcile(key, { log, signal });
      label = result.next === 'done' ? 'done' : 'again';
      this.#failures.delete(key);
      return result.next === 'done' ? undefined : result.after;
    } catch (error) {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      const retryInMs = backoff(failures, { base: FIRST_RETRY, max: longestRetry });
      if (!signal.aborted) log.error({ ...describeError(error), failures, retryInMs }, 'reconcile failed');
      return retryInMs;
    } finally {
      onReconcile?.(label, (clock.monotonic() - began) / 1000);
    }
  }

  #addAfter(key: string, delay: number): void {
    if (this.#state === 'stopped') return;
    this.#timers.set(
      key,
      this.options.clock.timer(delay, () => this.add(key)),
    );
  }
}

function count(lane: Lane, namespace: string, change: 1 | -1): void {
  lane.running += change;
  const share = (lane.shares.get(namespace) ?? 0) + change;
  if (share > 0) lane.shares.set(namespace, share);
  else lane.shares.delete(namespace);
}
