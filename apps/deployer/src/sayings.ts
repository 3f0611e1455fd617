import {
  RETRY_ANNOTATION,
  WAITED_AS_ANNOTATION,
  type Attempts,
  type Lock,
  type OwnerRef,
  type Ownership,
  type Reason,
} from '@belay/api';
import { isExactVersion } from '@belay/charts';
import type { EventType } from '@belay/events';
import { describeSign } from '@belay/helm';
import {
  authorOf,
  awaitedHook,
  describeKept,
  describeOwner,
  describeRelease,
  isRestoredWaiter,
  listSome,
  presumedDeadAt,
  sentence,
  toTimestamp,
  type Claim,
  type Failure,
  type StatusUpdate,
  type Unfinished,
} from '@belay/releases';
import type { Dependencies } from './dependencies';
import type { Observed, Wanted } from './facts';
import { paceOf } from './remediation';

/** What to tell the user, and when to look again. */
export interface Saying extends Pick<StatusUpdate, 'state' | 'reason' | 'message' | 'drift'> {
  /** `change`: only a change can alter it. `soon`: a revision is about to appear. A number is a time. */
  until: 'change' | 'soon' | 'recheck' | number;
  nextAttemptAt?: number;
  /** With `change`: when to look again all the same. */
  restsUntil?: number;
  /** Normally over within a moment, so worth a write only if it lasts. */
  fleeting?: boolean;
  /** Published when the reason becomes this one. */
  event?: EventType;
  /** Inputs that are held back while the Release stays Ready. Published when the status first tells of them. */
  hold?: Failure;
}

const CONFLICTED = { state: 'stalled', until: 'recheck', event: 'ownership.conflicted' } as const;

export function deployed(facts: Observed): Saying {
  const { release, claim, history, dependencies, kept } = facts;
  const { problem } = facts.wanted;
  const drift = lastingDrift(facts);
  const message = `${describeRelease(claim.storage)} is deployed at revision ${history.at(-1)?.number}.`;
  // An outage withholds nothing from a Release that names its version, and must not rewrite the status of a fleet.
  const matters =
    problem && !problem.harmless && (problem.permanent || !isExactVersion(release.spec.chart.version ?? ''));
  const caveat = matters
    ? `${problem.isHold ? '' : ' Its source cannot be checked for changes:'} ${problem.message}`
    : '';
  // Either may end with a command to paste.
  const last = caveat || (kept ? ` ${describeKept(kept, claim.access)}` : '');
  return {
    state: 'ready',
    reason: 'Deployed',
    message: message + (drift ? ` ${aboutDrift(drift)}` : '') + aboutCycle(dependencies?.cycle) + last,
    drift,
    hold: problem?.isHold ? problem : undefined,
    until: 'change',
  };
}

/** Not what is about to be corrected, or has been. */
function lastingDrift({ release, drift }: Observed): string[] | undefined {
  const isCorrecting = release.spec.driftDetection.mode === 'enabled';
  const lasting = drift?.deviations.filter(({ state }) => state === 'unknown' || !isCorrecting) ?? [];
  return lasting.length > 0 ? lasting.slice(0, 20).map(({ what }) => what) : undefined;
}

export function aboutDrift(drift: readonly string[]): string {
  return `Drift detection found that ${listSome(drift)}.`;
}

export function running({ claim, history }: Observed, { operation, revision }: Lock): Saying {
  const hasRevision = history.some(({ number }) => number === revision);
  const message =
    revision === undefined
      ? `Belay is working on ${describeRelease(claim.storage)} (${operation}).`
      : `Running helm ${operation} for revision ${revision} of ${describeRelease(claim.storage)}.`;
  return { ...progressing(message), until: hasRevision ? 'recheck' : 'soon', fleeting: !hasRevision };
}

/** `lastError` is why the last try broke off. */
export function starting(claim: Claim, lastError: string | undefined): Saying {
  const subject = describeRelease(claim.storage);
  return progressing(
    lastError === undefined
      ? `${subject} is waiting for its turn.`
      : `The work on ${subject} broke off: ${sentence(lastError)} Belay tries again.`,
  );
}

