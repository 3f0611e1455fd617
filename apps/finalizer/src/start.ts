import type { Ownership } from '@belay/api';
import type { App } from '@belay/controller';
import { formatKey, isTerminating } from '@belay/k8s';
import {
  dependenciesOf,
  Caches,
  formatRecordKey,
  laneOf,
  openHelm,
  Operations,
  parseRecordKey,
  recordName,
  recordNameOf,
  startLoop,
  targetOf,
  type Loop,
} from '@belay/releases';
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
    releases.nudge(formatKey(spec.owner));
    records.nudge(formatRecordKey(spec));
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
      for (const key of isHandOver ? [formatKey(object)] : caches.keysFor(event)) releases.nudge(key);
      if (!release || type !== 'ownership.released' || isHandOver) return;
      for (const scope of [undefined, object.namespace]) records.nudge(formatRecordKey({ release, scope }));
    },
  );
}

/** Releases that exist: their finalizers, and their deletions. */
function followReleases(finalizer: Finalizer, home: Home): Loop {
  const { app, caches, operations } = finalizer;
  const loop = startLoop(app, {
    name: 'releases',
    keys: () => caches.releaseKeys(),
    logFields: (key) => caches.logFieldsOfRelease(key),
    lane: (key) => caches.laneOfRelease(key),
    glance: (key) => glanceAtRelease(finalizer, key, home.isGoing()),
    look: (key, { log }) => lookAtRelease({ ...finalizer, log, nudge: () => loop.nudge(key) }, key),
  });
  caches.onReleaseChange(loop.wake);
  caches.releases.onChange(({ type, object }) => {
    if (type !== 'deleted' && !isTerminating(object)) return;
    operations.review(recordNameOf(caches.claimOf(object)));
    for (const key of dependenciesOf(object)) loop.wake(key);
  });
  home.onGoing(() => caches.releaseKeys().forEach(loop.wake));
  return loop;
}

/** Records whose owner is gone: ending what it left unfinished, and forgetting orphans once nothing is left. */
function followRecords(finalizer: Finalizer): Loop {
  const { app, caches } = finalizer;
  const loop = startLoop(app, {
    name: 'records',
    keys: () => caches.records.all().map(({ spec }) => formatRecordKey(spec)),
    logFields: (key) => caches.logFieldsOfRecord(parseRecordKey(key)),
    lane: (key) => laneOf(caches.records.cached({ name: recordName(parseRecordKey(key)) })?.spec.access ?? {}),
    glance: (key) => glanceAtRecord(finalizer, parseRecordKey(key)),
    look: (key, { log }) => lookAtRecord({ ...finalizer, log, nudge: () => loop.nudge(key) }, parseRecordKey(key)),
  });
  caches.onRecordChange((recordKey) => loop.wake(formatRecordKey(recordKey)));
  const wake = (records: Ownership[]): void => records.forEach(({ spec }) => loop.wake(formatRecordKey(spec)));
  caches.flux.onContestChange((release) => wake(caches.cachedFluxRecordsOn(release)));
  // An orphan ends when someone deploys its objects from a history in another namespace, and so under another record.
  caches.records.onChange(({ object }) => {
    const { release, scope } = object.spec;
    const target = targetOf(object);
    wake(caches.cachedFluxRecordsOn(target));
    loop.wake(formatRecordKey({ release: { ...release, ...target }, scope }));
  });
  // An edit can move a HelmRelease away from its record.
  caches.flux.helmReleases.onChange(({ object }) => wake(caches.cachedRecordsOf(object.metadata)));
  return loop;
}
