import type { Notification, NotificationReason, NotificationStatus, TrackedProblem, Tracking } from '@belay/api';
import type { Settings } from '@belay/controller';
import { backoff } from '@belay/k8s';
import { conditionsFor, type Tenancy } from '@belay/releases';
import { addDropped, isWaiting, LIMITS, withoutStale } from '../rules/queue';
import { hearsEveryNamespace } from '../rules/scope';
import { keyOf } from '../subjects/subject';
import { cut } from '../text';
import type { Item } from './message';
import type { ReceiverRead } from './observe';

const MINUTE = 60_000;
const LONGEST_RETRY_AFTER = 24 * 60 * MINUTE;

export interface Facts {
  notification: Notification;
  tracking: Tracking;
  secret: ReceiverRead;
  settings: Tenancy & Pick<Settings, 'recheck' | 'retryMax'>;
  now: number;
}

export type DeliveryOutcome =
  { result: 'Delivered' } | { result: 'Failed'; error: string; isRefusal?: boolean; retryAfter?: number };

export interface Decision {
  /** What to write before anything is sent. */
  status: NotificationStatus;
  dropped: number;
  /** What to send now, if anything. */
  items: Item[];
  /** If there is nothing to send, the time until the next reconcile. */
  wait: number;
}

export function decide(facts: Facts): Decision {
  const { notification, secret, settings, now } = facts;
  const before = notification.status;
  const { tracking, dropped } = withoutStale(notification, facts.tracking, settings, now);
  // Another Secret may name another receiver, so the wait for the last one is over.
  const retry = before.retry?.secretVersion === secret.secretVersion ? before.retry : undefined;
  const status = withConditions(facts, { ...before, tracking, retry, dropped: addDropped(before.dropped, dropped) });
  const waitFor = (wait: number): Decision => ({ status, dropped, items: [], wait });

  if ('problem' in secret) return waitFor(settings.recheck);
  const untilRetry = retry ? Date.parse(retry.at) - now : 0;
  if (untilRetry > 0) return waitFor(Math.min(untilRetry, settings.recheck));

  const resendInterval = Math.min(6 * settings.recheck, MINUTE);
  const isAlert = notification.spec.format === 'Alertmanager';
  const waiting = waitingItems(tracking, isAlert);
  if (!isAlert) return { ...waitFor(resendInterval), items: waiting.slice(0, 1) };

  // Alertmanager forgets an alert that is not sent again, and all of them when it restarts.
  const firing = tracking.problems
    .filter((entry) => !isWaiting(entry))
    .map((entry) => ({ phase: 'start', entry }) as const);
  const untilResend = retry ? 0 : Date.parse(before.lastDelivery?.time ?? '') + resendInterval - now;
  if (waiting.length === 0 && untilResend > 0) return waitFor(untilResend);
  return { ...waitFor(resendInterval), items: [...waiting, ...firing] };
}

/** Oldest first. A message that was refused goes behind the others, so that it holds none of them up for good. */
function waitingItems({ problems, events }: Tracking, isAlert: boolean): Item[] {
  const items = [
    ...problems.flatMap((entry): Item | [] => {
      // An alert that is over goes only as resolved.
      if (entry.isDue && !(isAlert && entry.end)) return { phase: 'start', entry };
      return entry.end ? { phase: 'end', entry, end: entry.end } : [];
    }),
    ...events.map((entry): Item => ({ phase: 'event', entry })),
  ];
  const timeOf = (item: Item): number =>
    Date.parse(item.entry.refusedAt ?? (item.phase === 'end' ? item.end : item.entry).time);
  return items.sort((a, b) => timeOf(a) - timeOf(b));
}

/** The status after `items` were sent. The tracking in `facts` may have changed since they were chosen. */
export function afterDelivery(
  facts: Facts,
  items: readonly [Item, ...Item[]],
  outcome: DeliveryOutcome,
): NotificationStatus {
  const { notification, tracking, secret, settings, now } = facts;
  const time = new Date(now).toISOString();
  const [{ entry: first, phase }] = items;
  const lastDelivery = { time, result: outcome.result, type: first.type, isEnd: phase === 'end', object: first.object };
  if (outcome.result === 'Delivered')
    return withConditions(facts, {
      ...notification.status,
      lastDelivery,
      retry: undefined,
      tracking: markDelivered(tracking, items),
    });

  const failures = (notification.status.retry?.failures ?? 0) + 1;
  const pause = backoff(failures, { base: 1000, max: Math.min(settings.retryMax, MINUTE) });
  const wait = Math.max(pause, Math.min(outcome.retryAfter ?? 0, LONGEST_RETRY_AFTER));
  const mark = <T extends { id: string }>(entry: T): T =>
    outcome.isRefusal && entry.id === first.id ? { ...entry, refusedAt: time } : entry;
  return withConditions(facts, {
    ...notification.status,
    lastDelivery: { ...lastDelivery, error: outcome.error },
    retry: { at: new Date(now + wait).toISOString(), failures, secretVersion: secret.secretVersion },
    tracking: { ...tracking, problems: tracking.problems.map(mark), events: tracking.events.map(mark) },
  });
}

function markDelivered(tracking: Tracking, items: readonly Item[]): Tracking {
  const nameOf = ({ type, object }: Item['entry']): string => type + keyOf(object);
  const sent = new Map(items.filter(({ phase }) => phase !== 'event').map((item) => [nameOf(item.entry), item]));
  const problems = tracking.problems.flatMap((problem): TrackedProblem | [] => {
    const item = sent.get(nameOf(problem));
    if (!item) return problem;
    // The problem has begun again while the message was on its way, and that is still to be told.
    if (item.entry.id !== problem.id) return { ...problem, isTold: item.phase === 'start' };
    if (item.phase === 'end') return [];
    const message = cut(problem.message, LIMITS.keptMessage);
    return { ...problem, message, isDue: false, isTold: true, refusedAt: undefined };
  });
  const ids = new Set(items.map(({ entry }) => entry.id));
  return { ...tracking, problems, events: tracking.events.filter(({ id }) => !ids.has(id)) };
}

type TrackedStatus = NotificationStatus & { tracking: Tracking };

function withConditions(facts: Facts, status: TrackedStatus): NotificationStatus {
  const { notification, now } = facts;
  const conditions = conditionsFor(notification, readiness(facts, status), now);
  return { ...status, observedGeneration: notification.metadata.generation ?? 0, conditions };
}

/** The first rule that applies wins. */
function readiness(
  { notification, secret, settings }: Facts,
  { retry, lastDelivery, tracking }: TrackedStatus,
): { state: 'ready' | 'retrying' | 'stalled'; reason: NotificationReason; message: string } {
  const { metadata, spec } = notification;
  if ('problem' in secret) return { state: 'stalled', reason: 'InvalidSecret', message: secret.problem };
  if (spec.allNamespaces && !hearsEveryNamespace(notification, settings)) {
    const message = `It hears only of namespace ${metadata.namespace}. Unset spec.allNamespaces, or have an administrator add ${metadata.namespace} to BELAY_TRUSTED_NAMESPACES.`;
    return { state: 'stalled', reason: 'AccessDenied', message };
  }
  if (retry)
    return {
      state: 'retrying',
      reason: 'DeliveryFailed',
      message: `${lastDelivery?.error} Belay tries again by itself.`,
    };
  if (tracking.isFull) {
    const message =
      'There are more problems than it can follow. The others are reported as these end. See them all with: belay status -A';
    return { state: 'retrying', reason: 'TooManyProblems', message };
  }
  return { state: 'ready', reason: 'Active', message: `Events are delivered in the format ${spec.format}.` };
}
