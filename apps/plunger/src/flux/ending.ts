import { parseDuration } from '@belay/api';
import { FLUX_FINALIZER, inventoryOf, isObserved, suspensionOf, unlistedOf } from '@belay/flux';
import { hasFinalizer } from '@belay/k8s';
import { isVacant } from '@belay/releases';
import { lastWoken, wait, type Decision, type Facts } from './facts';

const FLUX_DEFAULT_TIMEOUT = 5 * 60_000;
const HANDED_OVER: Decision = { action: 'let go', reason: 'another object has its release' };

/**
 * For a HelmRelease that was deleted during its repair. Flux may have dropped its finalizer while it was
 * suspended, so only ours keeps it there for Flux to uninstall.
 */
export function decideEnding(facts: Facts): Decision {
  const { release, storage, mode, now } = facts;
  const { status } = release;
  const isClaimed = facts.isBelays || facts.isShared;
  const leave = (reason: string): Decision => (isClaimed ? HANDED_OVER : { action: 'orphan', reason });
  if (suspensionOf(release) !== 'none') return leave('it was deleted while someone else had it suspended');

  const isOverdue = now >= deadlineOf(facts);
  // Flux deletes the HelmChart that it made after the uninstall, and needs the HelmRelease for that.
  if (storage.ok && isVacant(storage.history) && (status.helmChart === undefined || isOverdue)) {
    return isClaimed ? HANDED_OVER : { action: 'finish', sweep: mode === 'enforce' };
  }
  if (isObserved(release) && !hasFinalizer(release, FLUX_FINALIZER)) {
    const hasCleared = status.storageNamespace === undefined;
    if (storage.ok && hasCleared && !isVacant(storage.history)) return leave('Flux let it go without uninstalling it');
    if (!storage.ok) {
      const isClean = hasCleared && inventoryOf(release).length + unlistedOf(release).length === 0;
      return isClean
        ? { action: 'let go', reason: 'Flux has uninstalled it' }
        : leave('Flux let it go, and Belay cannot see its storage');
    }
  }
  return isOverdue ? leave('Flux did not uninstall it in time') : wait('Flux has yet to uninstall it');
}

/** Counted from our resume too: while Belay was away, Flux had no chance. */
function deadlineOf(facts: Facts): number {
  const { metadata, spec } = facts.release;
  const timeout = parseDuration(spec.uninstall?.timeout ?? spec.timeout ?? '') ?? FLUX_DEFAULT_TIMEOUT;
  return Math.max(Date.parse(metadata.deletionTimestamp ?? ''), lastWoken(facts)) + timeout + facts.stuckAfter;
}
