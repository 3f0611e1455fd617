import { done, requeueAfter, type App, type Result } from '@belay/controller';
import type { Log } from '@belay/k8s';
import { recordName, type RecordKey } from '@belay/releases';
import type { Caches } from '@belay/runtime';
import { writeRecord } from '../write-record';
import { decide, isUpToDate } from './decide';
import { findLoneDeletion, isClaimCurrent, observe, observeLoneDeletion } from './observe';
import { transition } from './rules/transition';

/** The time that a cache is given to catch up, in milliseconds. */
const CACHE_LAG = 250;

/** Ends the reconcile if the caches show that the record needs no change. */
export async function checkCache(app: App, caches: Caches, recordKey: RecordKey): Promise<Result | undefined> {
  const record = caches.records.cached({ name: recordName(recordKey) });
  if (isUpToDate(recordKey, record, caches.cachedClaimsOn(recordKey.release))) return done;
  // An uninstall writes the record and Helm's storage many times, and none of that is for this app to act on.
  const facts = await observeLoneDeletion(app, caches, recordKey);
  return facts && decide(facts).action === 'wait' ? requeueAfter(app.settings.recheck) : undefined;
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
  if (decision.action === 'release' && spec && findLoneDeletion(facts.claims, spec.owner))
    return requeueAfter(app.settings.recheck);
  // One change often calls for another, and the watch on records may be behind.
  return isUpToDate(recordKey, written.record, facts.claims) ? done : requeueAfter(0);
}
