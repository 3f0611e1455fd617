import { isDeepStrictEqual } from 'node:util';
import type { Access, Ownership, OwnerRef } from '@belay/api';
import type { History } from '@belay/helm';
import { formatKey } from '@belay/k8s';
import { comparisonAt, hasSameChart } from './adoption';
import { isGone, hasSameName, isRestoredWaiter, type Claim } from './claim';
import type { RecordKey } from './record';
import { hasNoRelease, labelledOwner } from './stamp';

/** The claims on one record, oldest first. Creation times have whole seconds, so names break ties. */
export function queueFor({ release, scope }: RecordKey, claims: readonly Claim[]): Claim[] {
  const here = claims.filter((claim) => claim.cluster === release.cluster && claim.scope === scope);
  return sortedBy(here, (claim) => `${claim.createdAt} ${formatKey(claim.owner)}`);
}

/** Not by locale: every replica must come to the same order. */
export function sortedBy<T>(items: readonly T[], keyOf: (item: T) => string): T[] {
  return items.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}

/**
 * Claims that may turn out to be on this record: the deployer has not tried their kubeconfigs yet, or they have
 * the owner's own. One whose other kubeconfig has failed is left out, or a dead cluster would hold up all the rest.
 */
export function withUnknownCluster(
  { scope, access }: RecordKey & { access?: Access },
  claims: readonly Claim[],
): Claim[] {
  const mayBeHere = (claim: Claim): boolean =>
    !claim.observed ||
    (access?.kubeConfig !== undefined && isDeepStrictEqual(claim.access.kubeConfig, access.kubeConfig));
  return claims.filter((claim) => claim.cluster === undefined && claim.scope === scope && mayBeHere(claim));
}

/** The live object behind a name on the record, whatever its UID, if it still claims this release. */
export function claimNamed(
  name: OwnerRef | undefined,
  { spec }: Ownership,
  claims: readonly Claim[],
): Claim | undefined {
  const isHere = ({ cluster, scope }: Claim): boolean =>
    scope === spec.scope && (cluster ?? spec.release.cluster) === spec.release.cluster;
  return name && claims.find((claim) => hasSameName(claim.owner, name) && isHere(claim));
}

/** Wants the release and, as far as its spec tells, may have it. */
export function isWaiting(claim: Claim): boolean {
  return !claim.terminating && claim.refusal === undefined;
}

/** How a claim stands toward what Helm has stored, whatever any record says. */
export type StorageOwnership =
  | 'vacant'
  | 'incumbent'
  | 'adoptable'
  /** Someone else made it, or another chart did, and the claim does not ask to adopt, or asked only before a restore. */
  | 'closed'
  /** Stamped by another object that still wants it. */
  | 'taken';

/**
 * `claims` are all that name the same storage, in any scope: a tenant's kubeconfig may reach a release
 * that has its record elsewhere, and only the stamp shows that.
 */
export function storageOwnership(claim: Claim, history: History, claims: readonly Claim[]): StorageOwnership {
  if (hasNoRelease(history)) return 'vacant';
  const ownerHash = labelledOwner(history);
  if (ownerHash === claim.ownerHash) return hasSameChart(claim, history) === false ? 'closed' : 'incumbent';
  const isIncumbent = (other: Claim): boolean =>
    other.ownerHash === ownerHash &&
    !isGone(other) &&
    (other.cluster ?? claim.cluster) === claim.cluster &&
    hasSameChart(other, history) !== false;
  if (claims.some(isIncumbent)) return 'taken';
  return claim.adopt && !(ownerHash !== undefined && isRestoredWaiter(claim)) ? 'adoptable' : 'closed';
}

export type Succession =
  | { successor: Claim; wants: 'same chart' }
  /** It may be the same chart, so nothing may be uninstalled yet. */
  | { successor: Claim; wants: 'not yet known' }
  /** The policy is `Orphan`, and the deployer has yet to say whether this claim's inputs are the running ones. */
  | { successor: Claim; wants: 'not yet compared' }
  | { successor?: undefined; wants?: undefined };

/** What a leaving owner leaves behind, and on which terms. */
export interface Running {
  chart: string | undefined;
  revision: number | undefined;
  policy: Claim['terms']['policy'];
}

/** The record remembers the policy of an owner that has vanished. */
export function policyOfOwner({ spec }: Ownership, claims: readonly Claim[]): Running['policy'] {
  return claims.find(({ owner }) => owner.uid === spec.owner.uid)?.terms.policy ?? spec.deletionPolicy ?? 'Uninstall';
}

/**
 * Who stands in the way of an uninstall. `successors` are in line order. One that wants the running chart goes
 * before an older one that wants another: that one can go on waiting, but an uninstall cannot be undone.
 */
export function succession(successors: readonly Claim[], { chart, revision, policy }: Running): Succession {
  if (policy === 'Uninstall') return successionByChart(successors, chart);
  // `Orphan` asks that the workload stays as it is, and an upgrade to other inputs may delete any part of it.
  const hasSameInputs = (successor: Claim): boolean | undefined => comparisonAt(successor, revision)?.sameInputs;
  const adopters = successionByChart(
    successors.filter(({ adopt }) => adopt),
    chart,
  );
  const first = successors.find(
    (successor) => hasSameInputs(successor) || (successor === adopters.successor && adopters.wants === 'same chart'),
  );
  if (first?.cluster !== undefined) return { successor: first, wants: 'same chart' };
  const awaited = successors.find(
    (successor) => !successor.observed || (successor.existing && !comparisonAt(successor, revision)),
  );
  return awaited ? { successor: awaited, wants: 'not yet compared' } : adopters;
}

function successionByChart(successors: readonly Claim[], storedChart: string | undefined): Succession {
  for (const successor of successors) {
    const { actual, declared } = successor.chart;
    const isPlaced = successor.cluster !== undefined;
    // Storage that names no chart is damaged; whoever inherits it has it repaired.
    if (isPlaced && (storedChart === undefined || (actual ?? declared) === storedChart)) {
      return { successor, wants: 'same chart' };
    }
  }
  const unknown = successors.find(
    (successor) => successor.cluster === undefined || successor.chart.actual === undefined,
  );
  return unknown ? { successor: unknown, wants: 'not yet known' } : {};
}
