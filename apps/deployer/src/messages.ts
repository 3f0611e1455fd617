// Each state of a Release: its words, its cause, how soon it is written, and when the Release is reconciled again.
import {
  IN_CONFIG_MAPS,
  causeOfAttempts,
  milliseconds,
  Releases,
  RETRY_ANNOTATION,
  WAITED_AS_ANNOTATION,
  type Attempts,
  type Cause,
  type CrdState,
  type Lock,
  type OwnerRef,
  type Ownership,
  type Permission,
  type Plan,
  type Reason,
} from '@belay/api';
import { isExactVersion } from '@belay/charts';
import { done, requeueAfter, resyncAfter, type Result } from '@belay/controller';
import type { Wait } from '@belay/engine';
import type { EventType } from '@belay/events';
import { HelmReleases } from '@belay/flux';
import { describeLiveHook, objectId, type LiveHook, type Revision } from '@belay/helm';
import { chartUnavailable } from '@belay/inputs';
import type { Kind, ObjectRef } from '@belay/k8s';
import {
  accessDenied,
  authorOf,
  awaitedHook,
  currentCause,
  describeKept,
  describeOwner,
  describeRelease,
  isRollout,
  listSome,
  PLACES_SHOWN,
  presumedDeadAt,
  readyCondition,
  requestedRollback,
  sentence,
  toTimestamp,
  wasRestoredWhileWaiting,
  type Claim,
  type Failure,
  type RollbackRequest,
  type StatusUpdate,
  type Unfinished,
} from '@belay/releases';
import type { Dependencies, Facts, Inaccessible, Observed } from './facts';
import { retryStateOf } from './rules/remediation';

export interface StatusMessage extends Pick<StatusUpdate, 'state' | 'reason' | 'message' | 'cause' | 'drift'> {
  result: Result;
  nextAttemptAt?: number;
  /** The state is written only if it lasts this many milliseconds. */
  debounce?: number;
  /** Published when the reason becomes this one. */
  event?: EventType;
  /** Inputs that are held back while the Release stays Ready. They are published when the status first names them. */
  hold?: Failure;
}

const SHORT_DEBOUNCE = 1000;
const LONG_DEBOUNCE = 5000;

export function deployed(facts: Observed): StatusMessage {
  const { release, claim, history, dependencies, kept } = facts;
  const { problem } = facts.desired;
  const drift = lastingDrift(facts);
  const message = `${describeRelease(claim.storage)} is deployed at revision ${history.at(-1)?.number}.`;
  // An outage hides no change from a Release that names its version, and must not rewrite the status of all of them.
  const isExact = isExactVersion(release.spec.chart.version ?? '');
  const matters = problem && !problem.harmless && (problem.permanent || !isExact || problem.cause.type === 'ChartSlow');
  const caveat = matters
    ? `${problem.isHold || problem.cause.type === 'ChartSlow' ? '' : ' Its source cannot be checked for changes:'} ${problem.message}`
    : '';
  const cycle = aboutCycle(dependencies?.cycle);
  const crds = facts.record?.spec.crds;
  // Either may end with a command to paste, so only one is shown.
  const last = caveat || (kept ? ` ${describeKept(kept, claim.access)}` : '');
  return {
    state: 'ready',
    reason: 'Deployed',
    message: message + aboutDriftCheck(facts) + aboutCrds(crds) + cycle + last,
    cause: matters ? problem.cause : cycle ? { type: 'DependencyCycle', summary: cycle.trim() } : crds?.cause,
    drift,
    hold: problem?.isHold ? problem : undefined,
    result: untilChange(facts),
  };
}

function aboutCrds(crds: CrdState | undefined): string {
  if (crds?.message) return ` Its CRDs are not up to date: ${crds.message}`;
  if (!crds?.differing) return '';
  const wayOut = crds.policy === 'Create' ? 'Set spec.crds to Upgrade' : 'Grant the permission to patch CRDs';
  return ` These CRDs differ from the chart's: ${listSome(crds.differing)}. ${wayOut}, or update them by hand.`;
}

/** Adds what the last check for drift found to the status of a change that is held back. */
export function withDrift(facts: Observed, status: StatusMessage): StatusMessage {
  if (!facts.drift) return status;
  const due = Math.max(facts.drift.nextAt - facts.now, 0);
  const { result } = status;
  return {
    ...status,
    // The message may end with a command to paste.
    message: `${aboutDriftCheck(facts)} ${status.message}`.trimStart(),
    drift: lastingDrift(facts),
    result: result.next === 'done' ? resyncAfter(due) : { ...result, after: Math.min(result.after, due) },
  };
}

