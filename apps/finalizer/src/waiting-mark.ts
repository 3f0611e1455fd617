import type { History } from '@belay/helm';
import { storageOwnership, type Claim } from '@belay/releases';

export interface MarkFacts {
  claim: Claim;
  /** All that name this namespace and release name. */
  claims: readonly Claim[];
  /** Absent if the cluster cannot be reached. */
  history: History | undefined;
}

/**
 * A restore brings Releases back in any order and with no status, so a waiter that asks to adopt would find its
 * owner's release abandoned. The mark holds the UID that it waited under, which a restore changes.
 */
export function decideMark({ claim, claims, history }: MarkFacts): 'mark' | 'unmark' | undefined {
  if (!history || (!claim.adopt && claim.waitedAs === undefined)) return undefined;
  const standing = storageOwnership(claim, history, claims);
  if (standing === 'owned by another') return claim.waitedAs === claim.owner.uid ? undefined : 'mark';
  return standing === 'own' && claim.waitedAs !== undefined ? 'unmark' : undefined;
}
