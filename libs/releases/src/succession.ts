import type { Ownership } from '@belay/api';
import { comparisonAt } from './adoption';
import type { Claim } from './claim';

export type Succession =
  | { successor: Claim; wants: 'same chart' }
  /** The successor's chart or cluster is not known. It may be the same, so nothing may be uninstalled yet. */
  | { successor: Claim; wants: 'not yet known' }
  /** The policy is `Orphan`, and the deployer has yet to say whether this claim's inputs are the running ones. */
  | { successor: Claim; wants: 'not yet compared' }
  | { successor?: undefined; wants?: undefined };

/** The Helm release that an owner is leaving, and that owner's deletion policy. */
interface LeftRelease {
  chart: string | undefined;
  revision: number | undefined;
  policy: Claim['deletion']['policy'];
}

/** Falls back on the record's copy of the policy if the owner no longer exists. */
export function policyOfOwner({ spec }: Ownership, claims: readonly Claim[]): LeftRelease['policy'] {
  return (
    claims.find(({ owner }) => owner.uid === spec.owner.uid)?.deletion.policy ?? spec.deletionPolicy ?? 'Uninstall'
  );
}

/**
 * Finds the claim that takes over from a leaving owner, or for which the uninstall must wait. `successors` are in queue
 * order. One that wants the running chart goes before an older one that wants another, because the older one can go on
 * waiting, but an uninstall cannot be undone.
 */
export function succession(successors: readonly Claim[], { chart, revision, policy }: LeftRelease): Succession {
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
    const isClusterKnown = successor.cluster !== undefined;
    // Storage that names no chart is damaged. Any successor may take it over, and the plunger then repairs it.
    if (isClusterKnown && (storedChart === undefined || (actual ?? declared) === storedChart)) {
      return { successor, wants: 'same chart' };
    }
  }
  const unknown = successors.find(
    (successor) => successor.cluster === undefined || successor.chart.actual === undefined,
  );
  return unknown ? { successor: unknown, wants: 'not yet known' } : {};
}
