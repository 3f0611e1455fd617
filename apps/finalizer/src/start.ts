import type { Ownership } from '@belay/api';
import type { App } from '@belay/controller';
import { formatKey, isTerminating } from '@belay/k8s';
import {
  dependenciesOf,
  Fleet,
  formatSeat,
  laneOf,
  openHelm,
  Operations,
  parseSeat,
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
  const fleet = new Fleet(app);
  const finalizer: Finalizer = {
    app,
    fleet,
    helm: await openHelm(app, ['uninstall']),
    operations: new Operations(app, fleet.records),
  };
  const home = watchHome(app);
  evacuateHome(app, fleet, home);
  const releases = followReleases(finalizer, home);
  const records = followRecords(finalizer);
  watchFluxFinalizers(app, fleet.flux);

  fleet.onLockExpired(({ spec }) => {
    releases.nudge(formatKey(spec.owner));
    records.nudge(formatSeat(spec));
  });
  app.events.subscribe(
    ['ownership.granted', 'ownership.released', 'release.deployed', 'release.failed', 'release.repaired'],
    (event) => {
      const { type, reason, object, release } = event;
      // A first grant has stored nothing yet, and a protected owner needs nothing after a helm run.
      const owner = fleet.releases.cached(object);
      const isRoutine = type === 'release.deployed' || type === 'release.failed';
      if (reason === 'Granted' && !(owner && isTerminating(owner))) return;
      if (isRoutine && owner && fleet.claimOf(owner).protected && !isTerminating(owner)) return;
      // Each step of a hand-over names the one Release that has the next.
      const isHandOver = (type === 'ownership.granted' || type === 'ownership.released') && reason !== 'Released';
      for (const key of isHandOver ? [formatKey(object)] : fleet.keysFor(event)) releases.nudge(key);
      if (!release || type !== 'ownership.released' || isHandOver) return;
      for (const scope of [undefined, object.namespace]) records.nudge(formatSeat({ release, scope }));
    },
  );
}

/** Releases that exist: their finalizers, and their deletions. */
function followReleases(finalizer: Finalizer, home: Home): Loop {
  const { app, fleet, operations } = finalizer;
  const loop = startLoop(app, {
    name: 'releases',
    keys: () => fleet.releaseKeys(),
    logFields: (key) => fleet.logFieldsOfRelease(key),
    lane: (key) => fleet.laneOfRelease(key),
    glance: (key) => glanceAtRelease(finalizer, key, home.isGoing()),
    look: (key, { log }) => lookAtRelease({ ...finalizer, log, nudge: () => loop.nudge(key) }, key),
  });
  fleet.onReleaseChange(loop.wake);
  fleet.releases.onChange(({ type, object }) => {
    if (type !== 'deleted' && !isTerminating(object)) return;
    operations.review(recordNameOf(fleet.claimOf(object)));
    for (const key of dependenciesOf(object)) loop.wake(key);
  });
  home.onGoing(() => fleet.releaseKeys().forEach(loop.wake));
  return loop;
}

/** Records whose owner is gone: ending what it left unfinished, and forgetting orphans once nothing is left. */
function followRecords(finalizer: Finalizer): Loop {
  const { app, fleet } = finalizer;
  const loop = startLoop(app, {
    name: 'records',
    keys: () => fleet.records.all().map(({ spec }) => formatSeat(spec)),
    logFields: (key) => fleet.logFieldsOfSeat(parseSeat(key)),
    lane: (key) => laneOf(fleet.records.cached({ name: recordName(parseSeat(key)) })?.spec.access ?? {}),
    glance: (key) => glanceAtRecord(finalizer, parseSeat(key)),
    look: (key, { log }) => lookAtRecord({ ...finalizer, log, nudge: () => loop.nudge(key) }, parseSeat(key)),
  });
  fleet.onSeatChange((seat) => loop.wake(formatSeat(seat)));
  const wake = (records: Ownership[]): void => records.forEach(({ spec }) => loop.wake(formatSeat(spec)));
  fleet.flux.onContestChange((release) => wake(fleet.cachedFluxRecordsOn(release)));
  // An orphan ends when someone deploys its objects from a history in another namespace, and so under another record.
  fleet.records.onChange(({ object }) => {
    const { release, scope } = object.spec;
    const target = targetOf(object);
    wake(fleet.cachedFluxRecordsOn(target));
    loop.wake(formatSeat({ release: { ...release, ...target }, scope }));
  });
  // An edit can move a HelmRelease away from its record.
  fleet.flux.helmReleases.onChange(({ object }) => wake(fleet.cachedRecordsOf(object.metadata)));
  return loop;
}
