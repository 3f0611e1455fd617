import { isDeepStrictEqual } from 'node:util';
import type { Ownership, Release } from '@belay/api';
import { done, OwnNamespace, type App, type Result, type WorkQueue } from '@belay/controller';
import { formatKey, isTerminating, parseKey, type Key } from '@belay/k8s';
import { dependenciesOf, formatRecordKey, recordNameOf } from '@belay/releases';
import { Caches, Operations } from '@belay/runtime';
import type { Finalizer } from './context';
import { advanceFromCaches, checkDeletion, reconcileDeletion } from './deletion/reconcile';
import { sharedReads } from './deletion/shared-reads';
import { startFluxFinalizers } from './flux/start';
import { checkProtection, reconcileProtection } from './protection/reconcile';
import { startRecords } from './records/start';
import { startRemoval } from './removal/start';

export function startFinalizer(app: App): void {
  const caches = new Caches(app);
  const finalizer: Finalizer = {
    app,
    caches,
    ownNamespace: new OwnNamespace(app),
    operations: new Operations(app, caches.records),
    shared: sharedReads(app),
    actedOn: new WeakSet(),
  };
  startRemoval(finalizer);
  const releases = startReleases(finalizer);
  const records = startRecords(finalizer);
  startFluxFinalizers(app, caches.flux);

  caches.onLockExpired(({ spec }) => {
    releases.addLive(formatKey(spec.owner));
    records.addLive(formatRecordKey(spec));
  });
  enqueueOnEvents(finalizer, releases, records);
}

/** An event can arrive before the watches show its change, so it asks for a live reconcile if anything may be due. */
function enqueueOnEvents({ app, caches }: Finalizer, releases: WorkQueue, records: WorkQueue): void {
  app.events.subscribe(
    ['ownership.granted', 'ownership.released', 'release.deployed', 'release.failed', 'release.repaired'],
    (event) => {
      const { type, reason, object, release } = event;
      // A first grant has stored nothing yet, and a deploy changes nothing for an owner that has its finalizer.
      const owner = caches.releases.cached(object);
      const isDeployResult = type === 'release.deployed' || type === 'release.failed';
      if (reason === 'Granted' && !(owner && isTerminating(owner))) return;
      if (isDeployResult && owner && caches.claimOf(owner).hasFinalizer && !isTerminating(owner)) return;
      if (reason === 'Released' && isSeenLeaving(caches, object)) {
        // If the watch on records was quicker, it has enqueued the Release.
        const isSeen = ({ spec }: Ownership): boolean => spec.owner.uid === object.uid && spec.phase === 'Releasing';
        if (!caches.cachedRecordsOf(object).some(isSeen)) releases.addLive(formatKey(object));
        return;
      }
      // Each event of a hand-over names the one Release whose turn is next.
      const isHandOver = (type === 'ownership.granted' || type === 'ownership.released') && reason !== 'Released';
      for (const key of isHandOver ? [formatKey(object)] : caches.keysFor(event)) releases.addLive(key);
      if (!release || type !== 'ownership.released' || isHandOver) return;
      for (const scope of [undefined, object.namespace]) records.addLive(formatRecordKey({ release, scope }));
    },
  );
}

/** Whether the cache shows that the finalizer holds this owner, in which case `records/` has nothing to do. */
function isSeenLeaving(caches: Caches, owner: Key & { uid: string }): boolean {
  const release = caches.releases.cached(owner);
  const claim = release && caches.claimOf(release);
  return claim?.owner.uid === owner.uid && claim.terminating && claim.hasFinalizer;
}

/** An uninstall writes the status itself, and nothing in that can be a reason to stop it. */
function differsOnlyInStatus({ metadata: before }: Release, { metadata: after }: Release): boolean {
  return isDeepStrictEqual({ ...before, resourceVersion: after.resourceVersion }, after);
}

/**
 * A Release goes to `protection/` until it is deleted, and to `deletion/` from then on. The two controllers share one
 * queue, so that they never work on the same Release at once.
 */
function startReleases(finalizer: Finalizer): WorkQueue {
  const { app, caches, operations } = finalizer;
  const queue = app.queue({
    name: 'releases',
    keys: () => caches.releaseKeys(),
    logFields: (key) => caches.logFieldsOfRelease(key),
    lane: (key) => caches.laneOfRelease(key),
    checkCache: (key) => {
      const release = caches.releases.cached(parseKey(key));
      if (!release) return done;
      return isTerminating(release) ? checkDeletion(finalizer, release) : checkProtection(finalizer, release);
    },
    reconcile: async (key, { log }): Promise<Result> => {
      const context = { ...finalizer, log, enqueue: () => queue.addLive(key) };
      const cached = caches.releases.cached(parseKey(key));
      const result = cached && isTerminating(cached) && (await advanceFromCaches(context, cached));
      if (result) return result;
      const release = await caches.release('live', parseKey(key));
      if (!release) return done;
      return isTerminating(release) ? reconcileDeletion(context, release) : reconcileProtection(context, release);
    },
  });
  caches.onReleaseChange(queue.add);
  caches.releases.onChange((change) => {
    const { type, object } = change;
    if (type !== 'deleted' && !isTerminating(object)) return;
    if (type !== 'updated' || !differsOnlyInStatus(change.previous, object))
      operations.review(recordNameOf(caches.claimOf(object)));
    for (const key of dependenciesOf(object)) queue.add(key);
  });
  finalizer.ownNamespace.onChange(() => {
    if (finalizer.ownNamespace.isDeleted(app.settings.namespace)) caches.releaseKeys().forEach(queue.add);
  });
  return queue;
}
