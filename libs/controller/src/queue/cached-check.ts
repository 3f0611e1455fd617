import type { Clock } from '@belay/k8s';
import {
  done,
  requeueAfter,
  type CachedCheck,
  type ReconcileContext,
  type Reconciler,
  type Result,
} from './reconciler';

/**
 * Puts a cached check before a reconciler that reads live.
 *
 * The caches are believed only when they say that there is nothing to do. So objects at rest cost no request, no
 * stale cache causes a write, and whatever waits is reconciled live in time, however stale the caches are.
 */
export class CheckedReconciler {
  /** When each key must next be reconciled live, on the monotonic clock. */
  readonly #due = new Map<string, number>();

  constructor(
    private readonly check: CachedCheck,
    private readonly live: Reconciler,
    private readonly clock: Clock,
  ) {}

  /** Makes the key's reconciles skip the cached check from this time on, until one has run live. */
  requireLive(key: string, time = 0): void {
    this.#due.set(key, Math.min(time, this.#due.get(key) ?? time));
  }

  readonly reconcile: Reconciler = async (key, context) => {
    const untilDue = (): number => (this.#due.get(key) ?? Infinity) - this.clock.monotonic();
    const cached = untilDue() > 0 ? await this.check(key, context) : undefined;
    const result = cached ?? (await this.#reconcileLive(key, context));
    if (result.next === 'requeue') this.requireLive(key, this.clock.monotonic() + result.after);

    const after = Math.min(result.next === 'done' ? Infinity : result.after, untilDue());
    return after === Infinity ? done : requeueAfter(Math.max(0, Math.ceil(after)));
  };

  async #reconcileLive(key: string, context: ReconcileContext): Promise<Result> {
    this.#due.delete(key);
    try {
      return await this.live(key, context);
    } catch (error) {
      this.requireLive(key);
      throw error;
    }
  }
}
