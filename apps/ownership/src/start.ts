import { LOCAL_CLUSTER } from '@belay/api';
import type { App } from '@belay/controller';
import { atRest, Fleet, formatSeat, lookAgain, parseSeat, recordName, seatOf, startLoop } from '@belay/releases';
import { act } from './act';
import { exportCensus } from './census/metrics';
import { decide, isQuiet } from './decide';
import { reportConflicts } from './flux/conflicts';
import { recordHelmReleases } from './flux/records';
import { observe } from './observe';

export function startOwnership(app: App): void {
  const fleet = new Fleet(app);
  recordHelmReleases(app, fleet);
  reportConflicts(app, fleet.flux);
  exportCensus(app, fleet);

  const keys = (): string[] => {
    const claimed = fleet.releases.all().flatMap((release) => seatOf(fleet.claimOf(release)) ?? []);
    return [...fleet.records.all().map(({ spec }) => spec), ...claimed].map(formatSeat);
  };

  const loop = startLoop(app, {
    name: 'ownership',
    keys,
    logFields: (key) => fleet.logFieldsOfSeat(parseSeat(key)),
    lane: (key) => {
      const { release, scope } = parseSeat(key);
      return scope === undefined && release.cluster === LOCAL_CLUSTER ? LOCAL_CLUSTER : `${scope}/${release.cluster}`;
    },
    glance: (key) => {
      const seat = parseSeat(key);
      const record = fleet.records.cached({ name: recordName(seat) });
      return isQuiet(seat, record, fleet.cachedClaimsOn(seat.release)) ? atRest() : undefined;
    },
    look: async (key, { log }) => {
      const facts = await observe(app, fleet, parseSeat(key));
      const decision = decide(facts);
      if (decision.action === 'rest') return atRest();
      if (decision.action === 'wait') {
        log.debug({ reason: decision.reason }, 'waiting');
        return lookAgain(app.settings.recheck);
      }
      const swapped = await act(app, facts, decision, log);
      // One change often calls for the next, and the watch on records may be behind.
      return swapped && isQuiet(facts.seat, swapped.record, facts.claims) ? atRest() : lookAgain(0);
    },
  });

  fleet.onSeatChange((seat) => loop.wake(formatSeat(seat)));
  fleet.onLockExpired(({ spec }) => loop.nudge(formatSeat(spec)));
  app.events.subscribe(
    [
      'ownership.granted',
      'release.deployed',
      'release.failed',
      'release.repaired',
      'release.uninstalled',
      'release.orphaned',
    ],
    ({ type, object, release }) => {
      if (!release) return;
      const claims = fleet.cachedClaimsOn(release).filter(({ cluster }) => cluster === release.cluster);
      // A lone owner that stays cannot lose its place, however its work ended.
      const isAlone = claims.length === 1 && claims[0]?.owner.uid === object.uid && !claims[0].leaving;
      if (isAlone && type !== 'release.orphaned') return;
      for (const scope of [undefined, object.namespace]) loop.nudge(formatSeat({ release, scope }));
    },
  );
}
