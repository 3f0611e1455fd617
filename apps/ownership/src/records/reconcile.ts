import { done, requeueAfter, type App, type Result } from '@belay/controller';
import type { Log } from '@belay/k8s';
import { recordName, type RecordKey } from '@belay/releases';
import type { Caches } from '@belay/runtime';
import { writeRecord, type WrittenRecord } from '../write-record';
import { decide, isUpToDate, type Facts, type RecordChange } from './decide';
import { findLoneDeletion, isClaimCurrent, observe, observeLoneDeletion } from './observe';
import { transition } from './rules/transition';

/** The time that a cache is given to catch up, in milliseconds. */
const CACHE_LAG = 250;
/** The longest pause between two reads of a deletion that waits for its turn, in multiples of BELAY_RECHECK. */
const MAX_RECHECKS = 10;

/** Ends the reconcile if the caches show that the record needs no change. */
export async function checkCache(app: App, caches: Caches, recordKey: RecordKey): Promise<Result | undefined> {
  const record = caches.records.cached({ name: recordName(recordKey) });
  if (isUpToDate(recordKey, record, caches.cachedClaimsOn(recordKey.release))) return done;
  // An uninstall writes the record and Helm's storage many times, and none of that is for this app to act on.
  const facts = await observeLoneDeletion(app, caches, recordKey);
  return facts && decide(facts).action === 'wait' ? requeueAfter(app.settings.recheck) : undefined;
}

export async function reconcile(app: App, caches: Caches, recordKey: RecordKey, log: Log): Promise<Result> {
  // A stale cache cannot make this step wrong: a deletion cannot be undone, the write is conditional on the record, and
  // a successor can still take over afterwards.
  const cached = await observeLoneDeletion(app, caches, recordKey);
  const early = cached && decide(cached);
  if (cached && !cached.record?.spec.lock && early?.action === 'release' && (await write(app, cached, early, log)))
    return requeueAfter(app.settings.recheck);

  const facts = await observe(app, caches, recordKey);
  const decision = decide(facts);
  if (decision.action === 'none') return done;
  if (decision.action === 'wait') {
    log.debug({ reason: decision.reason }, 'waiting');
    return requeueAfter(nextRecheck(app, facts));
  }
  if ('claim' in decision && !(await isClaimCurrent(caches, facts, decision.claim))) return requeueAfter(CACHE_LAG);
  const written = await write(app, facts, decision, log);
  if (!written) return requeueAfter(0);
  if (decision.action === 'release' && written.record && findLoneDeletion(facts.claims, written.record.spec.owner))
    return requeueAfter(app.settings.recheck);
  // One change often calls for another, and the watch on records may be behind.
  return isUpToDate(recordKey, written.record, facts.claims) ? done : requeueAfter(0);
}

/** In a mass deletion, thousands of uninstalls wait for their turn. Reading each at every recheck would slow them all. */
function nextRecheck({ settings: { recheck } }: App, { record, claims, now }: Facts): number {
  if (!record?.spec.releasedAt || !findLoneDeletion(claims, record.spec.owner)) return recheck;
  const hasBegun = record.spec.lock !== undefined || record.spec.lastRun?.operation === 'uninstall';
  const waited = now - Date.parse(record.spec.releasedAt);
  return hasBegun ? recheck : Math.min(Math.max(recheck, waited), MAX_RECHECKS * recheck);
}

/** Returns undefined if the record has changed since it was read. */
async function write(app: App, facts: Facts, change: RecordChange, log: Log): Promise<WrittenRecord | undefined> {
  const { spec, events } = transition(facts, change);
  const written = await writeRecord(app.client, facts, spec);
  if (!written) return undefined;
  log.info({ action: change.action, reason: change.reason, owner: spec?.owner }, 'ownership changed');
  for (const event of events) app.events.publish(event, log);
  return written;
}
