import { setImmediate as nextTurn } from 'node:timers/promises';
import { onAbort } from './abort';

export interface Clock {
  /** Wall time in milliseconds. It can jump: use it for timestamps only. */
  now(): number;
  /** Milliseconds since an arbitrary start. It never goes back. */
  monotonic(): number;
  /** Calls `wake` when the time is up. Returns the way to cancel that. */
  timer(ms: number, wake: () => void): () => void;
  /** Rejects with the signal's reason on abort. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

// Node fires a longer timer at once.
const LONGEST_TIMER = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  timer(ms, wake) {
    let timer: NodeJS.Timeout;
    const wait = (left: number): void => {
      timer =
        left > LONGEST_TIMER
          ? setTimeout(wait, LONGEST_TIMER, left - LONGEST_TIMER)
          : setTimeout(wake, Math.max(0, left));
    };
    wait(ms);
    return () => clearTimeout(timer);
  },
  sleep: (ms, signal) => sleepOn(systemClock, ms, signal),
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

  timer(ms: number, wake: () => void): () => void {
    if (ms <= 0) return systemClock.timer(0, wake);
    const sleeper = { due: this.#elapsed + ms, wake };
    this.#sleepers.add(sleeper);
    return () => void this.#sleepers.delete(sleeper);
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return sleepOn(this, ms, signal);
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

function sleepOn(clock: Clock, ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    const cancel = clock.timer(ms, () => {
      stopListening();
      resolve();
    });
    const stopListening = onAbort(signal, (reason) => {
      cancel();
      reject(reason);
    });
  });
}
