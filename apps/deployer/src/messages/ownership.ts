// The status of a Release that does not own its Helm release.
import {
  MIGRATING_ANNOTATION,
  Releases,
  WAITED_AS_ANNOTATION,
  type Cause,
  type OwnerRef,
  type Ownership,
  type Reason,
} from '@belay/api';
import { HelmReleases } from '@belay/flux';
import { storageKey, type Revision } from '@belay/helm';
import type { Kind } from '@belay/k8s';
import {
  currentCause,
  describeOwner,
  describeRelease,
  PLACES_SHOWN,
  wasRestoredWhileWaiting,
  type Claim,
} from '@belay/releases';
import type { Observed } from '../facts';
import { debounceOf, progressing, recheck, SHORT_DEBOUNCE, type StatusMessage } from './message';

export function awaitingGrant(facts: Observed): StatusMessage {
  return progressing(facts, `Waiting for the ownership manager to grant ${describeRelease(facts.claim.storage)}.`);
}

export function queued(
  facts: Observed,
  { spec }: Ownership,
  position: number,
  chart?: string,
  mustAdopt = false,
): StatusMessage {
  const owned = `${describeRelease(spec.release)} is owned by ${describeOwner(spec.owner)}`;
  const place = position > PLACES_SHOWN ? `behind at least ${PLACES_SHOWN} others` : `number ${position}`;
  const turn = `${position === 1 ? 'next' : place} in line`;
  const isLeaving = spec.phase === 'Releasing';
  const isOtherChart = chart !== undefined && spec.chart !== undefined && chart !== spec.chart.name;
  const then = isOtherChart ? 'installs its own chart' : 'takes over';
  const when = isLeaving ? 'that one has gone' : 'that one is deleted';
  const outlook = mustAdopt
    ? `${turn}, but that one's deletion policy is Orphan: with other inputs it takes over only if spec.adopt is true`
    : `${turn}${position === 1 ? ` and ${then} when ${when}` : ''}`;
  const message = `${owned}${isLeaving ? ', which is being deleted' : ''}. This Release is ${outlook}. To run beside it instead, create it with another releaseName.`;
  const status = {
    ...ownedByAnother(facts, message, Releases, spec.owner),
    state: isLeaving ? 'retrying' : 'stalled',
  } as const;
  // Claimants often leave together, and each moves the others up. Only the next in line must hear of that at once.
  const hasOnlyMoved = position > 1 && currentCause(facts.release) === 'OwnedByAnother';
  return hasOnlyMoved ? { ...status, debounce: SHORT_DEBOUNCE } : status;
}

export function drivenByFlux(facts: Observed, helmRelease: OwnerRef): StatusMessage {
  const message = `${describeRelease(facts.claim.storage)} is driven by ${describeOwner(helmRelease)}, and a Release yields to Flux. To move it to Belay, set spec.adopt here, then suspend and delete the HelmRelease.`;
  // Whoever is about to delete the HelmRelease must learn first that this Release could not take its place.
  const { inputs, problem } = facts.desired;
  const obstacle = !inputs && problem ? ` It could not deploy yet: ${problem.message}` : '';
  const status = ownedByAnother(facts, message + obstacle, HelmReleases, helmRelease);
  // The wait is a step of `belay migrate`, and nobody is to be alerted.
  return facts.release.metadata.annotations?.[MIGRATING_ANNOTATION] ? { ...status, event: undefined } : status;
}

export function labelledByAnother(facts: Observed): StatusMessage {
  const message = `${describeRelease(facts.claim.storage)} has the owner label of another Release that still exists. Delete that one first, or create this one with another releaseName.`;
  return {
    ...conflict(facts, 'OwnershipConflict', { type: 'OwnedByAnother' }, message),
    debounce: debounceOf(facts, 'OwnershipConflict'),
  };
}

export function objectsElsewhere(facts: Observed, targetNamespace: string): StatusMessage {
  const message = `${describeRelease(facts.claim.storage)} has only its history here: Flux put its objects in namespace ${targetNamespace}. To adopt it, create this Release with that targetNamespace.`;
  return conflict(facts, 'NotAdopted', { type: 'NotAdopted' }, message);
}

export function inConfigMaps(facts: Observed): StatusMessage {
  const message = `${describeRelease(facts.claim.storage)} exists in ConfigMaps (HELM_DRIVER=configmap), and this Release did not make it. Set spec.adopt to true to move its history into Secrets and take it over, or create this Release with another releaseName.`;
  const newest = facts.inConfigMaps?.at(-1);
  const object = newest && { apiVersion: 'v1', kind: 'ConfigMap', ...storageKey(newest) };
  return conflict(facts, 'NotAdopted', { type: 'NotAdopted', object }, message);
}

export function busyInConfigMaps(facts: Observed, { number, status }: Revision): StatusMessage {
  const message = `Revision ${number} of ${describeRelease(facts.claim.storage)} is ${status} in ConfigMaps. Its history is moved when that helm has ended, or has been silent for BELAY_STUCK_AFTER.`;
  return progressing(facts, message, 'OperationInProgress');
}

export function notAdopted(facts: Observed, record?: Ownership): StatusMessage {
  return conflict(facts, 'NotAdopted', { type: 'NotAdopted' }, whyNotAdopted(facts.claim, record));
}

function whyNotAdopted(claim: Claim, record: Ownership | undefined): string {
  const subject = describeRelease(claim.storage);
  if (claim.adopt && wasRestoredWhileWaiting(claim)) {
    return `${subject} is another Release's, which this one was waiting for when it was backed up. Restore that one. To take the release over instead, remove the annotation ${WAITED_AS_ANNOTATION}.`;
  }
  const origin =
    record?.spec.phase === 'Orphaned'
      ? `was left behind by ${describeOwner(record.spec.owner)}`
      : 'exists, and this Release did not make it';
  const [running, desired] = [claim.existing?.chartName, claim.chart.actual];
  const otherChart =
    running && desired && running !== desired
      ? ` It runs the chart ${running}, and this Release has another chart, ${desired}: an upgrade would replace its objects.`
      : '';
  return `${subject} ${origin}.${otherChart} Set spec.adopt to true to take it over, or create this Release with another releaseName.`;
}

function ownedByAnother(facts: Observed, message: string, { apiVersion }: Kind, owner: OwnerRef): StatusMessage {
  const { kind, namespace, name } = owner;
  const cause = { type: 'OwnedByAnother', object: { apiVersion, kind, namespace, name } } as const;
  return conflict(facts, 'OwnershipConflict', cause, message);
}

function conflict(facts: Observed, reason: Reason, cause: Cause, message: string): StatusMessage {
  return { state: 'stalled', reason, cause, message, result: recheck(facts), event: 'ownership.conflicted' };
}
