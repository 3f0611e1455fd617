import { parseDuration } from '@belay/api';
import {
  blockingUninstall,
  canFluxUninstall,
  FLUX_FINALIZER,
  hasHandledRequest,
  hasFailedToUninstall,
} from '@belay/flux';
import { inventoryOf, isObserved, lacksHistory, newestReadable, repairProgressOf, REPAIR_FINALIZER } from '@belay/flux';
import { suspensionOf, objectsToPruneOf, type HelmRelease } from '@belay/flux';
import { hasFinalizer } from '@belay/k8s';
import { hasNoRelease } from '@belay/releases';
import { isReadable, lastWoken, rest, wait, type Decision, type Facts, type Marks, type Readable } from './facts';
import { standsSince, stepOf } from './repair';

const FLUX_DEFAULT_TIMEOUT = 5 * 60_000;
const FLUX_LONGEST_BACKOFF = 15 * 60_000;
/** A reconcile that Flux began before our write can clear its status again, so once is not always enough. */
const MAX_RESTORES = 3;

const WAITING = wait('Flux has yet to uninstall it');
const OVERDUE: Decision = { action: 'orphan', reason: 'Flux did not uninstall it in time' };
const SKIPPED: Decision = { action: 'orphan', reason: 'Flux let it go without uninstalling it' };

/** Flux's finalizer still holds a terminating HelmRelease that ours does not, and Flux will not get it uninstalled. */
export function needsHelp({ release, mode }: Marks): boolean {
  const isWaiting = hasFinalizer(release, FLUX_FINALIZER) && suspensionOf(release) === 'none';
  return mode === 'enforce' && isWaiting && (lacksHistory(release) || hasFailedToUninstall(release));
}

/**
 * For a terminating HelmRelease. Flux uninstalls one whether or not its own finalizer is still there, if its status
 * names the release. So Belay runs no uninstall: it keeps the object there, and puts back what Flux has forgotten.
 */
export function decideEnding(facts: Facts): Decision {
  const { release, failure, stuckAfter } = facts;
  const isClaimed = facts.isBelays || facts.isShared;
  if (!hasFinalizer(release, REPAIR_FINALIZER)) return isClaimed || !isReadable(facts) ? rest : decideUnheld(facts);
  if (isClaimed) return { action: 'let go', reason: 'another object has its release' };
  if (suspensionOf(release) !== 'none') {
    return { action: 'orphan', reason: 'it was deleted while someone else had it suspended' };
  }
  // Flux alone would have let it go, so an error that stays must not hold it, or its namespace, for ever.
  if (failure && failure.lasted >= stuckAfter && !hasFinalizer(release, FLUX_FINALIZER)) {
    return { action: 'orphan', reason: `Belay could not have it uninstalled: ${failure.message}` };
  }
  if (!isReadable(facts)) return decideUnseen(facts);
  return hasNoRelease(facts.storage.history) ? decideVacant(facts) : decideStored(facts);
}

/** No finalizer can be added now, so the history must be back before Flux looks. */
function decideUnheld(facts: Readable): Decision {
  const { release, storage } = facts;
  const revision = newestReadable(storage);
  const mayRestore = lacksHistory(release) && storage.isOwn && restoresOf(release) < MAX_RESTORES;
  if (revision && mayRestore && !hasNoRelease(storage.history)) return { action: 'restore history', revision };
  return decideUnblocking(facts) ?? rest;
}

function decideStored(facts: Readable): Decision {
  const { release, storage, mode } = facts;
  const unblocking = decideUnblocking(facts);
  if (unblocking) return unblocking;
  // While Flux's finalizer holds it anyway, giving up would gain nothing.
  if (hasFinalizer(release, FLUX_FINALIZER)) return WAITING;

  const restores = restoresOf(release);
  const mayAct = mode === 'enforce' && restores < MAX_RESTORES;
  if (!hasLetGo(release) || (restores > 0 && isRetrying(release))) {
    if (!isOverdue(facts)) return WAITING;
    // A Flux that is just back from a long outage removes its finalizer before it writes its status. Ask it once.
    if (!mayAct || restores > 0) return OVERDUE;
  }
  if (!mayAct) return SKIPPED;
  const revision = newestReadable(storage);
  if (!revision || revision.status === 'uninstalled') return { action: 'purge' };
  // A HelmRelease that failed to take over someone else's release must not take that with it.
  return storage.isOwn ? { action: 'restore history', revision } : SKIPPED;
}

function decideVacant(facts: Readable): Decision {
  const { release, mode } = facts;
  const { helmChart, inventory } = release.status;
  const finish: Decision = { action: 'finish', pruneObjects: mode === 'enforce' };
  // The delete hooks are in the revision that the repair deleted. Flux drops its inventory if it has uninstalled since.
  if (mode === 'enforce' && stepOf(release) === 'recorded' && objectsToPruneOf(release).length > 0 && inventory) {
    return hasLetGo(release) ? { action: 'restore revision' } : isOverdue(facts) ? finish : WAITING;
  }
  // Flux deletes the HelmChart that it made after the uninstall, and needs the HelmRelease for that.
  return helmChart === undefined || isOverdue(facts) ? finish : WAITING;
}

function decideUnseen(facts: Facts): Decision {
  const { release } = facts;
  if (!hasLetGo(release)) return isOverdue(facts) ? OVERDUE : WAITING;
  const isListed = inventoryOf(release).length + objectsToPruneOf(release).length > 0;
  return release.status.storageNamespace === undefined && !isListed
    ? { action: 'let go', reason: 'Flux has uninstalled it' }
    : { action: 'orphan', reason: 'Flux let it go, and Belay cannot see its storage' };
}

/** For what fails Flux's uninstall each time: a removed API, or revisions of which Helm can decode none. */
function decideUnblocking({ release, storage, mode, now, notBefore }: Readable): Decision | undefined {
  if (mode !== 'enforce' || !hasFailedToUninstall(release)) return undefined;
  if (storage.history.length > 0 && !newestReadable(storage)) return { action: 'purge' };
  const problems = blockingUninstall(release, storage);
  if (problems.length === 0) return undefined;
  return now < notBefore ? wait('a step of its repair failed', notBefore) : { action: 'amend', problems };
}

export function restoresOf(release: HelmRelease): number {
  return repairProgressOf(release)?.restores ?? 0;
}

function hasLetGo(release: HelmRelease): boolean {
  return !hasFinalizer(release, FLUX_FINALIZER) && isObserved(release) && hasHandledRequest(release);
}

function isRetrying(release: HelmRelease): boolean {
  return canFluxUninstall(release) && hasFailedToUninstall(release);
}

/** Counted from our last request too, since Flux had no chance before it, and from each write of an uninstall. */
function isOverdue(facts: Facts): boolean {
  const { release, storage, stuckAfter, now } = facts;
  const { metadata, spec } = release;
  const timeout = parseDuration(spec.uninstall?.timeout ?? spec.timeout ?? '') ?? FLUX_DEFAULT_TIMEOUT;
  const written = storage.ok ? standsSince(storage.history) : 0;
  const since = Math.max(Date.parse(metadata.deletionTimestamp ?? ''), lastWoken(facts), written);
  return now >= since + timeout + stuckAfter + (isRetrying(release) ? FLUX_LONGEST_BACKOFF : 0);
}
