import { UNINSTALL_FINALIZER, type Ownership, type Release } from '@belay/api';
import { done, requeueAfter, type Result } from '@belay/controller';
import { hasFinalizer } from '@belay/k8s';
import { isOwner, recordNameOf } from '@belay/releases';
import { liveLock } from '@belay/runtime';
import type { Finalizer, FinalizerContext } from '../context';
import { isBelayNamespaceTerminating } from '../objects';
import { clearIntent, removeUninstallFinalizer } from '../writes';
import { orphan } from './actions/orphan';
import { startUninstall } from './actions/start-uninstall';
import { decideDeletion } from './decide';
import { deletionOf, type Deletion } from './facts';
import { observeDeletion, observeUnderLock, type ObservedDeletion } from './observe';
import { reportPending, reportQueued } from './status';

/** Most steps of a deletion take less than this, so it is the shortest time for which one is waited for. */
const SHORTEST_POLL = 1000;

/** Ends the reconcile if the caches show that the next step is another controller's, which will change the record. */
export async function checkDeletion(finalizer: Finalizer, release: Release): Promise<Result | undefined> {
  const { app, caches } = finalizer;
  if (!hasFinalizer(release, UNINSTALL_FINALIZER)) return done;
  const claim = caches.claimOf(release);
  const record = await caches.record('cached', recordNameOf(claim));
  if (!record || record.spec.intent || (await isBelayNamespaceTerminating(finalizer, 'cached'))) return undefined;
  const isWaiting =
    record.spec.previousOwner?.uid === claim.owner.uid ||
    (isOwner(record, claim) && (record.spec.phase === 'Owned' || (await liveLock(app, record)) !== undefined));
  return isWaiting ? requeueAfter(Math.min(SHORTEST_POLL, app.settings.recheck)) : undefined;
}

/** Reconciles a Release that is terminating. */
export async function reconcileDeletion(context: FinalizerContext, release: Release): Promise<Result> {
  const { app, caches, operations } = context;
  if (!hasFinalizer(release, UNINSTALL_FINALIZER)) return done;
  const claim = caches.claimOf(release);
  const record = await caches.record('live', recordNameOf(claim));
  // If the intent outlived the finalizer, the uninstall would go on after someone had stripped the finalizer to stop it.
  if (record?.spec.intent && isOwner(record, claim)) {
    await clearIntent(app, record);
    return requeueAfter(0);
  }
  // An uninstall that waits for its turn reads everything again when that comes, so nothing is read until then.
  if (
    record &&
    !record.spec.lock &&
    operations.isRunning(record.metadata.name) &&
    claim.deletion.policy === 'Uninstall'
  ) {
    await reportQueued(context, release, record);
    return requeueAfter(app.settings.recheck);
  }
  return advanceDeletion(context, deletionOf(release, claim), record, () => observeUnderLock(context, release));
}

/** Takes the next step of a deletion. `records/` calls this too, for a deletion whose Release has vanished. */
export async function advanceDeletion(
  context: FinalizerContext,
  deletion: Deletion,
  record: Ownership | undefined,
  observeAgain: () => Promise<ObservedDeletion | undefined>,
): Promise<Result> {
  const { recheck } = context.app.settings;
  const { release, since } = deletion;
  const observed = await observeDeletion(context, deletion, record);
  const decision = decideDeletion(observed.facts);

  switch (decision.action) {
    case 'remove finalizer':
      await finish(context, deletion, decision.reason);
      return done;
    case 'orphan':
      if (await orphan(context, observed, decision.reason)) await finish(context, deletion, decision.reason);
      return requeueAfter(0);
    case 'uninstall':
      startUninstall(context, observed.facts, observeAgain);
      return requeueAfter(release ? Math.min(SHORTEST_POLL, recheck) : recheck);
    case 'wait':
    case 'blocked': {
      if (release) await reportPending(context, release, decision, observed.cluster);
      const { now } = observed.facts;
      const poll = pollInterval(now - since, { min: SHORTEST_POLL, max: recheck });
      return requeueAfter(Math.min((decision.until ?? Infinity) - now, poll));
    }
  }
}

/** A release's objects are not watched, so they are polled: often at first, and less often as the wait grows. */
export function pollInterval(age: number, { min, max }: { min: number; max: number }): number {
  return Math.min(max, Math.max(min, age / 4));
}

async function finish({ app, log }: FinalizerContext, { release }: Deletion, reason: string): Promise<void> {
  if (!release) return;
  await removeUninstallFinalizer(app, release);
  log.info({ reason }, 'removed the finalizer');
}
