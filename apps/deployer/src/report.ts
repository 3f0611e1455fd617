import { holdsStorage, isOwner, mayRebind, toTimestamp, type StatusUpdate } from '@belay/releases';
import { pinFor } from './decide';
import type { Facts } from './facts';
import type { Saying } from './sayings';

/** The whole status, derived afresh from the record and Helm's storage. */
export function reportFor(facts: Facts, { state, reason, message, drift, nextAttemptAt }: Saying): StatusUpdate {
  const { release, claim, record } = facts;
  const base = {
    state,
    reason,
    message,
    drift,
    cluster: release.spec.kubeConfig && claim.cluster,
    nextAttemptAt: nextAttemptAt === undefined ? undefined : toTimestamp(nextAttemptAt),
  };
  // Nothing new is known, and what was known of the revision is still the best guess.
  if (facts.barrier) {
    const { revision, chartVersion, kept, heldInputs } = release.status;
    return { ...base, revision, chartVersion, kept, heldInputs };
  }

  const { history, wanted } = facts;
  const own = isOwner(record, claim) ? record : undefined;
  const holds = holdsStorage(claim.ownerHash, history, own) && mayRebind(claim, record, history) === true;
  const version =
    pinFor(history, wanted.inputs)?.version ?? own?.spec.inventory?.chartVersion ?? own?.spec.chart?.version;
  const rollback = own?.spec.attempts?.rollback;
  const restored = rollback?.revision === history.at(-1)?.number ? rollback?.chartVersion : undefined;
  // An outage of the source changes no name, though a new replica has no way to learn it.
  const knownName = wanted.chartName ?? (wanted.problem?.permanent ? undefined : claim.chart.actual);
  return {
    ...base,
    existing: facts.missingPermission ? undefined : claim.existing,
    kept: facts.kept,
    heldInputs: wanted.held?.length ? wanted.held : undefined,
    revision: holds ? history.at(-1)?.number : undefined,
    chartVersion: holds ? (restored ?? version) : undefined,
    chartName: wanted.inputs?.chart.name ?? (wanted.digest === undefined ? knownName : record?.spec.chart?.name),
  };
}
