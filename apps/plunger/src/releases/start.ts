import { formatKey } from '@belay/k8s';
import { Operations } from '@belay/runtime';
import type { Plunger } from '../context';
import type { ReleaseRepairContext } from './observe';
import { checkCache, reconcile } from './reconcile';

/** Repairs the storage of the Helm releases that Releases own. */
export function startReleaseRepairs(plunger: Plunger): void {
  const { app, caches } = plunger;
  const queue = app.queue({
    name: 'releases',
    keys: () => caches.releaseKeys(),
    logFields: (key) => caches.logFieldsOfRelease(key),
    lane: (key) => caches.laneOfRelease(key),
    checkCache: (key) => checkCache(context, key),
    reconcile: (key, call) => reconcile(context, key, call),
  });
  const operations = new Operations(app, caches.records);
  const context: ReleaseRepairContext = { ...plunger, queue, operations, suspects: new Map() };

  caches.onReleaseChange(queue.add);
  caches.onLockExpired(({ spec }) => queue.addLive(formatKey(spec.owner)));
  app.events.subscribe(['release.failed'], (event) => {
    // A failed repair is retried with back-off, so its own event must not enqueue it at once.
    if (event.reason !== 'RepairFailed') for (const key of caches.keysFor(event)) queue.addLive(key);
  });
}
