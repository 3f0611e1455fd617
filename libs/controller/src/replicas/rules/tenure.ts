import { setMaxListeners } from 'node:events';
import type { Clock } from '@belay/k8s';

/** The last quarter of a lease is the time in which requests that are under way can arrive. */
const SHARE_OF_LEASE = 0.75;

export interface Instant {
  monotonic: number;
  wall: number;
}

/**
 * The period in which no other replica can consider this one dead. The others count a whole lease duration from when
 * they saw a renewal. A tenure lasts three quarters of that, counted from when the renewal was sent.
 */
export class Tenure {
  readonly #length: number;
  #current = new AbortController();
  #timer = new AbortController();
  #sentAt: Instant = { monotonic: -Infinity, wall: -Infinity };

  constructor(
    private readonly clock: Clock,
    lease: number,
    private readonly onLapse: (reason: string) => void,
  ) {
    this.#length = lease * SHARE_OF_LEASE;
    this.#current.abort(new Error('This replica does not hold its Lease yet'));
  }

  /**
   * Checks the clock on each call, because in a process that was frozen other work can run before the overdue timer.
   */
  signal(): AbortSignal {
    if (this.#timeLeft() <= 0) this.lapse('it could not be renewed in time');
    return this.#current.signal;
  }

  /**
   * Records a successful renewal. If the tenure ran out before the response came, its signal stays aborted and a new
   * tenure begins.
   */
  extend(sentAt: Instant): void {
    const hadLapsed = this.signal().aborted;
    this.#sentAt = sentAt;
    if (this.#timeLeft() <= 0) return;
    if (hadLapsed) {
      this.#current = new AbortController();
      setMaxListeners(0, this.#current.signal);
    }
    this.#timer.abort();
    const { signal } = (this.#timer = new AbortController());
    this.clock.sleep(this.#timeLeft(), signal).then(
      () => {
        if (!signal.aborted) this.lapse('it could not be renewed in time');
      },
      () => undefined,
    );
  }

  lapse(reason: string): void {
    if (this.#current.signal.aborted) return;
    this.end(reason);
    this.onLapse(reason);
  }

  /** Ends the tenure on purpose, without calling `onLapse`. */
  end(reason: string): void {
    this.#timer.abort();
    this.#current.abort(new Error(`This replica lost its Lease: ${reason}`));
  }

  // Both clocks count, because the monotonic one stops while a machine is suspended and the wall clock can be set back.
  #timeLeft(): number {
    const { monotonic, wall } = this.#sentAt;
    return this.#length - Math.max(this.clock.monotonic() - monotonic, this.clock.now() - wall);
  }
}
