import type { Ownership, PinnedChart } from '@belay/api';
import type { History } from '@belay/helm';
import { optionalValuesLabels, optionalValuesOf, type Inputs } from '@belay/inputs';
import {
  digestOf,
  isInSync,
  isInventoryCurrent,
  isRedeployDue,
  newestNumber,
  requestedRollback,
  rollbackRequestOf,
  isDeployedTwice,
} from '@belay/releases';
import type { Observed } from '../facts';

/** How the newest revision compares with what is asked for. Only `in sync` and `rolled back` leave nothing to do. */
export type SyncState = 'behind' | 'untested' | 'in sync' | 'rolled back';

export function syncOf({ release, record, history, desired }: Observed): SyncState {
  const newest = history.at(-1);
  const rollback = requestedRollback(release, history);
  if (rollback) {
    const isThere = newest?.status === 'deployed' && rollbackRequestOf(newest) === rollback.id;
    return isThere && !isDeployedTwice(history) ? 'rolled back' : 'behind';
  }
  if (desired.digest === undefined || !isInSync(history, desired.digest)) return 'behind';
  if (isRedeployDue(release, newest)) return 'behind';
  if (!release.spec.test.enable) return 'in sync';
  const passed = passedTests(record, newestNumber(history));
  if (passed === undefined) return 'untested';
  return passed ? 'in sync' : 'behind';
}

export function passedTests(record: Ownership | undefined, revision: number): boolean | undefined {
  return record?.spec.tests?.find((result) => result.revision === revision)?.passed;
}

/** What the record does not know yet, after a crash, a person's helm run, or a change that needed no revision. */
export function recordLag(facts: Observed, { spec }: Ownership, isSynced: boolean): string | undefined {
  const { history, desired } = facts;
  if (spec.lock) return 'a replica died with the lock';
  if (!isInventoryCurrent(spec.inventory, history)) return 'the inventory does not cover the newest revision';
  if (isSynced && spec.attempts) return 'the failed attempts no longer matter';
  if (isSynced && spec.plan) return 'the plan no longer matters';
  if (isSynced && outdatedLabels(facts)) return 'its values have come from other sources since it was deployed';
  const pin = pinFor(history, desired.inputs);
  const isPinned = !pin || (pin.source === spec.chart?.source && pin.digest === spec.chart.digest);
  return isPinned ? undefined : 'the chart is not on record';
}

/** The labels that a revision in sync must get: values can move to or from an optional source with no upgrade. */
export function outdatedLabels({ release, history, desired }: Observed): Record<string, string> | undefined {
  const newest = history.at(-1);
  if (!newest || !desired.optionalSources) return undefined;
  const isOfUse = optionalValuesOf(newest) !== undefined || release.spec.valuesFrom?.some(({ optional }) => optional);
  const labels = optionalValuesLabels(desired.optionalSources);
  return isOfUse && Object.entries(labels).some(([key, value]) => newest.labels[key] !== value) ? labels : undefined;
}

/** The chart of the newest revision, if these inputs made it. */
export function pinFor(history: History, inputs: Inputs | undefined): PinnedChart | undefined {
  const newest = history.at(-1);
  if (!inputs || !newest || digestOf(newest) !== inputs.digest) return undefined;
  const { name, version, digest } = inputs.chart;
  return { source: inputs.source, name, version, digest };
}