/** Leaves out the drift that is about to be corrected, or has been. */
function lastingDrift({ release, drift }: Observed): string[] | undefined {
  const isCorrecting = release.spec.driftDetection.mode === 'enabled';
  const lasting = drift?.deviations.filter(
    ({ state }) => state === 'unknown' || (state === 'drifted' && !isCorrecting),
  );
  return lasting?.length ? lasting.slice(0, 20).map(({ what }) => what) : undefined;
}

function aboutDriftCheck(facts: Observed): string {
  const drift = lastingDrift(facts);
  const unchecked = facts.drift?.deviations.filter(({ state }) => state === 'unchecked').map(({ what }) => what);
  return (
    (drift ? ` ${aboutDrift(drift)}` : '') +
    (unchecked?.length ? ` Belay could not check ${listSome(unchecked)} for drift, and tries again.` : '')
  );
}

export function aboutDrift(drift: readonly string[]): string {
  return `Drift detection found that ${listSome(drift)}.`;
}

export function running(facts: Observed, lock: Lock): StatusMessage {
  const { release, claim, history, settings, wait, hasBacklog } = facts;
  const subject = describeRelease(claim.storage);
  const isRemote = claim.access.kubeConfig !== undefined;
  const work = isRollout(lock)
    ? `Running the ${lock.operation} for revision ${lock.revision} of ${subject}.`
    : `Belay is working on ${subject} (${lock.operation}).`;
  const status = wait
    ? { ...progressing(facts, `${work} ${wait.message}`), cause: causeOfWait(facts, wait), debounce: SHORT_DEBOUNCE }
    : progressing(facts, work);
  if (!history.some(({ number }) => number === lock.revision)) {
    // Local storage is watched, so its new revision enqueues the Release. Remote storage must be polled.
    return { ...status, result: requeueAfter(Math.min(settings.recheck, isRemote ? 1000 : 5000)) };
  }
  // The finalizer manager learns of a remote revision only from the status, so that is written at once.
  const isUrgent = release.status.revision !== lock.revision && (isRemote || !hasBacklog);
  return isUrgent ? { ...status, debounce: undefined } : status;
}

function causeOfWait({ record }: Observed, { object }: Wait): Cause {
  const listed = record?.spec.inventory?.objects.some((item) => objectId(item) === objectId(object));
  return { type: !listed && ['Job', 'Pod'].includes(object.kind) ? 'HookRunning' : 'WorkloadNotReady', object };
}

export function starting(facts: Observed, isSlow: boolean): StatusMessage {
  const { claim, lastError, hasBacklog } = facts;
  const subject = describeRelease(claim.storage);
  const status = progressing(
    facts,
    lastError === undefined
      ? `${subject} is waiting for its turn.`
      : `The work on ${subject} broke off: ${sentence(lastError)} Belay tries again.`,
  );
  // Thousands of Releases may wait for a few helm slots, and the end of its operation enqueues each. Behind a backlog
  // the wait will last, so it is written now and not by one more reconcile.
  return { ...status, result: untilChange(facts), ...(isSlow && hasBacklog && { debounce: undefined }) };
}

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
  return ownedByAnother(facts, message, HelmReleases, helmRelease);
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
  const message = `${describeRelease(facts.claim.storage)} exists ${IN_CONFIG_MAPS}, and this Release did not make it. Set spec.adopt to true to move its history into Secrets and take it over, or create this Release with another releaseName.`;
  return conflict(facts, 'NotAdopted', { type: 'NotAdopted' }, message);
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

export function suspended(facts: Observed): StatusMessage {
  const message = 'The Release differs from what is deployed, and is suspended. Unset spec.suspend to deploy it.';
  return { state: 'paused', reason: 'Suspended', message, result: untilChange(facts) };
}

export function awaitingApproval(facts: Observed, plan: Plan): StatusMessage {
  const { owner, storage } = facts.claim;
  const summary = `The upgrade of ${describeRelease(storage)} to chart version ${plan.chartVersion} needs an approval. It ${plan.summary}.`;
  return {
    state: 'paused',
    reason: 'AwaitingApproval',
    cause: { type: 'AwaitingApproval', summary },
    message: `${summary} To let it go ahead, run: belay approve ${owner.name} -n ${owner.namespace} --plan ${plan.id}`,
    result: untilChange(facts),
  };
}

