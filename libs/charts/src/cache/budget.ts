import { setImmediate } from 'node:timers/promises';
import { onAbort, Slots, withDeadline, type Clock } from '@belay/k8s';
import { transient, type ChartError } from '../error';
import { formatSize, limits } from '../limits';

/** What a fetch is doing, for the status of those that wait for it. */
export interface FetchProgress {
  readonly what: string;
  /** It waits for other downloads to end. */
  readonly isQueued: boolean;
}

/**
 * Bounds the downloads of one process. Each starts in the smallest class of size, and moves up as it grows. It waits
 * only for a class above its own, so no two wait for each other, and a small chart never waits for a large one's place.
 */
export class Budget {
  readonly classes = limits.downloads.map(({ bytes, count }) => ({ bytes, slots: new Slots(count) }));
  readonly unpacking = new Slots(limits.unpacking);
  readonly #parsing = new Slots(1);
  readonly #hosts = new Map<string, Slots>();

  constructor(readonly clock: Clock) {}

  /** Gives `work` a turn of the event loop to itself. Dozens of parses in a row could cost the replica its Lease. */
  inTurn<T>(namespace: string, signal: AbortSignal, work: () => T): Promise<T> {
    return this.#parsing.use(namespace, signal, 1, () => setImmediate().then(work));
  }

  /** Takes a place in the smallest class. A dead host gets only a part of its namespace's share. */
  async admit(namespace: string, host: string, signal: AbortSignal): Promise<() => void> {
    const key = `${namespace} ${host}`;
    // One namespace gets half of any Slots.
    const slots = this.#hosts.get(key) ?? new Slots(2 * limits.downloadsPerHost);
    this.#hosts.set(key, slots);
    const held: (() => void)[] = [];
    const free = (): void => {
      for (const each of held) each();
      if (slots.inUse + slots.waiting === 0 && this.#hosts.get(key) === slots) this.#hosts.delete(key);
    };
    try {
      for (const each of [slots, this.classes[0]?.slots]) if (each) held.push(await each.acquire(namespace, signal));
      return free;
    } catch (error) {
      free();
      throw error;
    }
  }
}

type Acquire = (namespace: string, signal: AbortSignal) => Promise<() => void>;

/** One fetch's place in the budget. Several namespaces may wait for it, and the first to have its turn pays. */
export class Download implements FetchProgress {
  /** The namespace that paid last. What was fetched counts towards its share of the caches. */
  namespace = '';
  isQueued = false;
  readonly #namespaces = new Set<string>();
  #onJoin: ((namespace: string) => void) | undefined;
  #bytes = 0;
  #free = (): void => {};

  constructor(
    private readonly budget: Budget,
    readonly what: string,
    readonly signal: AbortSignal,
  ) {}

  join(namespace: string): void {
    if (this.#namespaces.has(namespace)) return;
    this.#namespaces.add(namespace);
    this.#onJoin?.(namespace);
  }

  async begin(host: string): Promise<void> {
    this.#free = await this.#firstTurn(this.signal, (namespace, signal) => this.budget.admit(namespace, host, signal));
    this.#bytes = limits.downloads[0].bytes;
  }

  /** Waits until the download may hold that many bytes, or is in the largest class. Returns how many it may hold. */
  async reserve(bytes: number): Promise<number> {
    const { classes, clock } = this.budget;
    const wanted = classes.find((each) => each.bytes >= bytes) ?? classes.at(-1);
    if (!wanted || wanted.bytes <= this.#bytes) return this.#bytes;
    const error = (): ChartError => this.overBudget(`downloads of up to ${formatSize(wanted.bytes)}`);
    const free = await withDeadline({ clock, after: limits.budgetWait, error, signal: this.signal }, (waiting) =>
      this.#firstTurn(waiting, (namespace, signal) => wanted.slots.acquire(namespace, signal)),
    );
    this.#free();
    this.#free = free;
    return (this.#bytes = wanted.bytes);
  }

  async unpack<T>(work: () => Promise<T>): Promise<T> {
    const { unpacking } = this.budget;
    const free = await this.#firstTurn(this.signal, (namespace, signal) => unpacking.acquire(namespace, signal));
    return work().finally(free);
  }

  inTurn<T>(work: () => T): Promise<T> {
    return this.budget.inTurn(this.namespace, this.signal, work);
  }

  sleep(ms: number): Promise<void> {
    return this.budget.clock.sleep(ms, this.signal);
  }

  overBudget(kind = 'downloads'): ChartError {
    return transient(
      `Cannot fetch ${this.what}: this namespace's share of Belay's ${kind} is in use. Look for Releases whose charts are slow to arrive.`,
    );
  }

  end(): void {
    this.#free();
  }

  /** Queues for every namespace that waits, or comes to, so that one's backlog does not hold up what another needs too. */
  async #firstTurn(signal: AbortSignal, acquire: Acquire): Promise<() => void> {
    const waiting = new AbortController();
    const stopListening = onAbort(signal, (reason) => waiting.abort(reason));
    this.isQueued = true;
    try {
      return await new Promise((resolve, reject) => {
        let isServed = false;
        this.#onJoin = (namespace) =>
          void acquire(namespace, waiting.signal).then((free) => {
            if (isServed || signal.aborted) {
              free();
              return reject(signal.reason as Error);
            }
            isServed = true;
            this.namespace = namespace;
            resolve(free);
          }, reject);
        this.#namespaces.forEach(this.#onJoin);
      });
    } finally {
      this.isQueued = false;
      this.#onJoin = undefined;
      stopListening();
      waiting.abort(SERVED);
    }
  }
}

const SERVED = new Error('another namespace had its turn first');
