import { isDeepStrictEqual } from 'node:util';
import type { AnyObject } from '@belay/k8s';
import type { AuditedWrite } from '../harness';
import { toChanges, type ObjectChange } from './changes';
import {
  partOf,
  snapshotOf,
  type ReleasePart,
  type DecodedRevision,
  type ReleaseSnapshot,
  type StoredObject,
} from './snapshot';
import { appOfReplica, leaseGapsOf, type LeaseGap } from './lease-gaps';

/** The API server's own record of a run. */
export interface Evidence {
  writes: readonly AuditedWrite[];
  /** The objects that exist at the end of the run. */
  objects: readonly StoredObject[];
  /** `BELAY_STUCK_AFTER`, in milliseconds. */
  stuckAfter: number;
}

/** One change to one part of a Helm release. */
export interface TimelineStep extends ObjectChange {
  was: ReleasePart | undefined;
  is: ReleasePart | undefined;
  /** The release just before this step. */
  snapshot: ReleaseSnapshot;
  /** When the lock that the record held before this step was requested. */
  lockedAt: number | undefined;
  /** Set if the step took the lock from another replica. `gap` is undefined if that replica's Lease had not expired. */
  takesLockFrom?: { replica: string; gap: LeaseGap | undefined };
  /** The write reached an object after its replica had lost the lock in a freeze. No write to storage counts as late. */
  isLate: boolean;
}

/** All that happened to one Helm release. */
export interface ReleaseTimeline {
  release: string;
  steps: TimelineStep[];
  end: ReleaseSnapshot;
  stuckAfter: number;
  /** Whether the audit log adds up to the final objects. */
  isComplete: boolean;
}

/** Yields a message for each violation that it finds in a timeline. */
export type Invariant = (timeline: ReleaseTimeline) => Iterable<string>;

export function timelinesOf({ writes, objects, stuckAfter }: Evidence): ReleaseTimeline[] {
  const changes = toChanges(writes);
  const gaps = leaseGapsOf(changes);
  const drafts = new Map<string, TimelineDraft>();
  const draftOf = (release: string): TimelineDraft => {
    const draft = drafts.get(release) ?? { steps: [], parts: new Map(), left: [] };
    drafts.set(release, draft);
    return draft;
  };

  const known = new Map<AnyObject | undefined, ReleasePart | undefined>();
  for (const change of changes) {
    const was = known.get(change.before);
    const is = change.after && partOf({ resource: change.resource, object: change.after });
    if (is) known.set(change.after, is);
    const release = (is ?? was)?.release;
    if (release !== undefined) appendStep(draftOf(release), { ...change, was, is }, gaps);
  }
  for (const part of objects.flatMap((stored) => partOf(stored) ?? [])) draftOf(part.release).left.push(part);

  return [...drafts].map(([release, { steps, parts, left }]) => {
    const isComplete = isDeepStrictEqual(new Set(parts.keys()), new Set(left.map(({ uid }) => uid)));
    return { release, steps, end: snapshotOf(left), stuckAfter, isComplete };
  });
}

interface TimelineDraft {
  steps: TimelineStep[];
  /** The parts of the release by UID, as the steps so far leave them. */
  parts: Map<string, ReleasePart>;
  lockedAt?: number;
  left: ReleasePart[];
}

function appendStep(
  draft: TimelineDraft,
  change: ObjectChange & Pick<TimelineStep, 'was' | 'is'>,
  gaps: Map<string, LeaseGap[]>,
): void {
  const { was, is, at, done, app } = change;
  const { steps, parts, lockedAt } = draft;
  const step: TimelineStep = { ...change, snapshot: snapshotOf([...parts.values()]), lockedAt, isLate: false };
  step.isLate = isLate(step, steps);

  const [before, after] = [was, is].map((part) => (part?.role === 'record' ? part.record.spec.lock : undefined));
  if (!isDeepStrictEqual(before, after)) {
    draft.lockedAt = after && at;
    const isFreedByHolder = !after && app === appOfReplica(before?.replica);
    if (before && before.replica !== after?.replica && !isFreedByHolder) {
      const spans = ({ expired, ended }: LeaseGap): boolean => expired <= done && ended >= (lockedAt ?? 0);
      step.takesLockFrom = { replica: before.replica, gap: gaps.get(before.replica)?.findLast(spans) };
    }
  }
  if (is) parts.set(is.uid, is);
  else if (was) parts.delete(was.uid);
  steps.push(step);
}

/** The audit log names the app and not the replica, so no write is late while a replica of its app holds the lock. */
function isLate(step: TimelineStep, earlier: readonly TimelineStep[]): boolean {
  const holder = step.snapshot.record?.spec.lock?.replica;
  if (!touchesRelease(step) || (step.is ?? step.was)?.role === 'revision' || appOfReplica(holder) === step.app) {
    return false;
  }
  return earlier.some(({ takesLockFrom }) => {
    if (!takesLockFrom?.gap || appOfReplica(takesLockFrom.replica) !== step.app) return false;
    const { ended, lease } = takesLockFrom.gap;
    return ended < Infinity && step.at <= ended + lease;
  });
}

/** Whether Belay changes Helm's storage, the workload or a hook in this step. */
export function touchesRelease({ app, was, is }: TimelineStep): boolean {
  const role = (is ?? was)?.role;
  return app !== undefined && (role === 'revision' || role === 'workload' || role === 'hook');
}

export function revisionsOf({ was, is }: TimelineStep): { was?: DecodedRevision; is?: DecodedRevision } {
  return {
    was: was?.role === 'revision' ? was.revision : undefined,
    is: is?.role === 'revision' ? is.revision : undefined,
  };
}

/** As in "at 09:15:02.114 the deployer changed secrets sh.helm.release.v1.web.v2". */
export function describe({ at, app, resource, before, after }: ObjectChange): string {
  const who = app ? `the ${app}` : 'somebody else';
  const verb = before ? (after ? 'changed' : 'deleted') : 'created';
  return `at ${new Date(at).toISOString().slice(11, 23)} ${who} ${verb} ${resource} ${(after ?? before)?.metadata.name}`;
}