export function rolledBack(facts: Observed, { to }: RollbackRequest): StatusMessage {
  const { owner, storage } = facts.claim;
  const summary = `${describeRelease(storage)} was rolled back to revision ${to}, as revision ${facts.history.at(-1)?.number}.`;
  return {
    state: 'paused',
    reason: 'RolledBack',
    cause: { type: 'RolledBack', summary },
    message: `${summary} It stays there until the Release's spec is edited, or you run: belay resume ${owner.name} -n ${owner.namespace}`,
    result: untilChange(facts),
  };
}

export function unfinished(facts: Observed, { spec }: Ownership, operation: Unfinished): StatusMessage {
  const { claim, now, settings, helmActivity } = facts;
  const { revision, status } = operation;
  const subject = `Revision ${revision.number} of ${describeRelease(claim.storage)} is ${status}`;
  const author = authorOf(operation, spec, now);
  const hook = awaitedHook(operation, author, helmActivity);
  if (hook)
    return awaitingRepair(facts, `${subject}. ${describeLiveHook(hook)}`, {
      type: 'HookRunning',
      object: hookRef(hook.hook),
      isForeign: true,
    });
  const repairAt = toTimestamp(presumedDeadAt(revision, settings.stuckAfter, helmActivity));
  return awaitingRepair(
    facts,
    author.by === 'someone else'
      ? `${subject}, and someone else's helm may still be running. If it stays unchanged, the plunger repairs it at ${repairAt} (BELAY_STUCK_AFTER).`
      : `${subject}: Belay was interrupted, and has no journal to go on from. The plunger repairs it within BELAY_LEASE.`,
  );
}

export function deployedTwice(facts: Observed): StatusMessage {
  const message = `${describeRelease(facts.claim.storage)} has more than one deployed revision. The plunger repairs that at once, and one upgrade follows.`;
  return awaitingRepair(facts, message);
}

export function noInputs(facts: Observed): StatusMessage {
  const { awaited, isFetching, nextAt } = facts.desired;
  const problem =
    facts.desired.problem ?? awaited ?? chartUnavailable('The chart is unavailable.', { permanent: false });
  const { reason, cause, message, permanent } = problem;
  if (cause.type === 'ChartSlow') return { ...progressing(facts, message), cause };
  const state = permanent ? 'stalled' : 'retrying';
  const status = { state, reason, cause, message, event: 'release.failed' } as const;
  // Every source of values is watched, so there is nothing to try again. Nor is there while an attempt runs.
  if (isFetching || cause.type === 'InvalidValues' || cause.type === 'ValuesMissing')
    return { ...status, result: untilChange(facts) };
  return { ...status, nextAttemptAt: nextAt, result: requeueAfter(nextAt - facts.now) };
}

export function failed(facts: Observed, attempts: Attempts): StatusMessage {
  const { message, nextAt, denied, rollback, failedRevisions } = attempts;
  const cause = causeOfAttempts(attempts);
  const retries = retryStateOf(facts, attempts);
  const nextAttemptAt = retries === 'stopped' ? undefined : Date.parse(nextAt);
  const changes = requestedRollback(facts.release, facts.history)
    ? 'another belay rollback'
    : 'new values, a new chart';
  const afresh = `${changes} or a new ${RETRY_ANNOTATION} annotation`;
  const next = {
    retrying: `Belay tries again by itself, and at once on ${afresh}.`,
    slowed: `No retries are left (failed attempts: ${failedRevisions}). Belay keeps trying with a growing back-off, and at once on ${afresh}.`,
    stopped: `No retries are left (failed attempts: ${failedRevisions}). Belay tries again only on ${afresh}.`,
  }[retries];
  // The message about an immutable field ends with a command to paste, so what follows it gets a line of its own.
  const separator = cause.type === 'ImmutableField' ? '\n' : ' ';
  const summary = [message, rollback?.outcome].filter(Boolean).join(separator);
  // A denial ends with a command to paste, so nothing may follow it.
  const words =
    cause.type === 'PermissionMissing'
      ? { cause, message }
      : { cause: { ...cause, summary }, message: `${summary}${separator}${next}` };
  // A back-off can be far longer than the interval, and a new version of the chart or a granted permission ends it.
  const wait =
    Math.min(nextAttemptAt ?? Infinity, denied ? facts.now + facts.settings.recheck : facts.desired.nextAt) - facts.now;
  return {
    ...words,
    state: retries === 'retrying' ? 'retrying' : 'stalled',
    reason: attempts.reason as Reason,
    nextAttemptAt,
    result: denied || nextAttemptAt !== undefined ? requeueAfter(wait) : untilChange(facts),
  };
}

