// What waits in a Notification's status, and the bounds on it. docs/notifications.md gives them to users.
import type { Notification, TrackedProblem, Tracking } from '@belay/api';
import type { Tenancy } from '@belay/releases';
import { mayHear } from './scope';

const MINUTE = 60_000;

export const LIMITS = {
  /** These two keep the status well below what etcd stores, and one namespace from crowding out all others. */
  problems: 500,
  problemsOfOtherNamespace: 250,
  /** Further problems wait in the status of their objects, and are forgotten if they end there. */
  waitingProblems: 50,
  waitingEvents: 50,
  seen: 300,
  /** In bytes: a text that waits, and one that is kept only in case its object's status has none. */
  message: 1500,
  keptMessage: 300,
  /** How long a problem that has ended is still worth telling a receiver that never knew of it. */
  endedProblemAge: 15 * MINUTE,
  /** How long any other event is worth telling, and how long an equal one counts as its repeat. */
  eventAge: 60 * MINUTE,
};

export function isWaiting({ isDue, end }: TrackedProblem): boolean {
  return isDue || end !== undefined;
}

export function countWaiting({ problems, events }: Tracking): number {
  return problems.filter(isWaiting).length + events.length;
}

/** Leaves out old news, and all that a namespace which is no longer trusted may not hear. */
export function withoutStale(
  notification: Notification,
  tracking: Tracking,
  tenancy: Tenancy,
  now: number,
): { tracking: Tracking; dropped: number } {
  const isOld = (time: string, age: number): boolean => now - Date.parse(time) > age;
  const problems = tracking.problems
    .filter(({ object }) => mayHear(notification, object, tenancy))
    .flatMap((problem) => {
      if (!problem.end || !isOld(problem.end.time, LIMITS.endedProblemAge)) return problem;
      // A receiver that knows of a problem gets its end, however late.
      return problem.isTold ? { ...problem, isDue: false } : [];
    });
  const events = tracking.events.filter(
    ({ object, time }) => mayHear(notification, object, tenancy) && !isOld(time, LIMITS.eventAge),
  );
  const kept = { ...tracking, problems, events };
  return { tracking: kept, dropped: countWaiting(tracking) - countWaiting(kept) };
}

export function addDropped(before: number | undefined, more: number): number | undefined {
  return (before ?? 0) + more || undefined;
}
