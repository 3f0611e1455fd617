import { done, requeueAfter, type App, type Result } from '@belay/controller';
import type { Log } from '@belay/k8s';
import { recordName, type RecordKey } from '@belay/releases';
import type { Caches } from '@belay/runtime';
import { writeRecord } from '../write-record';
import { decide, isUpToDate } from './decide';
import { isClaimCurrent, observe } from './observe';
import { transition } from './rules/transition';

/** The time that a cache is given to catch up, in milliseconds. */
const CACHE_LAG = 250;

/** Ends the reconcile if the caches show that the record needs no change. */
export function checkCache(caches: Caches, recordKey: RecordKey): Result | undefined {
  const record = caches.records.cached({ name: recordName(recordKey) });
  return isUpToDate(recordKey, record, caches.cachedClaimsOn(recordKey.release)) ? done : undefined;
}

export async function reconcile(app: App, caches: Caches, recordKey: RecordKey, log: Log): Promise<Result> {
  const facts = await observe(app, caches, recordKey);
  const decision = decide(facts);
  if (decision.action === 'none') return done;
  if (decision.action === 'wait') {
    log.debug({ reason: decision.reason }, 'waiting');
    return requeueAfter(app.settings.recheck);
  }
  if ('claim' in decision && !(await isClaimCurrent(caches, facts, decision.claim))) return requeueAfter(CACHE_LAG);
  const { spec, events } = transition(facts, decision);
  const written = await writeRecord(app.client, facts, spec);
  if (!written) return requeueAfter(0);
  log.info({ action: decision.action, reason: decision.reason, owner: spec?.owner }, 'ownership changed');
  for (const event of events) app.events.publish(event, log);
  // One change often calls for another, and the watch on records may be behind.
  return isUpToDate(recordKey, written.record, facts.claims) ? done : requeueAfter(0);
}
