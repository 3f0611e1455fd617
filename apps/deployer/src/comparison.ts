import type { ReadFrom } from '@belay/k8s';
import {
  comparisonAt,
  digestOf,
  hasNoRelease,
  hasSameName,
  isOwner,
  labelledOwner,
  newestNumber,
} from '@belay/releases';
import { chartOf, type Cluster } from '@belay/runtime';
import type { Observed } from './facts';

/**
 * Adds how a Release compares with a Helm release that it does not own. Only the deployer can work out a Release's
 * inputs, so the other apps learn this from the status. The digest stays out of it: it would let values be guessed.
 */
export function withComparison(facts: Observed, storedChart: string | undefined): Observed {
  const { claim, claims, history, desired } = facts;
  const sameInputs = hasSameInputs(facts);
  const existing = {
    revision: newestNumber(history),
    ...(sameInputs !== undefined && { sameInputs }),
    ...(storedChart !== undefined && needsStoredChart(facts) && { chartName: storedChart }),
  };
  const actual = desired.inputs?.chart.name ?? desired.chartName ?? claim.chart.actual;
  const compared = needsComparison(facts)
    ? { ...claim, existing, chart: { ...claim.chart, actual } }
    : { ...claim, existing: undefined };
  return { ...facts, claim: compared, claims: claims.map((each) => (each === claim ? compared : each)) };
}

/** The name of the stored chart, where it can decide anything. It is empty if the storage is damaged. */
export async function readStoredChart(facts: Observed, cluster: Cluster, from: ReadFrom): Promise<string | undefined> {
  const { claim, record, history } = facts;
  const newest = history.at(-1);
  if (!newest || !needsStoredChart(facts)) return undefined;
  if (from === 'cached') return comparisonAt(claim, newest.number)?.chartName;
  return ((await chartOf(cluster, newest)) ?? record?.spec.chart)?.name ?? '';
}

/** A claimant in the queue does not need it, and its wait should cost no further request. */
function needsStoredChart(facts: Observed): boolean {
  const { claim, record, history } = facts;
  const isQueued = record && record.spec.phase !== 'Orphaned' && !hasSameName(record.spec.owner, claim.owner);
  return needsComparison(facts) && !hasSameInputs(facts) && (!isQueued || labelledOwner(history) === claim.ownerHash);
}

function needsComparison({ claim, record, history }: Observed): boolean {
  return !hasNoRelease(history) && !claim.adopt && !isOwner(record, claim);
}

function hasSameInputs({ claim, history, desired: { digest } }: Observed): boolean | undefined {
  const newest = history.at(-1);
  if (!newest) return undefined;
  if (digest !== undefined) return digestOf(newest) === digest;
  // An outage of the source must not rewrite the status. Only "no" is safe to repeat: values may have changed since.
  return comparisonAt(claim, newest.number)?.sameInputs === false ? false : undefined;
}
