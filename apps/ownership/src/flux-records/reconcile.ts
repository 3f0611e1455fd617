import { done, requeueAfter, resyncAfter, type App, type Result } from '@belay/controller';
import { parseKey, type Log } from '@belay/k8s';
import type { Caches } from '@belay/runtime';
import { writeRecord } from '../write-record';
import { decide } from './decide';
import { locateCached, locateLive, needsPermissionCheck, observe, ownRecord, validClaimOf } from './observe';

/** Permissions and remote clusters are not watched, so they are read again after this many `BELAY_RECHECK` periods. */
const RECHECKS_PER_RESYNC = 6;

/** Ends the reconcile if the caches show that the record needs no change. */
export async function checkCache(app: App, caches: Caches, key: string): Promise<Result | undefined> {
  const release = await caches.flux.get('cached', parseKey(key));
  const claim = release && validClaimOf(caches, release);
  if (!release || !claim) return done;
  const own = ownRecord(caches, claim);
  if (!own && (await caches.flux.modeOf('cached', release)) === 'off') return done;
  if (needsPermissionCheck(caches, claim)) return undefined;
  const located = locateCached(release, claim, own);
  const facts = located && (await observe(app, caches, 'cached', release, located));
  return facts && decide(facts).action === 'none' ? done : undefined;
}

export async function reconcile(app: App, caches: Caches, key: string, log: Log): Promise<Result> {
  const release = await caches.flux.get('live', parseKey(key));
  const claim = release && validClaimOf(caches, release);
  if (!release || !claim) return done;
  const resync = resyncAfter(RECHECKS_PER_RESYNC * app.settings.recheck);

  const located = await locateLive(caches, release, claim);
  if (!located) {
    // A claim that is no longer admitted must not go on keeping a Release out through its record.
    const own = needsPermissionCheck(caches, claim) ? ownRecord(caches, claim) : undefined;
    if (own) await writeRecord(app.client, { recordKey: own.spec, record: own }, undefined);
    return resync;
  }
  const facts = await observe(app, caches, 'live', release, located);
  if (!facts) return requeueAfter(0);

  const decision = decide(facts);
  if (decision.action === 'none') return needsPermissionCheck(caches, claim) ? resync : done;
  if (decision.action === 'wait') return requeueAfter(app.settings.recheck);
  const spec = decision.action === 'write' ? decision.spec : undefined;
  if (!(await writeRecord(app.client, facts, spec))) return requeueAfter(0);
  log.info({ action: decision.action, reason: decision.reason }, 'changed the record of a HelmRelease');
  return done;
}
