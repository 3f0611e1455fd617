import { onAbort } from '@belay/k8s';

/** A semaphore whose waiters take turns by namespace, so that one tenant's backlog holds no other's up. */
export class Slots {
  /** The waiters of each namespace, in order of arrival. The first namespace has the next turn. */
  readonly #queues = new Map<string, Set<() => void>>();
  #running = 0;
  #waiting = 0;

  constructor(private readonly size: number) {}

  get waiting(): number {
    return this.#waiting;
  }

  get running(): number {
    return this.#running;
  }

  /** Returns the function that frees the slot, which can be called again. Rejects if the signal aborts first. */
  async acquire(namespace: string, signal: AbortSignal): Promise<() => void> {
    signal.throwIfAborted();
    if (this.#running < this.size) this.#running++;
    else await this.#turn(namespace, signal);
    let isFreed = false;
    return () => {
      if (!isFreed) this.#passOn();
      isFreed = true;
    };
  }

  /** The slot goes directly to a waiter, so that a newcomer cannot take it first. */
  #passOn(): void {
    const [[namespace, queue] = []] = this.#queues;
    if (namespace === undefined || !queue) return void this.#running--;
    this.#queues.delete(namespace);
    this.#queues.set(namespace, queue);
    const [next] = queue;
    next?.();
  }

  #turn(namespace: string, signal: AbortSignal): Promise<void> {
    const queue = this.#queues.get(namespace) ?? new Set();
    this.#queues.set(namespace, queue);
    this.#waiting++;
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.#waiting--;
        queue.delete(enter);
        if (queue.size === 0) this.#queues.delete(namespace);
      };
      const enter = (): void => {
        leave();
        stopListening();
        resolve();
      };
      queue.add(enter);
      const stopListening = onAbort(signal, (reason) => {
        leave();
        reject(reason);
      });
    });
  }
}