export function awaitingGrant(claim: Claim): Saying {
  return progressing(`Waiting for the ownership manager to grant ${describeRelease(claim.storage)}.`);
}

export function conflict({ spec }: Ownership, location: number, chart?: string, mustAdopt = false): Saying {
  const owned = `${describeRelease(spec.release)} is owned by ${describeOwner(spec.owner)}`;
  const turn = location === 1 ? 'next in line' : `number ${location} in line`;
  const isLeaving = spec.phase === 'Releasing';
  const isOtherChart = chart !== undefined && spec.chart !== undefined && chart !== spec.chart.name;
  const then = isOtherChart ? 'installs its own chart' : 'takes over';
  const when = isLeaving ? 'that one has gone' : 'that one is deleted';
  const outlook = mustAdopt
    ? `${turn}, but that one's deletion policy is Orphan: with other inputs it takes over only if spec.adopt is true`
    : `${turn}${location === 1 ? ` and ${then} when ${when}` : ''}`;
  return {
    state: isLeaving ? 'retrying' : 'stalled',
    reason: 'OwnershipConflict',
    message: `${owned}${isLeaving ? ', which is being deleted' : ''}. This Release is ${outlook}. To run beside it instead, create it with another releaseName.`,
    until: 'recheck',
    event: 'ownership.conflicted',
  };
}

export function yields(claim: Claim, helmRelease: OwnerRef): Saying {
  return {
    state: 'stalled',
    reason: 'OwnershipConflict',
    message: `${describeRelease(claim.storage)} is driven by ${describeOwner(helmRelease)}, and a Release yields to Flux. To move it to Belay, set spec.adopt here, then suspend and delete the HelmRelease.`,
    until: 'recheck',
    event: 'ownership.conflicted',
  };
}

export function keptApart(claim: Claim, targetNamespace: string): Saying {
  const message = `${describeRelease(claim.storage)} has only its history here: Flux put its objects in namespace ${targetNamespace}. To adopt it, create this Release with that targetNamespace.`;
  return { state: 'stalled', reason: 'NotAdopted', message, until: 'recheck', event: 'ownership.conflicted' };
}

export function notOurs(claim: Claim, standing: 'closed' | 'taken', record?: Ownership): Saying {
  if (standing === 'closed') return notAdopted(claim, record);
  const message = `${describeRelease(claim.storage)} bears the stamp of another Release that still exists. Delete that one first, or create this one with another releaseName.`;
  return { ...CONFLICTED, reason: 'OwnershipConflict', message, fleeting: true };
}

export function notAdopted(claim: Claim, record?: Ownership): Saying {
  const subject = describeRelease(claim.storage);
  if (claim.adopt && isRestoredWaiter(claim)) {
    const message = `${subject} is another Release's, which this one was waiting for when it was backed up. Restore that one. To take the release over instead, remove the annotation ${WAITED_AS_ANNOTATION}.`;
    return { ...CONFLICTED, reason: 'NotAdopted', message };
  }
  const origin =
    record?.spec.phase === 'Orphaned'
      ? `was left behind by ${describeOwner(record.spec.owner)}`
      : 'exists, and this Release did not make it';
  const [running, wanted] = [claim.existing?.chartName, claim.chart.actual];
  const otherChart =
    running && wanted && running !== wanted
      ? ` It runs the chart ${running}, and this Release has another chart, ${wanted}: an upgrade would replace its objects.`
      : '';
  const message = `${subject} ${origin}.${otherChart} Set spec.adopt to true to take it over, or create this Release with another releaseName.`;
  return { ...CONFLICTED, reason: 'NotAdopted', message };
}

export function suspended(): Saying {
  const message = 'The Release differs from what is deployed, and is suspended. Unset spec.suspend to deploy it.';
  return { state: 'paused', reason: 'Suspended', message, until: 'change' };
}

