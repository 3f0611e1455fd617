import type { Lease } from '@belay/k8s';
import { durationOf, isReleased } from './lease';

/** What one observer knows of one replica. Times are on the observer's monotonic clock. */
export interface LeaseObservation {
  /** Undefined while there is no Lease. */
  lease: Lease | undefined;
  /** Identifies the last renewal. It is kept after the Lease is deleted. */
  renewal: string | undefined;
  /** When that renewal, or the absence of the Lease, was first seen. */
  since: number;
  /** The Lease's duration. It is kept after the Lease is deleted. */
  duration: number;
  /**
   * - `found`: the Lease was there when we started, and may be left over from a crash.
   * - `active`: we have seen the Lease renewed.
   * - `expired`: a live read confirmed a whole duration with no change. A frozen replica can come back from this.
   * - `released`: its holder gave it up, for good.
   */
  state: 'found' | 'active' | 'expired' | 'released';
}

export function firstObservation(lease: Lease | undefined, now: number, defaultDuration: number): LeaseObservation {
  if (!lease) return { lease, renewal: undefined, since: now, duration: defaultDuration, state: 'found' };
  const duration = durationOf(lease) ?? defaultDuration;
  return { lease, renewal: renewalOf(lease), since: now, duration, state: isReleased(lease) ? 'released' : 'found' };
}

export function nextObservation(previous: LeaseObservation, lease: Lease | undefined, now: number): LeaseObservation {
  if (!lease) {
    // Deleting a dead replica's Lease changes nothing. A live replica may have renewed its Lease just before the
    // deletion without our seeing it, so its duration starts again.
    return { ...previous, lease, since: previous.lease && !isDead(previous) ? now : previous.since };
  }
  if (renewalOf(lease) === previous.renewal || previous.state === 'released') {
    // A delayed watch event must not bring back a Lease that is known to be deleted.
    return { ...previous, lease: previous.lease && lease };
  }
  const next = firstObservation(lease, now, previous.duration);
  return next.state === 'released' ? next : { ...next, state: 'active' };
}

export function isDead({ state }: LeaseObservation): boolean {
  return state === 'expired' || state === 'released';
}

/** Whether the Lease has looked the same for its whole duration. */
export function isOverdue({ since, duration }: LeaseObservation, now: number): boolean {
  return now - since >= duration;
}

// The resourceVersion cannot identify a renewal, because a deletion or a new annotation changes it too.
function renewalOf({ metadata, spec }: Lease): string {
  return `${metadata.uid} ${spec.renewTime}`;
}
