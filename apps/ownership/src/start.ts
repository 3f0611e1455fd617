import { LOCAL_CLUSTER } from '@belay/api';
import { done, requeueAfter, type App } from '@belay/controller';
import { formatRecordKey, parseRecordKey, recordKeyOf, recordName } from '@belay/releases';
import { Caches } from '@belay/runtime';
import { act } from './act';
import { exportCensus } from './census/metrics';
import { decide, isQuiet } from './decide';
import { reportConflicts } from './flux/conflicts';
import { recordHelmReleases } from './flux/records';
import { observe } from './observe';

export function startOwnership(app: App): void {
  const caches = new Caches(app);
  recordHelmReleases(app, caches);
  reportConflicts(app, caches.flux);
  exportCensus(app, caches);

  const keys = (): string[] => {
    const claimed = caches.releases.all().flatMap((release) => recordKeyOf(caches.claimOf(release)) ?? []);
    return [...caches.records.all().map(({ spec }) => spec), ...claimed].map(formatRecordKey);
  };

  const queue = app.queue({
    name: 'ownership',
    keys,
    logFields: (key) => caches.logFieldsOfRecord(parseRecordKey(key)),
    lane: (key) => {
      const { release, scope } = parseRecordKey(key);
      return scope === undefined && release.cluster === LOCAL_CLUSTER ? LOCAL_CLUSTER : `${scope}/${release.cluster}`;
    },
    checkCache: (key) => {
      const recordKey = parseRecordKey(key);
      const record = caches.records.cached({ name: recordName(recordKey) });
      return isQuiet(recordKey, record, caches.cachedClaimsOn(recordKey.release)) ? done : undefined;
    },
    reconcile: async (key, { log }) => {
      const facts = await observe(app, caches, parseRecordKey(key));
      const decision = decide(facts);
      if (decision.action === 'rest') return done;
      if (decision.action === 'wait') {
        log.debug({ reason: decision.reason }, 'waiting');
        return requeueAfter(app.settings.recheck);
      }
      const swapped = await act(app, facts, decision, log);
      // One change often calls for the next, and the watch on records may be behind.
      return swapped && isQuiet(facts.recordKey, swapped.record, facts.claims) ? done : requeueAfter(0);
    },
  });

  caches.onRecordChange((recordKey) => queue.add(formatRecordKey(recordKey)));
  caches.onLockExpired(({ spec }) => queue.addLive(formatRecordKey(spec)));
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
      const claims = caches.cachedClaimsOn(release).filter(({ cluster }) => cluster === release.cluster);
      // A lone owner that stays cannot lose its place, however its work ended.
      const isAlone = claims.length === 1 && claims[0]?.owner.uid === object.uid && !claims[0].terminating;
      if (isAlone && type !== 'release.orphaned') return;
      for (const scope of [undefined, object.namespace]) queue.addLive(formatRecordKey({ release, scope }));
    },
  );
}
