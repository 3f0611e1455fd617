import type { Ownership } from '@belay/api';
import {
  currentCause,
  hasNoRelease,
  hasSameName,
  isWaiting,
  mayRebind,
  policyOfOwner,
  queueFor,
  storageOwnership,
} from '@belay/releases';
import type { Observed } from '../facts';
import * as say from '../messages';
import type { StatusMessage } from '../messages';

/** The status of a Release that is not the owner on record. None of these is final: each is reconciled again. */
export function claimantStatus(facts: Observed, isSynced: boolean): StatusMessage {
  const { claim, record, history, claims } = facts;
  if (record && record.spec.phase !== 'Orphaned' && !hasSameName(record.spec.owner, claim.owner)) {
    // While the source is down, the status remembers the name.
    const chart = facts.desired.inputs?.chart.name ?? claim.chart.actual;
    const mustAdopt = policyOfOwner(record, claims) === 'Orphan' && !claim.adopt && !claim.existing?.sameInputs;
    return say.queued(facts, record, placeInQueue(facts, record), chart, mustAdopt);
  }
  if (record?.spec.targetNamespace && !hasNoRelease(history))
    return say.objectsElsewhere(facts, record.spec.targetNamespace);
  const ownership = storageOwnership(claim, history, claims);
  if (ownership === 'owned by another') return say.labelledByAnother(facts);
  if (ownership === 'not adopted') return say.notAdopted(facts, record);
  const isChartAwaited = !mayRebind(claim, record, history);
  if (isChartAwaited && (facts.desired.problem ?? facts.desired.awaited)) return say.noInputs(facts);
  // A lost or restored record is about to be rebuilt, and nothing is wrong with the workload.
  return ownership === 'own' && isSynced
    ? { ...say.deployed(facts), result: say.recheck(facts) }
    : say.awaitingGrant(facts);
}

/** Whether the Release's status promises that it takes over from the owner. */
export function isNextInLine(facts: Observed): boolean {
  const { release, record, fluxOwner } = facts;
  return currentCause(release) === 'OwnedByAnother' && !fluxOwner && !!record && placeInQueue(facts, record) === 1;
}

function placeInQueue({ claim, claims, ineligible }: Observed, { spec }: Ownership): number {
  const queue = queueFor(spec, claims).filter(
    (other) => isWaiting(other) && !hasSameName(other.owner, spec.owner) && !ineligible.has(other.owner.uid),
  );
  return queue.indexOf(claim) + 1;
}
