import { setMaxListeners } from 'node:events';
import type { Clock } from '@belay/k8s';

/** The last quarter of a lease is the time that helm gets to stop. */
const SHARE_OF_LEASE = 0.75;

export interface Instant {
  monotonic: number;
  wall: number;
}

/**
 * The time in which nobody can take this replica for dead. An observer counts a whole lease from when it saw a
 * renewal. This counts three quarters of one from when the renewal was sent, which is earlier still.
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

  /** Looks at the clock itself: in a process that was frozen, other work can run before the overdue timer. */
  signal(): AbortSignal {
    if (this.#timeLeft() <= 0) this.lapse('it could not be renewed in time');
    return this.#current.signal;
  }

  /** A tenure that ran out before the answer came stays over, and a new one begins. */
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

  /** As `lapse`, but on purpose. */
  end(reason: string): void {
    this.#timer.abort();
    this.#current.abort(new Error(`This replica lost its Lease: ${reason}`));
  }

  // The monotonic clock stands still while a machine is suspended, and the wall clock can be set back.
  #timeLeft(): number {
    const { monotonic, wall } = this.#sentAt;
    return this.#length - Math.max(this.clock.monotonic() - monotonic, this.clock.now() - wall);
  }
}
