import type { ExistingRelease, Ownership } from '@belay/api';
import type { History } from '@belay/helm';
import { isGone, wasRestoredWhileWaiting, type Claim } from './claim';
import { isOwner } from './record';
import { hasNoRelease, labelledOwner, newestNumber } from './storage-labels';

/** Returns the deployer's comparison of the claim with the Helm release, if it was made at this revision. */
export function comparisonAt({ existing }: Claim, revision: number | undefined): ExistingRelease | undefined {
  return existing?.revision === revision ? existing : undefined;
}

/** Returns undefined until the deployer has read both charts. Damaged storage names no chart, and so matches any. */
function hasSameChart(claim: Claim, history: History): boolean | undefined {
  const existing = comparisonAt(claim, newestNumber(history));
  if (!existing) return undefined;
  if (existing.sameInputs || existing.chartName === '') return true;
  const { actual } = claim.chart;
  return actual === undefined || existing.chartName === undefined ? undefined : actual === existing.chartName;
}

/**
 * Whether a Release with the name of the last owner may have that owner's release; undefined if that is not known yet.
 * The name alone is not enough, because an upgrade to another chart would delete every object of the first.
 */
export function mayRebind(claim: Claim, record: Ownership | undefined, history: History): boolean | undefined {
  if (claim.adopt || isOwner(record, claim) || hasNoRelease(history)) return true;
  // The finalizer shows that this Release stored a revision, and no record says that another object did.
  if (claim.hasFinalizer && !record) return true;
  // The deployer compares no Release that is being deleted, and a restored owner's deletion must still end.
  return hasSameChart(claim, history) ?? (claim.hasFinalizer && claim.terminating ? true : undefined);
}

/** Whose the Helm release is from a claim's point of view, by Helm's storage alone and whatever the record says. */
export type StorageOwnership =
  | 'no release'
  | 'own'
  | 'adoptable'
  /** Someone else or another chart made the release, and the claim does not ask to adopt, or asked before a restore. */
  | 'not adopted'
  /** The release has the owner label of another Release that still claims it. */
  | 'owned by another';

/**
 * `claims` are all that name the same storage, in any scope: a tenant's kubeconfig may reach a release whose record is
 * in another scope, and only the owner label shows that.
 */
export function storageOwnership(claim: Claim, history: History, claims: readonly Claim[]): StorageOwnership {
  if (hasNoRelease(history)) return 'no release';
  const ownerHash = labelledOwner(history);
  if (ownerHash === claim.ownerHash) return hasSameChart(claim, history) === false ? 'not adopted' : 'own';
  const isLabelledOwner = (other: Claim): boolean =>
    other.ownerHash === ownerHash &&
    !isGone(other) &&
    (other.cluster ?? claim.cluster) === claim.cluster &&
    hasSameChart(other, history) !== false;
  if (claims.some(isLabelledOwner)) return 'owned by another';
  return claim.adopt && !(ownerHash !== undefined && wasRestoredWhileWaiting(claim)) ? 'adoptable' : 'not adopted';
}
