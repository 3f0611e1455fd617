import type { Logger } from 'pino';

/**
 * Brings one object closer to how it should be. It gets a key, never an event, and is never run twice at once for
 * one key. A throw is retried with back-off.
 */
export type Reconciler = (key: string, context: ReconcileContext) => Promise<Result>;

/** Reads only caches, and writes nothing. It returns undefined if they show work, which the reconciler then does. */
export type CachedCheck = (key: string, context: ReconcileContext) => Promise<Result | undefined> | Result | undefined;

export interface ReconcileContext {
  /** Carries the key, the queue's `logFields` and an id of this reconcile. Hand it to work that outlives it. */
  log: Logger;
  /** Aborts when a shutdown runs out of time. Until then a reconcile that has begun may finish. */
  signal: AbortSignal;
}

export type Result = { next: 'done' } | { next: 'requeue' | 'resync'; after: number };

/** Nothing is left to do until the key is added again. */
export const done: Result = { next: 'done' };

/** Something is awaited: the reconciler runs within `after` milliseconds, whatever the cached check says meanwhile. */
export function requeueAfter(after: number): Result {
  return { next: 'requeue', after };
}

/** Nothing is awaited, but the key is added again in `after` milliseconds. The cached check may end that reconcile. */
export function resyncAfter(after: number): Result {
  return { next: 'resync', after };
}
