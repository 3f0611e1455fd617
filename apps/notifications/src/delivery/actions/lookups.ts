// Node runs two lookups at a time, and cannot cancel one. Two receivers whose DNS never answers, retried for ever,
// would therefore hold up every other name in the process.
import type { LookupAddress, LookupOptions } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { LRUCache } from 'lru-cache';

export type Resolve = (name: string, options: LookupOptions) => Promise<LookupAddress[]>;

/** Tenants choose the names, so only this many are remembered. */
const MAX_UNANSWERED = 1000;

/** Names whose last lookup got no answer are looked up one at a time, and no name twice at once. */
export function fairLookups(resolve: Resolve = (name, options) => lookup(name, { ...options, all: true })): Resolve {
  const running = new Map<string, Promise<LookupAddress[]>>();
  const unanswered = new LRUCache<string, true>({ max: MAX_UNANSWERED });
  let lastInQueue: Promise<unknown> = Promise.resolve();

  const run: Resolve = async (name, options) => {
    try {
      return await resolve(name, options);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOTFOUND') unanswered.set(name, true);
      throw error;
    }
  };
  const enqueue: Resolve = (name, options) => {
    const addresses = lastInQueue.then(() => run(name, options));
    lastInQueue = addresses.catch(() => undefined);
    return addresses;
  };
  return (name, options) => {
    const addresses =
      running.get(name) ?? (unanswered.delete(name) ? enqueue : run)(name, options).finally(() => running.delete(name));
    running.set(name, addresses);
    return addresses;
  };
}
