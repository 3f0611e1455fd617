import type { Ownership } from '@belay/api';
import type { History } from '@belay/helm';
import {
  ownsStorage,
  isHeldByFlux,
  hasSameName,
  isOwner,
  hasNoRelease,
  mayRebind,
  labelledOwner,
  type Claim,
} from '@belay/releases';

/** About a Release that is not terminating. */
export interface ProtectionFacts {
  claim: Claim;
  record: Ownership | undefined;
  isLocked: boolean;
  /** Absent if the cluster cannot be reached. */
  history: History | undefined;
  /** The Release is in Belay's own namespace, and that is being deleted. */
  goesWithBelay: boolean;
}

export type Protection =
  | { action: 'protect' | 'unprotect' | 'stamp' | 'clear intent'; reason: string }
  /** Helm's storage is gone, and whether the finalizer stays depends on whether the objects are too. */
  | { action: 'check objects' }
  | { action: 'rest' | 'wait' };

/**
 * Guarantees: the finalizer is there exactly while the Release owns a stored revision, or objects that
 * outlived one. So a Release that never stored anything can be deleted with Belay stopped.
 * Assumes: the record's intent covers a first install until the finalizer is on.
 */
export function decideProtection({ claim, record, isLocked, history, goesWithBelay }: ProtectionFacts): Protection {
  const own = isOwner(record, claim) ? record : undefined;
  if (goesWithBelay) {
    // A Belay that is installed again would find the intent valid and the owner vanished.
    if (own?.spec.intent) return { action: 'clear intent', reason: 'deleting Belay must uninstall nothing' };
    return claim.hasFinalizer
      ? { action: 'unprotect', reason: 'nobody would be left to remove it' }
      : { action: 'rest' };
  }
  // Belay writes nothing to Helm's storage for it, and its deletion has nothing to wait for.
  if (isHeldByFlux(record))
    return claim.hasFinalizer ? { action: 'unprotect', reason: 'Flux drives its release' } : { action: 'rest' };
  if (!history) return { action: claim.hasFinalizer ? 'rest' : 'wait' };

  const isInherited =
    record !== undefined &&
    !hasSameName(record.spec.owner, claim.owner) &&
    record.spec.inheritedStamp === claim.ownerHash;
  // The finalizer makes a deletion uninstall, so it is not for a new Release that only has the last owner's name.
  const mayHaveIt = mayRebind(claim, record, history);
  if (ownsStorage(claim.ownerHash, history, own) && !isInherited && mayHaveIt !== false) {
    if (!mayHaveIt) return { action: 'wait' };
    if (!claim.hasFinalizer) return { action: 'protect', reason: 'it owns a stored revision' };
    if (own?.spec.intent) return { action: 'clear intent', reason: 'the finalizer is on' };
    if (labelledOwner(history) === claim.ownerHash) return { action: 'rest' };
    return isLocked ? { action: 'wait' } : { action: 'stamp', reason: 'it has inherited the release' };
  }

  // Helm may be about to store a revision, or be between two.
  if (own && isLocked) return { action: 'wait' };
  if (!claim.hasFinalizer) return { action: 'rest' };
  if (own?.spec.inventory?.objects.length && hasNoRelease(history)) return { action: 'check objects' };
  return { action: 'unprotect', reason: 'it owns no stored revision' };
}
