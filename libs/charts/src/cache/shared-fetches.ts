import { withDeadline, type Clock } from '@belay/k8s';
import { LRUCache } from 'lru-cache';
import { transient } from '../error';
import { limits } from '../limits';

/** How long a failure is cached: many Releases on a dead host then make one request, and no retry is delayed. */
const FAILURE_MEMORY = 1000;

/** Runs one fetch per key at a time, under a deadline, for however many callers want it. */
export class SharedFetches {
  readonly #running = new Map<string, Promise<unknown>>();
  readonly #failures = new LRUCache<string, { error: unknown; at: number }>({ max: 10_000 });
  readonly #closing = new AbortController();

  constructor(private readonly clock: Clock) {}

  /** `what` names the thing fetched in messages. One key must always stand for one type of result. */
  async run<T>(key: string, what: string, fetch: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const running = this.#running.get(key);
    if (running) return running as Promise<T>;
    this.throwIfJustFailed(key);

    const error = (): Error => transient(`Cannot fetch ${what}: it took more than ${limits.fetchTime / 60_000}m.`);
    const deadline = { clock: this.clock, after: limits.fetchTime, error, signal: this.#closing.signal };
    const result = withDeadline(deadline, fetch);
    this.#running.set(key, result);
    try {
      return await result;
    } catch (error) {
      this.noteFailure(key, error);
      throw error;
    } finally {
      this.#running.delete(key);
    }
  }

  noteFailure(key: string, error: unknown): void {
    this.#failures.set(key, { error, at: this.clock.monotonic() });
  }

  throwIfJustFailed(key: string): void {
    const failure = this.#failures.get(key);
    if (failure && this.clock.monotonic() - failure.at < FAILURE_MEMORY) throw failure.error;
  }

  async close(): Promise<void> {
    this.#closing.abort(transient('Belay stopped before the chart was fetched.'));
    await Promise.allSettled(this.#running.values());
  }
}
