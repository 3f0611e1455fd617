import { done, requeueAfter, type App } from '@belay/controller';
import {
  FLUX_FINALIZER,
  hasLostFinalizer,
  hasRestoredFinalizer,
  HelmReleases,
  ownerRefOf,
  type HelmRelease,
} from '@belay/flux';
import {
  addFinalizer,
  hasFinalizer,
  isTerminating,
  parseKey,
  removeFinalizer,
  type Log,
  type ReadFrom,
} from '@belay/k8s';
import { LOST_FINALIZER } from '@belay/releases';
import type { FluxCaches } from '@belay/runtime';

/**
 * Reports a HelmRelease that has lost Flux's finalizer, and in `enforce` puts that back. `flux uninstall` strips the
 * finalizers and then deletes the CRD, which would wait for ever for those that Belay put back, so they come off again.
 */
export function watchFluxFinalizers(app: App, flux: FluxCaches): void {
  /** The UIDs of those that were told, until they have it again. */
  const told = new Map<string, string>();

  async function findWork(source: ReadFrom, key: string): Promise<{ release: HelmRelease; acts: boolean } | undefined> {
    const release = await flux.get(source, parseKey(key));
    if (!release || !hasLostFinalizer(release)) return void told.delete(key);
    const mode = await flux.modeOf(source, release);
    const isDone = mode === 'off' || (mode === 'observe' && told.get(key) === release.metadata.uid);
    return isDone ? undefined : { release, acts: mode === 'enforce' };
  }

  async function findRestored(source: ReadFrom, key: string): Promise<HelmRelease | undefined> {
    const release = await flux.get(source, parseKey(key));
    const isHeld = release && isTerminating(release) && hasFinalizer(release, FLUX_FINALIZER);
    return isHeld && hasRestoredFinalizer(release) ? release : undefined;
  }

  async function restore(release: HelmRelease, log: Log): Promise<void> {
    const { outcome } = await app.client.patch(HelmReleases, release, (live) =>
      hasLostFinalizer(live) ? addFinalizer(live, FLUX_FINALIZER) : undefined,
    );
    if (outcome !== 'written') return;
    const message = `Belay put ${FLUX_FINALIZER} back. Without it, a deletion would leave the workload running.`;
    app.events.publish(
      {
        type: 'metadata.restored',
        object: ownerRefOf(release),
        reason: 'FinalizerRestored',
        message,
      },
      log,
    );
  }

  const queue = app.queue({
    name: 'helmreleases',
    keys: () => flux.keys(),
    logFields: (key) => flux.logFields(key),
    checkCache: async (key) =>
      ((await findWork('cached', key)) ?? (await findRestored('cached', key))) ? undefined : done,
    reconcile: async (key, { log }) => {
      const restored = await findRestored('live', key);
      if (restored) {
        // The CRD may be deleted after the HelmRelease, and then nothing on the HelmRelease changes.
        if (!(await flux.isBeingRemoved())) return requeueAfter(app.settings.recheck);
        log.info({}, "Flux's CRD is being deleted; removing the finalizer that Belay put back");
        await app.client.patch(HelmReleases, restored, (live) => removeFinalizer(live, FLUX_FINALIZER));
        return done;
      }
      const work = await findWork('live', key);
      if (!work) return done;
      log.warn({ restoring: work.acts }, "a HelmRelease has lost Flux's finalizer");
      if (work.acts) await restore(work.release, log);
      else {
        const object = ownerRefOf(work.release);
        told.set(key, object.uid);
        app.events.publish(
          { type: 'release.failed', object, reason: 'FinalizerMissing', message: LOST_FINALIZER },
          log,
        );
      }
      return done;
    },
  });
  flux.onChange(queue.add);
}
