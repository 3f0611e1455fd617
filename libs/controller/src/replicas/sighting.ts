import type { Lease } from '@belay/k8s';
import { durationOf, isReleased } from './lease';

/** What one observer knows of one replica. Times are on the observer's monotonic clock. */
export interface Sighting {
  /** Undefined while there is no Lease. */
  lease: Lease | undefined;
  /** Tells the last renewal from any other, and outlasts the Lease. */
  renewal: string | undefined;
  /** When that renewal, or the absence of the Lease, was first seen. */
  since: number;
  /** The Lease's own, and still that when the Lease has gone. */
  duration: number;
  /**
   * - `found`: it was there when we first looked, and may be what a crash left.
   * - `active`: we saw it renewed.
   * - `expired`: a live read confirmed a whole duration with no change. A frozen replica can come back from this.
   * - `released`: its holder gave it up, for good.
   */
  state: 'found' | 'active' | 'expired' | 'released';
}

export function firstSighting(lease: Lease | undefined, now: number, defaultDuration: number): Sighting {
  if (!lease) return { lease, renewal: undefined, since: now, duration: defaultDuration, state: 'found' };
  const duration = durationOf(lease) ?? defaultDuration;
  return { lease, renewal: renewalOf(lease), since: now, duration, state: isReleased(lease) ? 'released' : 'found' };
}

export function nextSighting(previous: Sighting, lease: Lease | undefined, now: number): Sighting {
  if (!lease) {
    // Removing a dead Lease is housekeeping. But a live one may have been renewed, unseen, just before it went.
    return { ...previous, lease, since: previous.lease && !isDead(previous) ? now : previous.since };
  }
  if (renewalOf(lease) === previous.renewal || previous.state === 'released') {
    // Late news of a Lease that is known to be gone does not bring it back.
    return { ...previous, lease: previous.lease && lease };
  }
  const next = firstSighting(lease, now, previous.duration);
  return next.state === 'released' ? next : { ...next, state: 'active' };
}

export function isDead({ state }: Sighting): boolean {
  return state === 'expired' || state === 'released';
}

/** Whether the Lease has looked the same for its whole duration. */
export function isOverdue({ since, duration }: Sighting, now: number): boolean {
  return now - since >= duration;
}

// Not the resourceVersion, which a deletion or somebody's annotation changes too.
function renewalOf({ metadata, spec }: Lease): string {
  return `${metadata.uid} ${spec.renewTime}`;
}
