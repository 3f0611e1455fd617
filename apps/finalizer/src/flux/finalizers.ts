import type { App } from '@belay/controller';
import { FLUX_FINALIZER, hasLostFinalizer, HelmReleases, ownerRefOf, type HelmRelease } from '@belay/flux';
import { addFinalizer, parseKey, type Log } from '@belay/k8s';
import { atRest, LOST_FINALIZER, startLoop, type FluxFleet, type Source } from '@belay/releases';

/** Reports a HelmRelease that has lost Flux's finalizer, and in `enforce` puts that back. */
export function watchFluxFinalizers(app: App, flux: FluxFleet): void {
  /** The UIDs of those that were told, until they have it again. */
  const told = new Map<string, string>();

  async function findWork(source: Source, key: string): Promise<{ release: HelmRelease; acts: boolean } | undefined> {
    const release = await flux.get(source, parseKey(key));
    if (!release || !hasLostFinalizer(release)) return void told.delete(key);
    const mode = await flux.modeOf(source, release);
    const isDone = mode === 'off' || (mode === 'observe' && told.get(key) === release.metadata.uid);
    return isDone ? undefined : { release, acts: mode === 'enforce' };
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

  const loop = startLoop(app, {
    name: 'helmreleases',
    keys: () => flux.keys(),
    logFields: (key) => flux.logFields(key),
    glance: async (key) => ((await findWork('cached', key)) ? undefined : atRest()),
    look: async (key, { log }) => {
      const work = await findWork('live', key);
      if (!work) return atRest();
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
      return atRest();
    },
  });
  flux.onChange(loop.wake);
}
