import type { Ownership } from '@belay/api';
import type { History } from '@belay/helm';
import {
  hasNoRelease,
  hasSameName,
  isHeldByFlux,
  isOwner,
  labelledOwner,
  mayRebind,
  ownsStorage,
  storageOwnership,
  type Claim,
} from '@belay/releases';

export interface Facts {
  claim: Claim;
  /** All claims on this namespace and release name. */
  claims: readonly Claim[];
  record: Ownership | undefined;
  isLocked: boolean;
  /** It is absent if the cluster cannot be reached. */
  history: History | undefined;
  /** The Release is in Belay's own namespace, and that is being deleted. */
  goesWithBelay: boolean;
}

export type Decision =
  | { action: 'add finalizer' | 'remove finalizer' | 'label storage' | 'clear intent'; reason: string }
  /** Helm's storage is gone, and whether the finalizer stays depends on whether the objects are too. */
  | { action: 'check objects' }
  | { action: 'none' | 'wait' };

/**
 * Guarantees: the finalizer is there exactly while the Release owns a stored revision, or objects that
 * outlived one. So a Release that never stored anything can be deleted with Belay stopped.
 * Assumes: the record's intent covers a first install until the finalizer is on.
 */
export function decideProtection({ claim, record, isLocked, history, goesWithBelay }: Facts): Decision {
  const own = isOwner(record, claim) ? record : undefined;
  if (goesWithBelay) {
    // If Belay were installed again and found an intent whose owner is gone, it would uninstall.
    if (own?.spec.intent) return { action: 'clear intent', reason: 'deleting Belay must uninstall nothing' };
    return claim.hasFinalizer
      ? { action: 'remove finalizer', reason: 'nobody would be left to remove it' }
      : { action: 'none' };
  }
  // Belay stores nothing for a release that Flux drives, so deleting this Release has nothing to wait for.
  if (isHeldByFlux(record))
    return claim.hasFinalizer ? { action: 'remove finalizer', reason: 'Flux drives its release' } : { action: 'none' };
  if (!history) return { action: claim.hasFinalizer ? 'none' : 'wait' };

  const isInherited =
    record !== undefined &&
    !hasSameName(record.spec.owner, claim.owner) &&
    record.spec.inheritedStamp === claim.ownerHash;
  // The finalizer makes a deletion uninstall, so it is not added to a new Release that only has the last owner's name.
  const mayOwnIt = mayRebind(claim, record, history);
  if (ownsStorage(claim.ownerHash, history, own) && !isInherited && mayOwnIt !== false) {
    if (!mayOwnIt) return { action: 'wait' };
    if (!claim.hasFinalizer) return { action: 'add finalizer', reason: 'it owns a stored revision' };
    if (own?.spec.intent) return { action: 'clear intent', reason: 'the finalizer is on' };
    if (labelledOwner(history) === claim.ownerHash) return { action: 'none' };
    return isLocked ? { action: 'wait' } : { action: 'label storage', reason: 'it has inherited the release' };
  }

  // Helm may be about to store a revision, or be between two.
  if (own && isLocked) return { action: 'wait' };
  if (!claim.hasFinalizer) return { action: 'none' };
  if (own?.spec.inventory?.objects.length && hasNoRelease(history)) return { action: 'check objects' };
  return { action: 'remove finalizer', reason: 'it owns no stored revision' };
}

/**
 * Decides on the annotation `belay.dev/waited-as`. A restore brings Releases back in any order and with no status, so a
 * waiting Release that asks to adopt could take its owner's release for abandoned. The annotation holds the UID under
 * which it waited, and a restore changes the UID.
 */
export function decideWaitedAs({ claim, claims, history }: Facts): 'set' | 'remove' | undefined {
  if (!history || (!claim.adopt && claim.waitedAs === undefined)) return undefined;
  const ownership = storageOwnership(claim, history, claims);
  if (ownership === 'owned by another') return claim.waitedAs === claim.owner.uid ? undefined : 'set';
  return ownership === 'own' && claim.waitedAs !== undefined ? 'remove' : undefined;
}
