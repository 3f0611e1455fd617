import type { Clock } from '@belay/k8s';
import { LRUCache } from 'lru-cache';
import { transient } from '../error';
import { limits } from '../limits';

/** Long enough that a fleet on a dead host makes one request, short enough that no retry waits for it. */
const FAILURE_MEMORY = 1000;

/** Runs one fetch per key at a time, under a deadline, for however many callers want it. */
export class SharedFetches {
  readonly #clock: Clock;
  readonly #running = new Map<string, { result: Promise<unknown>; controller: AbortController }>();
  readonly #failures = new LRUCache<string, { error: unknown; at: number }>({ max: 10_000 });
  #closed = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** `what` names the thing fetched in messages. One key must always stand for one type of result. */
  async run<T>(key: string, what: string, fetch: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (this.#closed) throw stopping();
    const running = this.#running.get(key);
    if (running) return running.result as Promise<T>;
    this.throwIfJustFailed(key);

    const controller = new AbortController();
    this.#clock.sleep(limits.fetchTime, controller.signal).then(
      () => controller.abort(transient(`Cannot fetch ${what}: it took more than ${limits.fetchTime / 60_000}m.`)),
      () => undefined,
    );
    const result = fetch(controller.signal);
    this.#running.set(key, { result, controller });
    try {
      return await result;
    } catch (error) {
      this.noteFailure(key, error);
      throw error;
    } finally {
      this.#running.delete(key);
      controller.abort();
    }
  }

  noteFailure(key: string, error: unknown): void {
    this.#failures.set(key, { error, at: this.#clock.monotonic() });
  }

  throwIfJustFailed(key: string): void {
    const failure = this.#failures.get(key);
    if (failure && this.#clock.monotonic() - failure.at < FAILURE_MEMORY) throw failure.error;
  }

  async close(): Promise<void> {
    this.#closed = true;
    const running = [...this.#running.values()];
    for (const { controller } of running) controller.abort(stopping());
    await Promise.allSettled(running.map(({ result }) => result));
  }
}

/** Lets one caller stop waiting for work that goes on for the others. */
export async function unlessAborted<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  if (!signal) return work();
  signal.throwIfAborted();
  let stop = (): void => undefined;
  const aborted = new Promise<never>((_, reject) => (stop = () => reject(signal.reason as Error)));
  signal.addEventListener('abort', stop);
  try {
    return await Promise.race([work(), aborted]);
  } finally {
    signal.removeEventListener('abort', stop);
  }
}

function stopping(): Error {
  return transient('Belay stopped before the chart was fetched.');
}
