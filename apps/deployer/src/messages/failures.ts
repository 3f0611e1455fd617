// The status of a Release that cannot be deployed.
import { causeOfAttempts, RETRY_ANNOTATION, type Attempts, type Permission, type Reason } from '@belay/api';
import { done, requeueAfter } from '@belay/controller';
import { chartUnavailable } from '@belay/inputs';
import { accessDenied, requestedRollback } from '@belay/releases';
import type { Inaccessible, Observed } from '../facts';
import { remediationOf, retryStateOf } from '../rules/remediation';
import { longDebounce, progressing, recheck, untilChange, type StatusMessage } from './message';

export function noInputs(facts: Observed): StatusMessage {
  const { awaited, isFetching, nextAt } = facts.desired;
  const problem =
    facts.desired.problem ?? awaited ?? chartUnavailable('The chart is unavailable.', { permanent: false });
  const { reason, cause, message, permanent } = problem;
  if (cause.type === 'ChartSlow' || cause.type === 'SourcePending') return { ...progressing(facts, message), cause };
  const state = permanent ? 'stalled' : 'retrying';
  const status = { state, reason, cause, message, event: 'release.failed' } as const;
  // A source that is applied together with its Release is missing or failing for a moment.
  if (cause.type === 'SourceNotReady') return { ...status, debounce: longDebounce(facts), result: untilChange(facts) };
  if (cause.type === 'SourceForbidden') return { ...status, result: recheck(facts) };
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
  const { retryInterval } = remediationOf(facts);
  const pace = retryInterval ? `every ${retryInterval}` : 'with a growing back-off';
  const next = {
    retrying: `Belay tries again by itself, and at once on ${afresh}.`,
    slowed: `No retries are left (failed attempts: ${failedRevisions}). Belay keeps trying ${pace}, and at once on ${afresh}.`,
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
