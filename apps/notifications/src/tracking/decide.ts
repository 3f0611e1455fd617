import {
  WARNING_EVENTS,
  type EventSubject,
  type EventType,
  type Notification,
  type QueuedEvent,
  type TrackedProblem,
  type Tracking,
} from '@belay/api';
import type { ReceivedEvent } from '@belay/events';
import { hash, type Tenancy } from '@belay/releases';
import { isWaiting, LIMITS } from '../rules/queue';
import { mayHear, selects, wants } from '../rules/scope';
import { keyOf, type Finding, type Subject } from '../subjects/subject';
import { cut } from '../text';
import { follow, problemOfEvent, problemOfFinding } from './rules/problem';

/** Two clocks may differ by this much. An event from further ahead would outlast what is remembered of it. */
const CLOCK_SKEW = 60_000;

export interface Facts {
  notification: Notification;
  tenancy: Tenancy;
  /** By `keyOf`. An object that is not among them is gone, or of a kind that is not followed. */
  subjects: ReadonlyMap<string, Subject>;
  labelsOfDeleted: (object: EventSubject) => Record<string, string> | undefined;
  /** In any order, and with any repeats. */
  events: readonly ReceivedEvent[];
  now: number;
}

export interface Decision {
  tracking: Tracking;
  dropped: number;
  /** The objects on whose state a change rests. */
  changed: EventSubject[];
}

/** The tracking while it is worked on. */
interface TrackingDraft {
  since: number;
  problems: Map<string, TrackedProblem>;
  events: QueuedEvent[];
  seen: Map<string, number>;
  isFull: boolean;
  changed: EventSubject[];
}

/** Brings up to date what the receiver has to be told. Given its own result and the same facts, it changes nothing. */
export function decide(facts: Facts): Decision {
  const { metadata, status } = facts.notification;
  const { problems = [], events = [], seen = [] } = status.tracking ?? {};
  const draft: TrackingDraft = {
    since: sinceOf(facts),
    problems: new Map(problems.map((problem) => [problemKey(problem), problem])),
    events: [...events],
    seen: new Map(seen.map(({ key, until }) => [key, Date.parse(until)])),
    isFull: false,
    changed: [],
  };
  for (const problem of problems) followProblem(facts, draft, problem);
  for (const subject of facts.subjects.values()) findProblems(facts, draft, subject);
  for (const event of facts.events.toSorted((a, b) => Date.parse(a.time) - Date.parse(b.time)))
    takeEvent(facts, draft, event);
  return finish(draft, metadata.generation ?? 0, facts.now);
}

/** A Notification hears nothing of the time before it was made or last edited. */
function sinceOf({ notification: { metadata, status }, now }: Facts): number {
  if (status.tracking)
    return status.tracking.generation === metadata.generation ? Date.parse(status.tracking.since) : now;
  // The creation is known to the second. If it is seen at once, the events so far are older. If not, that whole
  // second counts as news, since a message too many is better than one too few.
  const created = Date.parse(metadata.creationTimestamp);
  return now < created + 2000 ? Math.min(now, created + 999) : created;
}

function problemKey({ object, type }: { object: EventSubject; type: EventType }): string {
  return `${type} ${keyOf(object)}`;
}

function seenKey(...parts: string[]): string {
  return hash(parts).slice(0, 16);
}

function covers({ notification, tenancy }: Facts, { object, labels }: Subject, type: EventType): boolean {
  return wants(notification, type) && mayHear(notification, object, tenancy) && selects(notification, labels);
}

function followProblem(facts: Facts, draft: TrackingDraft, problem: TrackedProblem): void {
  const subject = facts.subjects.get(keyOf(problem.object));
  const next = follow(problem, subject, {
    isCovered: subject !== undefined && covers(facts, subject, problem.type),
    isAlert: facts.notification.spec.format === 'Alertmanager',
    hasRoom: () => hasRoomToWait(draft),
    now: facts.now,
  });
  if (next === problem) return;
  draft.changed.push(problem.object);
  if (next) draft.problems.set(problemKey(problem), next);
  else draft.problems.delete(problemKey(problem));
  // An attempt that was under way can still fail after its object is gone.
  if (!next || next.end) draft.seen.set(seenKey(problemKey(problem)), facts.now + (subject ? 0 : LIMITS.eventAge));
}

function findProblems(facts: Facts, draft: TrackingDraft, subject: Subject): void {
  const { notification, now } = facts;
  for (const [type, finding] of Object.entries(subject.findings) as [EventType, Finding][]) {
    if (finding.state !== 'present' || !covers(facts, subject, type)) continue;
    if (draft.problems.has(problemKey({ object: subject.object, type }))) continue;
    const failure = draft.problems.get(problemKey({ object: subject.object, type: 'release.failed' }));
    const isOld = !notification.status.tracking && beganBefore(notification, subject, finding.since);
    // A rollout that failed for its workload has said already that the workload is unwell.
    const isKnown = type === 'release.degraded' && failure?.cause === 'WorkloadFailed' && !failure.end;
    // An alert says what is wrong now, and not what has happened.
    const isDue = notification.spec.format === 'Alertmanager' || !(isOld || isKnown);
    if (admits(facts, draft, subject, isDue)) add(draft, { ...problemOfFinding(subject, type, finding, now), isDue });
  }
}

