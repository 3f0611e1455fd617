import { done, type App, type ReconcileContext, type Result } from '@belay/controller';
import { ownerRefOf } from '@belay/flux';
import { formatKey, isTerminating, parseKey } from '@belay/k8s';
import { describeSharing, releaseIdOf, SHARING_HARMS } from '@belay/releases';
import type { FluxCaches } from '@belay/runtime';

/** Tells each of the HelmReleases that share a Helm release. Their status is Flux's, so it takes an event. */
export function reportConflicts(app: App, flux: FluxCaches): void {
  /** What each was last told, so that Flux's own writes do not repeat it. */
  const told = new Map<string, string>();

  async function reconcile(key: string, { log }: ReconcileContext): Promise<Result> {
    const release = await flux.get('cached', parseKey(key));
    const counts = release && !isTerminating(release) && (await flux.modeOf('cached', release)) !== 'off';
    const sharers = counts ? await flux.sharersOf(release) : [];
    const claim = release && flux.claimOf(release);
    if (!release || !claim || sharers.length === 0) {
      told.delete(key);
      return done;
    }
    const who = [release, ...sharers].map(({ metadata }) => metadata.uid).join();
    if (told.get(key) === who) return done;
    told.set(key, who);
    const message = `${describeSharing(release, sharers, app.settings)} ${SHARING_HARMS}`;
    log.warn({ reason: 'OwnershipConflict' }, message);
    const about = { object: ownerRefOf(release), release: releaseIdOf(claim) };
    app.events.publish({ type: 'ownership.conflicted', ...about, reason: 'OwnershipConflict', message }, log);
    return done;
  }

  const queue = app.queue({
    name: 'helmrelease-conflicts',
    keys: () => flux.keys(),
    logFields: (key) => flux.logFields(key),
    reconcile,
  });
  flux.helmReleases.onChange(({ object }) => queue.add(formatKey(object.metadata)));
  flux.onContestChange((storage) => flux.cachedOn(storage).forEach(({ metadata }) => queue.add(formatKey(metadata))));
}
