import { setMaxListeners } from 'node:events';
import { onAbort, type Clock, type Log } from '@belay/k8s';

/** The time that work gets to stop once its deadline has aborted. */
const WIND_DOWN = 20_000;

/** The stages of a shutdown, in their order. Time or one more signal moves it on to the next. */
export class Shutdown {
  readonly #stopping = stage();
  readonly #deadline = stage();
  readonly #abandoned = stage();
  readonly #finished = stage();

  /** Aborts when no new work may begin. */
  readonly stopping = this.#stopping.signal;
  /** Aborts when running work must stop. */
  readonly deadline = this.#deadline.signal;
  /** Aborts when the process no longer waits for running work to stop. */
  readonly abandoned = this.#abandoned.signal;
  /** Aborts when nothing needs the caches any more. */
  readonly finished = this.#finished.signal;

  constructor(
    private readonly grace: number,
    private readonly clock: Clock,
    private readonly log: Log,
  ) {}

  advance(cause: string): void {
    const reason = new Error('This replica is shutting down');
    if (!this.stopping.aborted) {
      this.log.info({ cause, graceMs: this.grace }, 'shutting down; work that has begun may finish');
      this.#advanceAfter(this.grace, this.deadline, 'BELAY_SHUTDOWN_GRACE has passed');
      this.#stopping.abort(reason);
    } else if (!this.deadline.aborted) {
      this.log.warn({ cause }, 'stopping the work that still runs');
      this.#advanceAfter(WIND_DOWN, this.abandoned, 'it did not stop in time');
      this.#deadline.abort(reason);
    } else if (!this.abandoned.aborted) {
      this.log.error({ cause }, 'abandoning the work that still runs');
      this.#abandoned.abort(reason);
    }
  }

  finish(): void {
    this.#finished.abort();
  }

  #advanceAfter(delay: number, next: AbortSignal, cause: string): void {
    const cancel = this.clock.timer(delay, () => next.aborted || this.advance(cause));
    onAbort(this.finished, cancel);
  }
}

export function whenAborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => onAbort(signal, () => resolve()));
}

function stage(): AbortController {
  const controller = new AbortController();
  // Every request in flight adds a listener, which Node would report as a leak.
  setMaxListeners(0, controller.signal);
  return controller;
}
