import { done, requeueAfter, type Result } from '@belay/controller';
import { FLUX_FINALIZER, hasLostFinalizer, HelmReleases, ownerRefOf } from '@belay/flux';
import { addFinalizer, removeFinalizer, type Log } from '@belay/k8s';
import { LOST_FINALIZER } from '@belay/releases';
import { decideFluxFinalizer } from './decide';
import { observeHelmRelease, type FluxFinalizers } from './observe';

export async function checkFluxFinalizer(controller: FluxFinalizers, key: string): Promise<Result | undefined> {
  const facts = await observeHelmRelease(controller, 'cached', key);
  return !facts || decideFluxFinalizer(facts) === 'none' ? done : undefined;
}

export async function reconcileFluxFinalizer(controller: FluxFinalizers, key: string, log: Log): Promise<Result> {
  const { app, reported } = controller;
  const facts = await observeHelmRelease(controller, 'live', key);
  if (!facts) return done;
  const object = ownerRefOf(facts.release);

  switch (decideFluxFinalizer(facts)) {
    case 'none':
      return done;
    case 'wait':
      return requeueAfter(app.settings.recheck);
    case 'remove':
      log.info({}, "Flux's CRD is being deleted; removing the finalizer that Belay put back");
      await app.client.patch(HelmReleases, facts.release, (live) => removeFinalizer(live, FLUX_FINALIZER));
      return done;
    case 'report':
      log.warn({ restoring: false }, "a HelmRelease has lost Flux's finalizer");
      reported.set(key, object.uid);
      app.events.publish({ type: 'release.failed', object, reason: 'FinalizerMissing', message: LOST_FINALIZER }, log);
      return done;
    case 'restore': {
      log.warn({ restoring: true }, "a HelmRelease has lost Flux's finalizer");
      const { outcome } = await app.client.patch(HelmReleases, facts.release, (live) =>
        hasLostFinalizer(live) ? addFinalizer(live, FLUX_FINALIZER) : undefined,
      );
      if (outcome !== 'written') return done;
      const message = `Belay put ${FLUX_FINALIZER} back. Without it, a deletion would leave the workload running.`;
      app.events.publish({ type: 'metadata.restored', object, reason: 'FinalizerRestored', message }, log);
      return done;
    }
  }
}
