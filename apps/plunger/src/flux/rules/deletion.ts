import { parseDuration } from '@belay/api';
import {
  blockingUninstall,
  canFluxUninstall,
  FLUX_FINALIZER,
  hasFailedToUninstall,
  hasHandledRequest,
  inventoryOf,
  isObserved,
  lacksHistory,
  newestReadable,
  objectsToPruneOf,
  REPAIR_FINALIZER,
  repairProgressOf,
  suspensionOf,
  type HelmRelease,
} from '@belay/flux';
import { hasFinalizer } from '@belay/k8s';
import { hasNoRelease } from '@belay/releases';
import {
  isReadable,
  lastRequestedAt,
  noAction,
  wait,
  type Decision,
  type Facts,
  type HelmReleaseFacts,
  type ReadableFacts,
} from '../facts';
import { lastWrittenAt, stepOf } from './repair';

const FLUX_DEFAULT_TIMEOUT = 5 * 60_000;
const FLUX_LONGEST_BACKOFF = 15 * 60_000;
/** A reconcile that Flux began before our write can clear its status again, so once is not always enough. */
const MAX_RESTORES = 3;

const WAITING = wait('Flux has yet to uninstall it');
const OVERDUE: Decision = { action: 'orphan', reason: 'Flux did not uninstall it in time' };
const SKIPPED: Decision = { action: 'orphan', reason: 'Flux let it go without uninstalling it' };

/** Whether a terminating HelmRelease still has Flux's finalizer, and Flux will skip or keep failing its uninstall. */
export function needsHelp({ release, mode }: HelmReleaseFacts): boolean {
  const isWaiting = hasFinalizer(release, FLUX_FINALIZER) && suspensionOf(release) === 'none';
  return mode === 'enforce' && isWaiting && (lacksHistory(release) || hasFailedToUninstall(release));
}

/**
 * Flux uninstalls a terminating HelmRelease whose status names the release, even once its own finalizer is gone.
 * So Belay runs no uninstall: it keeps the HelmRelease from disappearing, and restores `status.history`.
 */
export function decideDeletion(facts: Facts): Decision {
  const { release, failure, stuckAfter } = facts;
  const isClaimed = facts.isOwnedByRelease || facts.isShared;
  if (!hasFinalizer(release, REPAIR_FINALIZER))
    return isClaimed || !isReadable(facts) ? noAction : decideWithoutOurFinalizer(facts);
  if (isClaimed) return { action: 'remove finalizer', reason: 'another object has its release' };
  if (suspensionOf(release) !== 'none') {
    return { action: 'orphan', reason: 'it was deleted while someone else had it suspended' };
  }
  // Without Belay the HelmRelease would be gone, so a lasting error must not block it, or its namespace, for ever.
  if (failure && failure.lasted >= stuckAfter && !hasFinalizer(release, FLUX_FINALIZER)) {
    return { action: 'orphan', reason: `Belay could not have it uninstalled: ${failure.message}` };
  }
  if (!isReadable(facts)) return decideUnreadable(facts);
  return hasNoRelease(facts.storage.history) ? decideUninstalled(facts) : decideStored(facts);
}

/** No finalizer can be added to a terminating object, so the history must be restored before Flux reconciles. */
function decideWithoutOurFinalizer(facts: ReadableFacts): Decision {
  const { release, storage } = facts;
  const revision = newestReadable(storage);
  const mayRestore = lacksHistory(release) && storage.isOwn && restoresOf(release) < MAX_RESTORES;
  if (revision && mayRestore && !hasNoRelease(storage.history)) return { action: 'restore history', revision };
  return decideUnblocking(facts) ?? noAction;
}

