import type { Finalizer } from '../context';
import { reconcileRemoval } from './reconcile';

const KEY = 'evacuation';

/** Starts the controller that acts when Belay's own namespace is deleted. It has one key, which every replica runs. */
export function startRemoval(finalizer: Finalizer): void {
  const { app, caches, ownNamespace } = finalizer;
  const queue = app.queue({
    name: KEY,
    keys: () => [KEY],
    reconcile: (_key, { log }) => reconcileRemoval(finalizer, log),
    sharded: false,
  });
  for (const cache of [ownNamespace, caches.releases, caches.records]) {
    cache.onChange(() => ownNamespace.isDeleted(app.settings.namespace) && queue.add(KEY));
  }
}
