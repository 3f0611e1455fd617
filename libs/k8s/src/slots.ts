import { onAbort } from './abort';

interface Waiter {
  count: number;
  enter(): void;
}

/**
 * A semaphore that namespaces share fairly. Their waiters take turns, so one's backlog holds no other up. A namespace
 * that has slots gets more only if it leaves as many free as it then has: one that never gives its slots back has half
 * at most, a second a quarter, and a newcomer still finds room.
 */
export class Slots {
  /** The waiters of each namespace, in order of arrival. The first namespace has the next turn. */
  readonly #queues = new Map<string, Waiter[]>();
  readonly #held = new Map<string, number>();
  #free: number;
  #waiting = 0;

  constructor(readonly size: number) {
    this.#free = size;
  }

  get waiting(): number {
    return this.#waiting;
  }

  get inUse(): number {
    return this.size - this.#free;
  }

  /**
   * Takes `count` slots, and returns the function that frees them, which can be called again. Rejects if the signal
   * aborts first. Whoever asks while holding slots may wait for itself for ever. Work that `hasBegun` goes before its
   * own namespace's backlog.
   */
  async acquire(namespace: string, signal: AbortSignal, count = 1, { hasBegun = false } = {}): Promise<() => void> {
    signal.throwIfAborted();
    if (count > this.size) throw new RangeError(`${count} slots were asked for, and there are only ${this.size}`);
    await this.#turn(namespace, signal, count, hasBegun);
    let isFreed = false;
    return () => {
      if (isFreed) return;
      isFreed = true;
      this.#take(namespace, -count);
      this.#admit();
    };
  }

  /** Runs `work` while it holds `count` slots. */
  async use<T>(namespace: string, signal: AbortSignal, count: number, work: () => T | Promise<T>): Promise<T> {
    const free = await this.acquire(namespace, signal, count);
    try {
      return await work();
    } finally {
      free();
    }
  }

  #turn(namespace: string, signal: AbortSignal, count: number, hasBegun: boolean): Promise<void> {
    const queue = this.#queues.get(namespace) ?? [];
    this.#queues.set(namespace, queue);
    this.#waiting++;
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.#waiting--;
        queue.splice(queue.indexOf(waiter), 1);
        if (queue.length === 0) this.#queues.delete(namespace);
      };
      const enter = (): void => {
        leave();
        stopListening();
        resolve();
      };
      const waiter = { count, enter };
      if (hasBegun) queue.unshift(waiter);
      else queue.push(waiter);
      const stopListening = onAbort(signal, (reason) => {
        leave();
        reject(reason);
        this.#admit();
      });
      this.#admit();
    });
  }

  #admit(): void {
    // A namespace that has had its turn goes to the end of the map, where this loop meets it again.
    for (const [namespace, queue] of this.#queues) {
      const [next] = queue;
      const held = this.#held.get(namespace) ?? 0;
      if (!next || (held > 0 && held + next.count > this.#free - next.count)) continue;
      // Nobody passes a waiter that is within its share, or small requests would keep a large one out for ever.
      if (next.count > this.#free) return;
      this.#take(namespace, next.count);
      this.#queues.delete(namespace);
      this.#queues.set(namespace, queue);
      next.enter();
    }
  }

  #take(namespace: string, count: number): void {
    const held = (this.#held.get(namespace) ?? 0) + count;
    if (held > 0) this.#held.set(namespace, held);
    else this.#held.delete(namespace);
    this.#free -= count;
  }
}