export function unfinished(facts: Observed, { spec }: Ownership, operation: Unfinished): Saying {
  const { claim, now, stuckAfter, signOfLife: sign } = facts;
  const { revision, status } = operation;
  const subject = `Revision ${revision.number} of ${describeRelease(claim.storage)} is ${status}`;
  const author = authorOf(operation, spec, now);
  const hook = awaitedHook(operation, author, sign);
  const message = hook
    ? `${subject}. ${describeSign(hook)}`
    : author.by === 'someone else'
      ? `${subject}, and someone else's helm may still be running. If it stays unchanged, the plunger repairs it at ${toTimestamp(presumedDeadAt(revision, stuckAfter, sign))} (BELAY_STUCK_AFTER).`
      : `${subject}: Belay's own helm was interrupted. The plunger repairs it within BELAY_LEASE.`;
  return { ...progressing(message), reason: 'OperationInProgress' };
}

export function deployedTwice(claim: Claim): Saying {
  const message = `${describeRelease(claim.storage)} has more than one deployed revision. The plunger repairs that at once, and one upgrade follows.`;
  return { ...progressing(message), reason: 'OperationInProgress' };
}

export function noInputs({ problem, nextAt }: Wanted): Saying {
  // Every source of values is watched, so there is nothing to try again.
  if (problem?.reason === 'InvalidValues') {
    return {
      state: 'stalled',
      reason: problem.reason,
      message: problem.message,
      until: 'change',
      event: 'release.failed',
    };
  }
  return {
    state: problem?.permanent ? 'stalled' : 'retrying',
    reason: problem?.reason ?? 'ChartUnavailable',
    message: problem?.message ?? 'The chart cannot be had.',
    until: nextAt,
    nextAttemptAt: nextAt,
    event: 'release.failed',
  };
}

export function failed(facts: Observed, attempts: Attempts): Saying {
  const { reason, message, nextAt, denied, rollback, failedRevisions } = attempts;
  const pace = paceOf(facts, attempts);
  const nextAttemptAt = pace === 'stopped' ? undefined : Date.parse(nextAt);
  const afresh = `new values, a new chart or a new ${RETRY_ANNOTATION} annotation`;
  const next = {
    retrying: `Belay tries again by itself, and at once on ${afresh}.`,
    slowed: `The retries are spent (failed revisions: ${failedRevisions}). Belay goes on ever more slowly, and at once on ${afresh}.`,
    stopped: `The retries are spent (failed revisions: ${failedRevisions}). Belay tries again only on ${afresh}.`,
  }[pace];
  return {
    state: pace === 'retrying' ? 'retrying' : 'stalled',
    reason: reason as Reason,
    // A denial ends with a command to paste.
    message: reason === 'AccessDenied' ? message : [message, rollback?.outcome, next].filter(Boolean).join(' '),
    until: denied ? 'recheck' : (nextAttemptAt ?? 'change'),
    nextAttemptAt,
  };
}

export function awaitingDependencies({ unmet, cycle }: Dependencies): Saying {
  const message = `Waiting for its dependencies: ${listSome(unmet)}.${aboutCycle(cycle)}`;
  return { state: cycle ? 'stalled' : 'retrying', reason: 'DependencyNotReady', message, until: 'recheck' };
}

function aboutCycle(cycle: string[] | undefined): string {
  if (!cycle) return '';
  const shown = cycle.length > 12 ? [...cycle.slice(0, 10), '...', ...cycle.slice(-1)] : cycle;
  return ` Its dependencies form a cycle: ${shown.join(' -> ')}. Remove one of them from spec.dependsOn.`;
}

export function denied(message: string): Saying {
  return { state: 'stalled', reason: 'AccessDenied', message, until: 'recheck', event: 'release.failed' };
}

export function barred({ reason, message }: Failure, claim: Claim): Saying {
  return {
    state: reason === 'ClusterUnreachable' ? 'retrying' : 'stalled',
    reason,
    message: reason === 'AccessDenied' ? message : sentence(message),
    until: claim.refusal === undefined ? 'recheck' : 'change',
    event: 'release.failed',
  };
}

function progressing(message: string): Saying {
  return { state: 'working', reason: 'Progressing', message, until: 'recheck', fleeting: true };
}
