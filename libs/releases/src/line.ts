import { isDeepStrictEqual } from 'node:util';
import type { Access, Ownership, OwnerRef } from '@belay/api';
import type { History } from '@belay/helm';
import { formatKey } from '@belay/k8s';
import { comparisonAt, hasSameChart } from './adoption';
import { isGone, isNamesake, isRestoredWaiter, type Claim } from './claim';
import type { Seat } from './record';
import { isVacant, stampedOwner } from './stamp';

/** The claims on one record, oldest first. Creation times have whole seconds, so names break ties. */
export function lineFor({ release, scope }: Seat, claims: readonly Claim[]): Claim[] {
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
export function unplacedFor({ scope, access }: Seat & { access?: Access }, claims: readonly Claim[]): Claim[] {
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
  return name && claims.find((claim) => isNamesake(claim.owner, name) && isHere(claim));
}

/** Wants the release and, as far as its spec tells, may have it. */
export function isWaiting(claim: Claim): boolean {
  return !claim.leaving && claim.refusal === undefined;
}

/** How a claim stands toward what Helm has stored, whatever any record says. */
export type Standing =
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
export function standingOf(claim: Claim, history: History, claims: readonly Claim[]): Standing {
  if (isVacant(history)) return 'vacant';
  const stamp = stampedOwner(history);
  if (stamp === claim.stamp) return hasSameChart(claim, history) === false ? 'closed' : 'incumbent';
  const isIncumbent = (other: Claim): boolean =>
    other.stamp === stamp &&
    !isGone(other) &&
    (other.cluster ?? claim.cluster) === claim.cluster &&
    hasSameChart(other, history) !== false;
  if (claims.some(isIncumbent)) return 'taken';
  return claim.adopt && !(stamp !== undefined && isRestoredWaiter(claim)) ? 'adoptable' : 'closed';
}

export type Succession =
  | { heir: Claim; wants: 'same chart' }
  /** It may be the same chart, so nothing may be uninstalled yet. */
  | { heir: Claim; wants: 'not yet known' }
  /** The policy is `Orphan`, and the deployer has yet to say whether this claim's inputs are the running ones. */
  | { heir: Claim; wants: 'not yet compared' }
  | { heir?: undefined; wants?: undefined };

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
 * Who stands in the way of an uninstall. `heirs` are in line order. One that wants the running chart goes
 * before an older one that wants another: that one can go on waiting, but an uninstall cannot be undone.
 */
export function succession(heirs: readonly Claim[], { chart, revision, policy }: Running): Succession {
  if (policy === 'Uninstall') return successionByChart(heirs, chart);
  // `Orphan` asks that the workload stays as it is, and an upgrade to other inputs may delete any part of it.
  const hasSameInputs = (heir: Claim): boolean | undefined => comparisonAt(heir, revision)?.sameInputs;
  const adopters = successionByChart(
    heirs.filter(({ adopt }) => adopt),
    chart,
  );
  const first = heirs.find(
    (heir) => hasSameInputs(heir) || (heir === adopters.heir && adopters.wants === 'same chart'),
  );
  if (first?.cluster !== undefined) return { heir: first, wants: 'same chart' };
  const awaited = heirs.find((heir) => !heir.observed || (heir.existing && !comparisonAt(heir, revision)));
  return awaited ? { heir: awaited, wants: 'not yet compared' } : adopters;
}

function successionByChart(heirs: readonly Claim[], storedChart: string | undefined): Succession {
  for (const heir of heirs) {
    const { actual, declared } = heir.chart;
    const isPlaced = heir.cluster !== undefined;
    // Storage that names no chart is damaged; whoever inherits it has it repaired.
    if (isPlaced && (storedChart === undefined || (actual ?? declared) === storedChart)) {
      return { heir, wants: 'same chart' };
    }
  }
  const unknown = heirs.find((heir) => heir.cluster === undefined || heir.chart.actual === undefined);
  return unknown ? { heir: unknown, wants: 'not yet known' } : {};
}
