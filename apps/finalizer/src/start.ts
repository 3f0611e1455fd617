import type { Ownership } from '@belay/api';
import type { App, WorkQueue } from '@belay/controller';
import { formatKey, isTerminating } from '@belay/k8s';
import { dependenciesOf, formatRecordKey, parseRecordKey, recordName, recordNameOf, targetOf } from '@belay/releases';
import { Caches, laneOf, openHelm, Operations } from '@belay/runtime';
import type { Finalizer } from './context';
import { evacuateHome, watchHome, type Home } from './evacuation';
import { watchFluxFinalizers } from './flux/finalizers';
import { glanceAtRecord, lookAtRecord } from './record-passes';
import { glanceAtRelease, lookAtRelease } from './release-passes';

export async function startFinalizer(app: App): Promise<void> {
  const caches = new Caches(app);
  const finalizer: Finalizer = {
    app,
    caches,
    helm: await openHelm(app, ['uninstall']),
    operations: new Operations(app, caches.records),
  };
  const home = watchHome(app);
  evacuateHome(app, caches, home);
  const releases = followReleases(finalizer, home);
  const records = followRecords(finalizer);
  watchFluxFinalizers(app, caches.flux);

  caches.onLockExpired(({ spec }) => {
    releases.addLive(formatKey(spec.owner));
    records.addLive(formatRecordKey(spec));
  });
  app.events.subscribe(
    ['ownership.granted', 'ownership.released', 'release.deployed', 'release.failed', 'release.repaired'],
    (event) => {
      const { type, reason, object, release } = event;
      // A first grant has stored nothing yet, and a protected owner needs nothing after a helm run.
      const owner = caches.releases.cached(object);
      const isRoutine = type === 'release.deployed' || type === 'release.failed';
      if (reason === 'Granted' && !(owner && isTerminating(owner))) return;
      if (isRoutine && owner && caches.claimOf(owner).hasFinalizer && !isTerminating(owner)) return;
      // Each step of a hand-over names the one Release that has the next.
      const isHandOver = (type === 'ownership.granted' || type === 'ownership.released') && reason !== 'Released';
      for (const key of isHandOver ? [formatKey(object)] : caches.keysFor(event)) releases.addLive(key);
      if (!release || type !== 'ownership.released' || isHandOver) return;
      for (const scope of [undefined, object.namespace]) records.addLive(formatRecordKey({ release, scope }));
    },
  );
}

/** Releases that exist: their finalizers, and their deletions. */
function followReleases(finalizer: Finalizer, home: Home): WorkQueue {
  const { app, caches, operations } = finalizer;
  const queue = app.queue({
    name: 'releases',
    keys: () => caches.releaseKeys(),
    logFields: (key) => caches.logFieldsOfRelease(key),
    lane: (key) => caches.laneOfRelease(key),
    checkCache: (key) => glanceAtRelease(finalizer, key, home.isGoing()),
    reconcile: (key, { log }) => lookAtRelease({ ...finalizer, log, nudge: () => queue.addLive(key) }, key),
  });
  caches.onReleaseChange(queue.add);
  caches.releases.onChange(({ type, object }) => {
    if (type !== 'deleted' && !isTerminating(object)) return;
    operations.review(recordNameOf(caches.claimOf(object)));
    for (const key of dependenciesOf(object)) queue.add(key);
  });
  home.onGoing(() => caches.releaseKeys().forEach(queue.add));
  return queue;
}

/** Records whose owner is gone: ending what it left unfinished, and forgetting orphans once nothing is left. */
function followRecords(finalizer: Finalizer): WorkQueue {
  const { app, caches } = finalizer;
  const queue = app.queue({
    name: 'records',
    keys: () => caches.records.all().map(({ spec }) => formatRecordKey(spec)),
    logFields: (key) => caches.logFieldsOfRecord(parseRecordKey(key)),
    lane: (key) => laneOf(caches.records.cached({ name: recordName(parseRecordKey(key)) })?.spec.access ?? {}),
    checkCache: (key) => glanceAtRecord(finalizer, parseRecordKey(key)),
    reconcile: (key, { log }) =>
      lookAtRecord({ ...finalizer, log, nudge: () => queue.addLive(key) }, parseRecordKey(key)),
  });
  caches.onRecordChange((recordKey) => queue.add(formatRecordKey(recordKey)));
  const wake = (records: Ownership[]): void => records.forEach(({ spec }) => queue.add(formatRecordKey(spec)));
  caches.flux.onContestChange((release) => wake(caches.cachedFluxRecordsOn(release)));
  // An orphan ends when someone deploys its objects from a history in another namespace, and so under another record.
  caches.records.onChange(({ object }) => {
    const { release, scope } = object.spec;
    const target = targetOf(object);
    wake(caches.cachedFluxRecordsOn(target));
    queue.add(formatRecordKey({ release: { ...release, ...target }, scope }));
  });
  // An edit can move a HelmRelease away from its record.
  caches.flux.helmReleases.onChange(({ object }) => wake(caches.cachedRecordsOf(object.metadata)));
  return queue;
}
