import { LOCAL_CLUSTER } from '@belay/api';
import type { App } from '@belay/controller';
import { formatKey, parseKey } from '@belay/k8s';
import { laneOf, type Caches } from '@belay/runtime';
import { validClaimOf } from './observe';
import { checkCache, reconcile } from './reconcile';

/** Keeps an Ownership record for each HelmRelease. */
export function startFluxRecords(app: App, caches: Caches): void {
  const { flux } = caches;
  const queue = app.queue({
    name: 'helmreleases',
    keys: () => flux.keys(),
    logFields: (key) => flux.logFields(key),
    lane: (key) => {
      const release = flux.helmReleases.cached(parseKey(key));
      const claim = release && validClaimOf(caches, release);
      return claim ? laneOf(claim.access) : LOCAL_CLUSTER;
    },
    checkCache: (key) => checkCache(app, caches, key),
    reconcile: (key, { log }) => reconcile(app, caches, key, log),
  });
  flux.onChange(queue.add);
  flux.onClaimChange((storage) => flux.cachedOn(storage).forEach(({ metadata }) => queue.add(formatKey(metadata))));
}
