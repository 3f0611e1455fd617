import type { App } from '@belay/controller';
import type { FluxCaches } from '@belay/runtime';
import { checkFluxFinalizer, reconcileFluxFinalizer } from './reconcile';

/** Starts the controller that reports a HelmRelease which has lost Flux's finalizer, or puts that finalizer back. */
export function startFluxFinalizers(app: App, flux: FluxCaches): void {
  const controller = { app, flux, reported: new Map<string, string>() };
  const queue = app.queue({
    name: 'helmreleases',
    keys: () => flux.keys(),
    logFields: (key) => flux.logFields(key),
    checkCache: (key) => checkFluxFinalizer(controller, key),
    reconcile: (key, { log }) => reconcileFluxFinalizer(controller, key, log),
  });
  flux.onChange(queue.add);
}
