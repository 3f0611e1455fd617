import { setImmediate as nextTurn } from 'node:timers/promises';
import { onAbort } from './abort';

export interface Clock {
  /** Wall time in milliseconds. It can jump: use it for timestamps only. */
  now(): number;
  /** Milliseconds since an arbitrary start. It never goes back. */
  monotonic(): number;
  /** Rejects with the signal's reason on abort. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

// Node fires a longer timer at once.
const LONGEST_TIMER = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  async sleep(ms, signal) {
    let left = ms;
    do {
      const step = Math.max(0, Math.min(left, LONGEST_TIMER));
      await waitFor(signal, (wake) => {
        const timer = setTimeout(wake, step);
        return () => clearTimeout(timer);
      });
      left -= step;
    } while (left > 0);
  },
};

interface Sleeper {
  due: number;
  wake: () => void;
}

/** A clock for tests, which moves only when told to. */
export class ManualClock implements Clock {
  readonly #start: number;
  readonly #sleepers = new Set<Sleeper>();
  #elapsed = 0;

  constructor(start: number = Date.UTC(2030, 0, 1)) {
    this.#start = start;
  }

  now(): number {
    return this.#start + this.#elapsed;
  }

  monotonic(): number {
    return this.#elapsed;
  }

  /** How long each sleeper still has to wait, soonest first. */
  get pending(): number[] {
    return [...this.#sleepers].map(({ due }) => due - this.#elapsed).sort((a, b) => a - b);
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    if (ms <= 0) return systemClock.sleep(0, signal);
    return waitFor(signal, (wake) => {
      const sleeper = { due: this.#elapsed + ms, wake };
      this.#sleepers.add(sleeper);
      return () => this.#sleepers.delete(sleeper);
    });
  }

  /** Wakes the sleepers in order, and lets each run (and sleep again) before time moves on. */
  async advance(ms: number): Promise<void> {
    const end = this.#elapsed + ms;
    for (;;) {
      await nextTurn();
      const [next] = [...this.#sleepers].sort((a, b) => a.due - b.due);
      if (!next || next.due > end) break;
      this.#elapsed = Math.max(this.#elapsed, next.due);
      this.#sleepers.delete(next);
      next.wake();
    }
    this.#elapsed = Math.max(this.#elapsed, end);
  }
}

/** `start` sets a timer and returns the way to cancel it. */
function waitFor(signal: AbortSignal | undefined, start: (wake: () => void) => () => void): Promise<void> {
  return new Promise((resolve, reject) => {
    const cancel = start(() => {
      stopListening();
      resolve();
    });
    const stopListening = onAbort(signal, (reason) => {
      cancel();
      reject(reason);
    });
  });
}