export function awaitingDependencies(facts: Observed, { unmet, object, cycle }: Dependencies): StatusMessage {
  return {
    state: cycle ? 'stalled' : 'retrying',
    reason: 'DependencyNotReady',
    cause: cycle ? { type: 'DependencyCycle' } : { type: 'DependencyNotReady', ...(object && { object }) },
    message: `Waiting for its dependencies: ${listSome(unmet)}.${aboutCycle(cycle)}`,
    result: recheck(facts),
    // A first install that waits for its dependencies is the ordinary course of things.
    event: facts.history.length > 0 ? 'release.held' : undefined,
  };
}

function aboutCycle(cycle: string[] | undefined): string {
  if (!cycle) return '';
  const shown = cycle.length > 12 ? [...cycle.slice(0, 10), '...', ...cycle.slice(-1)] : cycle;
  return ` Its dependencies form a cycle: ${shown.join(' -> ')}. Remove one of them from spec.dependsOn.`;
}

export function denied(facts: Observed, permission: Permission): StatusMessage {
  const failure = accessDenied(facts.claim.access.user, permission, facts.release);
  return { ...failure, state: 'stalled', result: recheck(facts), event: 'release.failed' };
}

export function inaccessible(facts: Inaccessible): StatusMessage {
  const { type } = facts.accessError.cause;
  return {
    ...facts.accessError,
    state: type === 'ClusterUnreachable' ? 'retrying' : 'stalled',
    // Only an edit of the Release or a restart with other settings opens a forbidden namespace.
    result: type === 'TargetForbidden' ? done : recheck(facts),
    event: 'release.failed',
  };
}

function hookRef({ kind, namespace, name, isGenerated }: LiveHook['hook']): ObjectRef | undefined {
  return isGenerated ? undefined : { apiVersion: kind === 'Job' ? 'batch/v1' : 'v1', kind, namespace, name };
}

function ownedByAnother(facts: Observed, message: string, { apiVersion }: Kind, owner: OwnerRef): StatusMessage {
  const { kind, namespace, name } = owner;
  const cause = { type: 'OwnedByAnother', object: { apiVersion, kind, namespace, name } } as const;
  return conflict(facts, 'OwnershipConflict', cause, message);
}

function conflict(facts: Observed, reason: Reason, cause: Cause, message: string): StatusMessage {
  return { state: 'stalled', reason, cause, message, result: recheck(facts), event: 'ownership.conflicted' };
}

function awaitingRepair(facts: Observed, message: string, cause: Cause = { type: 'RepairPending' }): StatusMessage {
  return { ...progressing(facts, message, 'OperationInProgress'), cause };
}

function progressing(facts: Observed, message: string, reason: Reason = 'Progressing'): StatusMessage {
  return { state: 'working', reason, message, debounce: debounceOf(facts, reason), result: recheck(facts) };
}

/** A write can wait longer if only the message would change, or if a backlog has better uses for the API server. */
function debounceOf({ release, settings, hasBacklog }: Observed, reason: Reason): number {
  const ready = readyCondition(release);
  const isOnlyMessage = ready?.reason === reason && ready.observedGeneration === release.metadata.generation;
  return isOnlyMessage || hasBacklog ? Math.min(LONG_DEBOUNCE, settings.recheck) : SHORT_DEBOUNCE;
}

export function recheck({ settings }: Facts): Result {
  return requeueAfter(settings.recheck);
}

/** Watches tell of most changes. This covers what is not watched: remote storage, the chart's source, drift and kept objects. */
function untilChange({ release, record, desired, drift, kept, settings, now }: Observed): Result {
  const nextCrdCheck = Date.parse(record?.spec.crds?.nextAt ?? '');
  const nextDriftCheck = drift && drift.nextAt > now ? drift.nextAt : Infinity;
  const period = Math.min(milliseconds(release.spec.interval), kept ? settings.recheck : Infinity);
  return resyncAfter(
    Math.min(period, desired.nextAt - now, nextDriftCheck - now, nextCrdCheck > now ? nextCrdCheck - now : Infinity),
  );
}
