import { LOCAL_CLUSTER } from '@belay/api';
import type { App } from '@belay/controller';
import { formatRecordKey, parseRecordKey, recordKeyOf } from '@belay/releases';
import type { Caches } from '@belay/runtime';
import { findLoneDeletion } from './observe';
import { checkCache, reconcile } from './reconcile';

/** Keeps an Ownership record for each Helm release that a Release claims. */
export function startRecords(app: App, caches: Caches): void {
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
    checkCache: (key) => checkCache(app, caches, parseRecordKey(key)),
    reconcile: (key, { log }) => reconcile(app, caches, parseRecordKey(key), log),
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
      // An owner that has no rival and is not being deleted keeps the release, however its operation ended.
      const isAlone = claims.length === 1 && claims[0]?.owner.uid === object.uid && !claims[0].terminating;
      if (isAlone && type !== 'release.orphaned') return;
      // The record of an uninstalled release stays until its owner has gone, which the watch on Releases will show.
      if (type === 'release.uninstalled' && findLoneDeletion(claims, object)) return;
      for (const scope of [undefined, object.namespace]) queue.addLive(formatRecordKey({ release, scope }));
    },
  );
}
