import type { App } from '@belay/controller';
import { formatKey } from '@belay/k8s';
import type { FluxCaches } from '@belay/runtime';
import { reconcile } from './reconcile';

/** Warns each of the HelmReleases that share a Helm release. Flux owns their status, so the warning is an event. */
export function startFluxConflicts(app: App, flux: FluxCaches): void {
  const reported = new Map<string, string>();
  const queue = app.queue({
    name: 'helmrelease-conflicts',
    keys: () => flux.keys(),
    logFields: (key) => flux.logFields(key),
    reconcile: (key, { log }) => reconcile(app, flux, reported, key, log),
  });
  flux.helmReleases.onChange(({ object }) => queue.add(formatKey(object.metadata)));
  flux.onClaimChange((storage) => flux.cachedOn(storage).forEach(({ metadata }) => queue.add(formatKey(metadata))));
}