function decideStored(facts: ReadableFacts): Decision {
  const { release, storage, mode } = facts;
  const unblocking = decideUnblocking(facts);
  if (unblocking) return unblocking;
  // While Flux's finalizer blocks the deletion anyway, giving up would gain nothing.
  if (hasFinalizer(release, FLUX_FINALIZER)) return WAITING;

  const restores = restoresOf(release);
  const mayAct = mode === 'enforce' && restores < MAX_RESTORES;
  if (!isFluxDone(release) || (restores > 0 && isRetrying(release))) {
    if (!isOverdue(facts)) return WAITING;
    // After a long outage Flux removes its finalizer before it writes its status, so it is still asked once.
    if (!mayAct || restores > 0) return OVERDUE;
  }
  if (!mayAct) return SKIPPED;
  const revision = newestReadable(storage);
  if (!revision || revision.status === 'uninstalled') return { action: 'purge' };
  // A HelmRelease that failed to take over someone else's release must not uninstall that release.
  return storage.isOwn ? { action: 'restore history', revision } : SKIPPED;
}

function decideUninstalled(facts: ReadableFacts): Decision {
  const { release, mode } = facts;
  const { helmChart, inventory } = release.status;
  const finish: Decision = { action: 'finish', pruneObjects: mode === 'enforce' };
  // The delete hooks are in the revision that the repair deleted. Flux drops its inventory if it has uninstalled since.
  if (mode === 'enforce' && stepOf(release) === 'recorded' && objectsToPruneOf(release).length > 0 && inventory) {
    return isFluxDone(release) ? { action: 'restore revision' } : isOverdue(facts) ? finish : WAITING;
  }
  // Flux deletes the HelmChart that it made after the uninstall, and needs the HelmRelease for that.
  return helmChart === undefined || isOverdue(facts) ? finish : WAITING;
}

function decideUnreadable(facts: Facts): Decision {
  const { release } = facts;
  if (!isFluxDone(release)) return isOverdue(facts) ? OVERDUE : WAITING;
  const isListed = inventoryOf(release).length + objectsToPruneOf(release).length > 0;
  return release.status.storageNamespace === undefined && !isListed
    ? { action: 'remove finalizer', reason: 'Flux has uninstalled it' }
    : { action: 'orphan', reason: 'Flux let it go, and Belay cannot see its storage' };
}

/** Repairs what fails Flux's uninstall each time: a removed API, or revisions of which Helm can decode none. */
function decideUnblocking({ release, storage, mode, now, notBefore }: ReadableFacts): Decision | undefined {
  if (mode !== 'enforce' || !hasFailedToUninstall(release)) return undefined;
  if (storage.history.length > 0 && !newestReadable(storage)) return { action: 'purge' };
  const problems = blockingUninstall(release, storage);
  if (problems.length === 0) return undefined;
  return now < notBefore ? wait('a step of its repair failed', notBefore) : { action: 'amend', problems };
}

export function restoresOf(release: HelmRelease): number {
  return repairProgressOf(release)?.restores ?? 0;
}

/** Flux has seen the deletion and every request since, and has removed its finalizer. */
function isFluxDone(release: HelmRelease): boolean {
  return !hasFinalizer(release, FLUX_FINALIZER) && isObserved(release) && hasHandledRequest(release);
}

function isRetrying(release: HelmRelease): boolean {
  return canFluxUninstall(release) && hasFailedToUninstall(release);
}

/** The deadline counts from the latest of the deletion, the last reconcile request and the last write to storage. */
function isOverdue(facts: Facts): boolean {
  const { release, storage, stuckAfter, now } = facts;
  const { metadata, spec } = release;
  const timeout = parseDuration(spec.uninstall?.timeout ?? spec.timeout ?? '') ?? FLUX_DEFAULT_TIMEOUT;
  const written = storage.ok ? lastWrittenAt(storage.history) : 0;
  const since = Math.max(Date.parse(metadata.deletionTimestamp ?? ''), lastRequestedAt(facts), written);
  return now >= since + timeout + stuckAfter + (isRetrying(release) ? FLUX_LONGEST_BACKOFF : 0);
}
