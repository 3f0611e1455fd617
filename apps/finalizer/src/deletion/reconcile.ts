import { UNINSTALL_FINALIZER, type Ownership, type Release } from '@belay/api';
import { done, requeueAfter, type App, type Result } from '@belay/controller';
import { hasFinalizer } from '@belay/k8s';
import { isOwner, recordNameOf } from '@belay/releases';
import { liveLock } from '@belay/runtime';
import { isBelayNamespaceTerminating, type Finalizer, type FinalizerContext } from '../context';
import { clearIntent, removeUninstallFinalizer } from '../writes';
import { orphan } from './actions/orphan';
import { startUninstall, type ObserveAgain } from './actions/start-uninstall';
import { decideDeletion, endingOf } from './decide';
import { deletionOf, isFirstAttempt, runningHook, type Deletion } from './facts';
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
  const deletion = deletionOf(release, claim);
  if (record.spec.previousOwner?.uid === claim.owner.uid) return requeueAfter(nextPoll(app, deletion));
  if (!isOwner(record, claim)) return undefined;
  const isLocked = (await liveLock(app, record)) !== undefined;
  const isStarted = isUninstallStarted(finalizer, deletion, record);
  // In a mass deletion each Release waits here for its turn, and polling would take the time of those that have theirs.
  if (isStarted ? isRoutine(finalizer, record) : record.spec.phase === 'Owned' && !isLocked)
    return requeueAfter(app.settings.recheck);
  return isLocked || record.spec.phase === 'Owned' ? requeueAfter(nextPoll(app, deletion)) : undefined;
}

/** Only this Release's own operation enqueues it when it ends. That of a successor, on the same record, does not. */
function isUninstallStarted({ operations }: Finalizer, { owner, policy }: Deletion, record: Ownership): boolean {
  return policy === 'Uninstall' && operations.isRunningFor(record.metadata.name, owner.uid);
}

/** Whether the record's uninstall has nothing to report but that it has begun, which can wait for the recheck. */
function isRoutine({ operations }: Finalizer, record: Ownership): boolean {
  return isFirstAttempt(record) && !operations.lastError(record.metadata.name) && !runningHook(record.spec.journal);
}

/**
 * Takes the steps that a stale cache cannot make wrong, and returns undefined if none is due. An uninstall that is done
 * stays done, and one that starts here, or waits for its turn, reads everything live under the lock.
 */
export async function advanceFromCaches(context: FinalizerContext, release: Release): Promise<Result | undefined> {
  const { app, caches, operations, actedOn } = context;
  const claim = caches.claimOf(release);
  const record = await caches.record('cached', recordNameOf(claim));
  if (!claim.hasFinalizer || !record || !isOwner(record, claim) || record.spec.intent) return undefined;
  const deletion = deletionOf(release, claim);
  if (isUninstallStarted(context, deletion, record) && operations.awaitsTurn(record.metadata.name)) {
    await reportQueued(context, release, record);
    return requeueAfter(app.settings.recheck);
  }

  // Each version is acted on once, so that a watch which has stalled cannot keep a live reconcile away.
  if (actedOn.has(record)) return undefined;
  actedOn.add(record);
  if (record.spec.uninstall === 'Done')
    return (await finish(context, deletion, 'its release is uninstalled')) ? done : undefined;

  const isBusy = operations.isRunning(record.metadata.name) || !isRoutine(context, record);
  // Only local storage has a cache.
  if (isBusy || claim.access.kubeConfig || !isDue(deletion, record)) return undefined;
  const { facts } = await observeDeletion(context, deletion, record, { from: 'cached' });
  if (decideDeletion(facts).action !== 'uninstall') return undefined;
  startUninstall(context, facts, (locked) => observeUnderLock(context, release, locked));
  return requeueAfter(app.settings.recheck);
}

/** Reconciles a Release that is terminating. */
export async function reconcileDeletion(context: FinalizerContext, release: Release): Promise<Result> {
  const { app, caches } = context;
  if (!hasFinalizer(release, UNINSTALL_FINALIZER)) return done;
  const claim = caches.claimOf(release);
  const record = await caches.record('live', recordNameOf(claim));
  // If the intent outlived the finalizer, the uninstall would go on after someone had stripped the finalizer to stop it.
  if (record?.spec.intent && isOwner(record, claim)) {
    await clearIntent(app, record);
    return requeueAfter(0);
  }
  const deletion = deletionOf(release, claim);
  if (record && isUninstallStarted(context, deletion, record)) {
    // An uninstall that waits for its turn reads everything again when that comes, so nothing is read until then.
    if (!record.spec.lock) {
      await reportQueued(context, release, record);
      return requeueAfter(app.settings.recheck);
    }
    // The uninstall is making those reads now.
    if (isFirstAttempt(record) && !record.spec.uninstall) return requeueAfter(nextPoll(app, deletion));
  }
  return advanceDeletion(context, deletion, record, (locked) => observeUnderLock(context, release, locked));
}

/** Takes the next step of a deletion. `records/` calls this too, for a deletion whose Release has vanished. */
export async function advanceDeletion(
  context: FinalizerContext,
  deletion: Deletion,
  record: Ownership | undefined,
  observeAgain: ObserveAgain,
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
 * An uninstall is decided again under the lock, so the caches are enough to start one. That is done only once,
 * or a stale cache would have it take the lock over and over, and keep a hand-over out.
 */
async function observeBeforeLock(
  context: FinalizerContext,
  deletion: Deletion,
  record: Ownership | undefined,
): Promise<ObservedDeletion> {
  if (record && isDue(deletion, record)) {
    const observed = await observeDeletion(context, deletion, record, { from: 'cached' });
    if (observed.from === 'live' || decideDeletion(observed.facts).action === 'uninstall') return observed;
  }
  return observeDeletion(context, deletion, record);
}

/** Whether the first attempt to uninstall is next, and nothing has been found in its way so far. */
function isDue({ policy, release }: Deletion, record: Ownership): boolean {
  const { phase, lock } = record.spec;
  return phase === 'Releasing' && !lock && policy === 'Uninstall' && isFirstAttempt(record) && !release?.status.cause;
}

function nextPoll({ clock, settings }: App, { since }: Deletion): number {
  return pollInterval(clock.now() - since, { min: SHORTEST_POLL, max: settings.recheck });
}

/** A release's objects are not watched, so they are polled: often at first, and less often as the wait grows. */
export function pollInterval(age: number, { min, max }: { min: number; max: number }): number {
  return Math.min(max, Math.max(min, age / 4));
}

/** Returns whether it removed the finalizer. */
async function finish({ app, log }: FinalizerContext, { release }: Deletion, reason: string): Promise<boolean> {
  const isRemoved = release !== undefined && (await removeUninstallFinalizer(app, release));
  if (isRemoved) log.info({ reason }, 'removed the finalizer');
  return isRemoved;
}
