import type { Logger } from 'pino';

/**
 * Brings one object closer to how it should be. It gets a key, never an event, and is never run twice at once for
 * one key. A throw is retried with back-off.
 */
export type Reconciler = (key: string, pass: ReconcileContext) => Promise<Outcome>;

export interface ReconcileContext {
  /** Carries the key, the queue's `logFields` and an id of this pass. Hand it to work that outlives the pass. */
  log: Logger;
  /** Aborts when a shutdown runs out of time. Until then a pass that has begun may finish. */
  signal: AbortSignal;
}

export type Outcome = { next: 'done' } | { next: 'again'; after: number };

/** Nothing to do until the key is added again. */
export const done: Outcome = { next: 'done' };

/** Look again in `after` milliseconds, or sooner if the key is added. */
export function again(after: number): Outcome {
  return { next: 'again', after };
}
