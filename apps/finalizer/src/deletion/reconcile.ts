import { UNINSTALL_FINALIZER, type Ownership, type Release } from '@belay/api';
import { done, requeueAfter, type App, type Result } from '@belay/controller';
import { hasFinalizer } from '@belay/k8s';
import { isOwner, recordNameOf } from '@belay/releases';
import { liveLock } from '@belay/runtime';
import type { Finalizer, FinalizerContext } from '../context';
import { isBelayNamespaceTerminating } from '../objects';
import { clearIntent, removeUninstallFinalizer } from '../writes';
import { orphan } from './actions/orphan';
import { startUninstall } from './actions/start-uninstall';
import { decideDeletion, endingOf } from './decide';
import { deletionOf, isFirstAttempt, runningHook, type Deletion } from './facts';
import { observeDeletion, observeUnderLock, type ObservedDeletion } from './observe';
import { reportPending, reportQueued } from './status';

/** Most steps of a deletion take less than this, so it is the shortest time for which one is waited for. */
const SHORTEST_POLL = 1000;

/** Ends the reconcile if the caches show that the next step is another controller's, which will change the record. */
export async function checkDeletion(finalizer: Finalizer, release: Release): Promise<Result | undefined> {
  const { app, caches, operations } = finalizer;
  if (!hasFinalizer(release, UNINSTALL_FINALIZER)) return done;
  const claim = caches.claimOf(release);
  const record = await caches.record('cached', recordNameOf(claim));
  if (!record || record.spec.intent || (await isBelayNamespaceTerminating(finalizer, 'cached'))) return undefined;
  const deletion = deletionOf(release, claim);
  if (record.spec.previousOwner?.uid === claim.owner.uid) return requeueAfter(nextPoll(app, deletion));
  if (!isOwner(record, claim)) return undefined;
  const isLocked = (await liveLock(app, record)) !== undefined;
  const isStarted = operations.isRunning(record.metadata.name) && deletion.policy === 'Uninstall';
  // In a mass deletion each Release waits here for its turn, and polling would take the time of those that have theirs.
  if (isStarted ? isRoutine(finalizer, record) : record.spec.phase === 'Owned' && !isLocked)
    return requeueAfter(app.settings.recheck);
  return isLocked || record.spec.phase === 'Owned' ? requeueAfter(nextPoll(app, deletion)) : undefined;
}

/** Whether the record's uninstall has nothing to report but that it has begun, which it does itself. */
function isRoutine({ operations }: Finalizer, record: Ownership): boolean {
  return isFirstAttempt(record) && !operations.lastError(record.metadata.name) && !runningHook(record.spec.journal);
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
  const deletion = deletionOf(release, claim);
  if (record && operations.isRunning(record.metadata.name) && deletion.policy === 'Uninstall') {
    // An uninstall that waits for its turn reads everything again when that comes, so nothing is read until then.
    if (!record.spec.lock) {
      await reportQueued(context, release, record);
      return requeueAfter(app.settings.recheck);
    }
    // The uninstall is making those reads now, and writes the status itself.
    if (isFirstAttempt(record) && !record.spec.uninstall) return requeueAfter(nextPoll(app, deletion));
  }
  return advanceDeletion(context, deletion, record, () => observeUnderLock(context, release));
}

/** Takes the next step of a deletion. `records/` calls this too, for a deletion whose Release has vanished. */
export async function advanceDeletion(
  context: FinalizerContext,
  deletion: Deletion,
  record: Ownership | undefined,
  observeAgain: () => Promise<ObservedDeletion | undefined>,
): Promise<Result> {
  const { recheck } = context.app.settings;
  const { release } = deletion;
  const ending = record?.spec.owner.uid === deletion.owner.uid && endingOf(record);
  if (ending) {
    await finish(context, deletion, ending);
    return done;
  }
  const observed = await observeBeforeLock(context, deletion, record);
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
      return requeueAfter(release && record && !isRoutine(context, record) ? nextPoll(context.app, deletion) : recheck);
    case 'wait':
    case 'blocked': {
      if (release) await reportPending(context, release, decision, observed.cluster);
      return requeueAfter(Math.min((decision.until ?? Infinity) - observed.facts.now, nextPoll(context.app, deletion)));
    }
  }
}

/**
 * An uninstall is decided again under the lock, so cached claimants are enough to start one. That is done only once,
 * or a stale cache would have it take the lock over and over, and keep a hand-over out.
 */
async function observeBeforeLock(
  context: FinalizerContext,
  deletion: Deletion,
  record: Ownership | undefined,
): Promise<ObservedDeletion> {
  const isDue = record?.spec.phase === 'Releasing' && !record.spec.lock && deletion.policy === 'Uninstall';
  if (isDue && isFirstAttempt(record) && !deletion.release?.status.cause) {
    const observed = await observeDeletion(context, deletion, record, { claimants: 'cached' });
    if (observed.claimants === 'live' || decideDeletion(observed.facts).action === 'uninstall') return observed;
  }
  return observeDeletion(context, deletion, record);
}

function nextPoll({ clock, settings }: App, { since }: Deletion): number {
  return pollInterval(clock.now() - since, { min: SHORTEST_POLL, max: settings.recheck });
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
