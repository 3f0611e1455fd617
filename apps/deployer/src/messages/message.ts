// What every status message has, and the timings that they share.
import { milliseconds, type Reason } from '@belay/api';
import { requeueAfter, resyncAfter, type Result } from '@belay/controller';
import type { EventType } from '@belay/events';
import { readyCondition, type Failure, type StatusUpdate } from '@belay/releases';
import type { Facts, Observed } from '../facts';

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

export const SHORT_DEBOUNCE = 1000;
const LONG_DEBOUNCE = 5000;

export function progressing(facts: Observed, message: string, reason: Reason = 'Progressing'): StatusMessage {
  return { state: 'working', reason, message, debounce: debounceOf(facts, reason), result: recheck(facts) };
}

/** A write can wait longer if only the message would change, or if a backlog has better uses for the API server. */
export function debounceOf(facts: Observed, reason: Reason): number {
  const { release, hasBacklog } = facts;
  const ready = readyCondition(release);
  const isOnlyMessage = ready?.reason === reason && ready.observedGeneration === release.metadata.generation;
  return isOnlyMessage || hasBacklog ? longDebounce(facts) : SHORT_DEBOUNCE;
}

export function longDebounce({ settings }: Facts): number {
  return Math.min(LONG_DEBOUNCE, settings.recheck);
}

export function recheck({ settings }: Facts): Result {
  return requeueAfter(settings.recheck);
}

/** Watches tell of most changes. This covers what is not watched: remote storage, the chart's source, drift and kept objects. */
export function untilChange({ release, record, desired, drift, kept, settings, now }: Observed): Result {
  const nextCrdCheck = Date.parse(record?.spec.crds?.nextAt ?? '');
  const nextDriftCheck = drift && drift.nextAt > now ? drift.nextAt : Infinity;
  const period = Math.min(milliseconds(release.spec.interval), kept ? settings.recheck : Infinity);
  return resyncAfter(
    Math.min(period, desired.nextAt - now, nextDriftCheck - now, nextCrdCheck > now ? nextCrdCheck - now : Infinity),
  );
}