/**
 * Both times are in whole seconds. Within one second, the resourceVersions give the order of the two writes, as long as
 * both kinds are in one etcd.
 */
function beganBefore({ metadata }: Notification, subject: Subject, since: number): boolean {
  const order =
    since - Date.parse(metadata.creationTimestamp) ||
    Number(subject.resourceVersion) - Number(metadata.resourceVersion);
  return order < 0;
}

function hasRoomToWait({ problems }: TrackingDraft): boolean {
  return [...problems.values()].filter(isWaiting).length < LIMITS.waitingProblems;
}

/** Whether there is room for one more problem. If it is the status that is full, the draft notes that. */
function admits(
  { notification }: Facts,
  draft: TrackingDraft,
  { object: { namespace } }: Subject,
  isDue: boolean,
): boolean {
  const neighbours = [...draft.problems.values()].filter(({ object }) => object.namespace === namespace).length;
  const isFull =
    draft.problems.size >= LIMITS.problems ||
    (namespace !== notification.metadata.namespace && neighbours >= LIMITS.problemsOfOtherNamespace);
  draft.isFull ||= isFull;
  return !isFull && (!isDue || hasRoomToWait(draft));
}

function add(draft: TrackingDraft, problem: TrackedProblem): void {
  draft.problems.set(problemKey(problem), problem);
  draft.changed.push(problem.object);
}

function takeEvent(facts: Facts, draft: TrackingDraft, event: ReceivedEvent): void {
  const { notification, now } = facts;
  const { type, object, reason } = event;
  const time = Date.parse(event.time);
  if (time <= draft.since || time < now - LIMITS.eventAge || time > now + CLOCK_SKEW) return;
  const subject = facts.subjects.get(keyOf(object));
  if (!isWanted(facts, subject, event)) return;

  const key = problemKey(event);
  // The attempts at one failure differ in their words. A Kubernetes Event has only the start of a long message.
  const repeat = seenKey(key, reason, type === 'release.failed' ? '' : event.message.slice(0, 1000));
  const isSeen = (seen: string): boolean => time <= (draft.seen.get(seen) ?? 0);
  if (draft.problems.has(key) || isSeen(seenKey(key)) || isSeen(repeat)) return;

  const finding = subject?.findings[type];
  if (subject && finding) {
    // The status may not show the problem yet, or it came and went while no replica was looking.
    if (finding.state !== 'absent' || time < finding.overBefore) {
      if (!admits(facts, draft, subject, true)) return;
      const problem = problemOfEvent(subject, event);
      add(draft, problem);
      followProblem(facts, draft, problem);
      return;
    }
    // The object looks well. The status of Belay's own kinds will show any problem that lasts, but for a failed repair.
    if (object.kind !== 'HelmRelease' && reason !== 'RepairFailed') return;
  }
  // The end of a problem has its own message.
  if (type === 'release.recovered' && wants(notification, 'release.degraded')) return;
  const { id, release, revision } = event;
  const message = cut(event.message, LIMITS.message);
  draft.events.push({ id, type, time: event.time, object, release, revision, reason, message });
  draft.seen.set(repeat, time + LIMITS.eventAge);
  draft.changed.push(object);
}

function isWanted(facts: Facts, subject: Subject | undefined, { type, object }: ReceivedEvent): boolean {
  const { notification, tenancy } = facts;
  if (subject) return covers(facts, subject, type);
  const labels = facts.labelsOfDeleted(object);
  // An orphan's owner may have gone while no replica ran. That warning is too grave to lose for want of its labels.
  const isSelected = selects(notification, labels) || (!labels && type === 'release.orphaned');
  return wants(notification, type) && mayHear(notification, object, tenancy) && isSelected;
}

function finish(draft: TrackingDraft, generation: number, now: number): Decision {
  const isWarning = ({ type }: QueuedEvent): number => Number(WARNING_EVENTS.includes(type));
  const kept = new Set(draft.events.toSorted((a, b) => isWarning(a) - isWarning(b)).slice(-LIMITS.waitingEvents));
  const seen = [...draft.seen].filter(([, until]) => until >= now - LIMITS.eventAge);
  // What is forgotten early must not come back as news, so all that has happened so far becomes the past.
  const isOverfull = seen.length > LIMITS.seen;
  const since = isOverfull ? now : draft.since;
  return {
    tracking: {
      generation,
      since: new Date(since).toISOString(),
      problems: [...draft.problems.values()],
      events: draft.events.filter((event) => kept.has(event)),
      seen: (isOverfull ? seen.slice(-LIMITS.seen / 2) : seen).map(([key, until]) => ({
        key,
        until: new Date(until).toISOString(),
      })),
      isFull: draft.isFull || undefined,
    },
    dropped: draft.events.length - kept.size,
    changed: draft.changed,
  };
}
