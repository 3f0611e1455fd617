import { onAbort } from '@belay/k8s';

/** A first-come, first-served semaphore. An abort removes a waiter from its queue. */
export class Slots {
  readonly #queue = new Set<() => void>();
  #running = 0;

  constructor(private readonly size: number) {}

  get waiting(): number {
    return this.#queue.size;
  }

  get running(): number {
    return this.#running;
  }

  /** Rejects with the signal's reason, and never starts `work`, if it aborts before a slot is free. */
  async use<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    if (this.#running < this.size) this.#running++;
    else await this.#turn(signal);
    try {
      signal.throwIfAborted();
      return await work();
    } finally {
      // The slot goes directly to the first waiter, so that a newcomer cannot take it first.
      const [next] = this.#queue;
      if (next) next();
      else this.#running--;
    }
  }

  #turn(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const enter = (): void => {
        this.#queue.delete(enter);
        stopListening();
        resolve();
      };
      this.#queue.add(enter);
      const stopListening = onAbort(signal, (reason) => {
        this.#queue.delete(enter);
        reject(reason);
      });
    });
  }
}
