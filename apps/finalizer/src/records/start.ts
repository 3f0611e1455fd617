import type { Ownership } from '@belay/api';
import type { Result, WorkQueue } from '@belay/controller';
import { formatRecordKey, parseRecordKey, recordName, targetOf } from '@belay/releases';
import { laneOf } from '@belay/runtime';
import type { Finalizer } from '../context';
import { checkRecord, reconcileRecord } from './reconcile';

/** Starts the controller of the Ownership records whose owner is gone. */
export function startRecords(finalizer: Finalizer): WorkQueue {
  const { app, caches } = finalizer;
  const queue = app.queue({
    name: 'records',
    keys: () => caches.records.all().map(({ spec }) => formatRecordKey(spec)),
    logFields: (key) => caches.logFieldsOfRecord(parseRecordKey(key)),
    lane: (key) => laneOf(caches.records.cached({ name: recordName(parseRecordKey(key)) })?.spec.access ?? {}),
    checkCache: (key) => checkRecord(finalizer, parseRecordKey(key)),
    reconcile: (key, { log }): Promise<Result> =>
      reconcileRecord({ ...finalizer, log, enqueue: () => queue.addLive(key) }, parseRecordKey(key)),
  });
  caches.onRecordChange((key) => queue.add(formatRecordKey(key)));
  const enqueue = (records: Ownership[]): void => records.forEach(({ spec }) => queue.add(formatRecordKey(spec)));
  caches.flux.onClaimChange((release) => enqueue(caches.cachedFluxRecordsOn(release)));
  // An orphan ends when someone deploys its objects from a history in another namespace, and so under another record.
  caches.records.onChange(({ object }) => {
    const { release, scope } = object.spec;
    const target = targetOf(object);
    enqueue(caches.cachedFluxRecordsOn(target));
    queue.add(formatRecordKey({ release: { ...release, ...target }, scope }));
  });
  // An edit can move a HelmRelease away from its record.
  caches.flux.helmReleases.onChange(({ object }) => enqueue(caches.cachedRecordsOf(object.metadata)));
  return queue;
}
