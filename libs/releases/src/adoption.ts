import type { ExistingRelease, Ownership } from '@belay/api';
import type { History } from '@belay/helm';
import { isGone, wasRestoredWhileWaiting, type Claim } from './claim';
import { isOwner } from './record';
import { hasNoRelease, labelledOwner, newestNumber } from './storage-labels';

/** How the deployer found the claim to compare with the release, unless that was before this revision. */
export function comparisonAt({ existing }: Claim, revision: number | undefined): ExistingRelease | undefined {
  return existing?.revision === revision ? existing : undefined;
}

/** Undefined until the deployer has read both charts. Damaged storage names no chart, and matches any. */
export function hasSameChart(claim: Claim, history: History): boolean | undefined {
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
  // Its finalizer says that it stored a revision, and no record says that another object did.
  if (claim.hasFinalizer && !record) return true;
  // The deployer compares no Release that is being deleted, and a restored owner's deletion must still end.
  return hasSameChart(claim, history) ?? (claim.hasFinalizer && claim.terminating ? true : undefined);
}

/** How a claim stands toward what Helm has stored, whatever any record says. */
export type StorageOwnership =
  | 'no release'
  | 'own'
  | 'adoptable'
  /** Someone else made it, or another chart did, and the claim does not ask to adopt, or asked only before a restore. */
  | 'not adopted'
  /** Stamped by another object that still wants it. */
  | 'owned by another';

/**
 * `claims` are all that name the same storage, in any scope: a tenant's kubeconfig may reach a release
 * that has its record elsewhere, and only the stamp shows that.
 */
export function storageOwnership(claim: Claim, history: History, claims: readonly Claim[]): StorageOwnership {
  if (hasNoRelease(history)) return 'no release';
  const ownerHash = labelledOwner(history);
  if (ownerHash === claim.ownerHash) return hasSameChart(claim, history) === false ? 'not adopted' : 'own';
  const isIncumbent = (other: Claim): boolean =>
    other.ownerHash === ownerHash &&
    !isGone(other) &&
    (other.cluster ?? claim.cluster) === claim.cluster &&
    hasSameChart(other, history) !== false;
  if (claims.some(isIncumbent)) return 'owned by another';
  return claim.adopt && !(ownerHash !== undefined && wasRestoredWhileWaiting(claim)) ? 'adoptable' : 'not adopted';
}
