// The life of one problem: a message when it begins, none while it is retried, and one when it ends.
import type { EventType, TrackedProblem } from '@belay/api';
import type { ReceivedEvent } from '@belay/events';
import { hash } from '@belay/releases';
import { LIMITS } from '../../rules/queue';
import type { Finding, Subject } from '../../subjects/subject';
import { cut } from '../../text';

type Present = Extract<Finding, { state: 'present' }>;
type End = Omit<NonNullable<TrackedProblem['end']>, 'time'>;

export interface Circumstances {
  /** Whether the Notification still asks for this problem of this object. */
  isCovered: boolean;
  /** Whether the receiver holds it as an alert, which has to be resolved. */
  isAlert: boolean;
  /** Whether one more message may wait. */
  hasRoom: () => boolean;
  now: number;
}

const DELETED: End = { isRecovery: false, reason: 'Deleted', message: 'It has been deleted.' };
const UNSELECTED: End = { isRecovery: false, reason: 'Unselected', message: 'The Notification no longer selects it.' };

export function problemOfFinding(subject: Subject, type: EventType, finding: Present, now: number): TrackedProblem {
  const { object, release, revision } = subject;
  const { reason, cause } = finding;
  const [time, message] = [new Date(now).toISOString(), cut(finding.message, LIMITS.message)];
  const id = hash([object.uid, type, time]).slice(0, 32);
  const reported = reportOf(finding, []);
  return { id, type, time, object, release, revision, reason, message, cause, isDue: true, isTold: false, reported };
}

export function problemOfEvent({ object }: Subject, event: ReceivedEvent): TrackedProblem {
  const { id, type, time, release, revision, reason } = event;
  const message = cut(event.message, LIMITS.message);
  return { id, type, time, object, release, revision, reason, message, isDue: true, isTold: false };
}

/** Returns the problem itself if nothing has changed, and undefined if nothing more is to be said of it. */
export function follow(
  problem: TrackedProblem,
  subject: Subject | undefined,
  { isCovered, isAlert, hasRoom, now }: Circumstances,
): TrackedProblem | undefined {
  if (!subject) return ended(problem, DELETED, now);
  if (!isCovered) return isAlert ? ended(problem, UNSELECTED, now) : undefined;
  const finding = subject.findings[problem.type];
  if (finding?.state === 'absent') return ended(problem, finding, now);
  if (finding?.state !== 'present') return problem;

  const afresh = (): TrackedProblem => ({
    ...problemOfFinding(subject, problem.type, finding, now),
    isTold: problem.isTold,
  });
  // It is back before its end was told. However often it does that in an outage, one message waits.
  if (problem.end) return afresh();
  // An event has reported it, and the status has now caught up.
  if (!problem.reported) return { ...problem, cause: finding.cause, reported: reportOf(finding, []) };
  if (problem.type !== 'release.failed' || !isAnotherFailure(problem.reported, finding) || !hasRoom()) return problem;
  return { ...afresh(), reported: reportOf(finding, problem.reported.reasons) };
}

/** Retries may differ in their words, and may go back and forth between reasons. An edit that changes neither is no news. */
function isAnotherFailure(
  { generation, digest, reasons }: NonNullable<TrackedProblem['reported']>,
  finding: Present,
): boolean {
  return !reasons.includes(finding.reason) || (generation !== finding.generation && digest !== digestOf(finding));
}

function reportOf(finding: Present, before: string[]): TrackedProblem['reported'] {
  const reasons = [...new Set([...before, finding.reason])];
  return { generation: finding.generation, digest: digestOf(finding), reasons };
}

function digestOf({ summary }: Present): string {
  return hash(summary).slice(0, 12);
}

function ended(problem: TrackedProblem, { isRecovery, reason, message }: End, now: number): TrackedProblem | undefined {
  if (problem.end) return problem;
  if (!problem.isDue && !problem.isTold) return undefined;
  // Alertmanager refuses an alert that ends before it starts, and another replica's clock may be ahead.
  const time = new Date(Math.max(now, Date.parse(problem.time))).toISOString();
  return { ...problem, end: { time, isRecovery, reason, message: cut(message, LIMITS.keptMessage) } };
}
