import { isDeepStrictEqual } from 'node:util';
import type { CauseType, Condition, HealthReason, HealthStatus, Reason, Release, ReleaseStatus } from '@belay/api';
import type { KubeObject } from '@belay/k8s';
import { fitMessage, fitStatus } from './size';

/** What a Release's status should say. */
export interface StatusUpdate extends Omit<ReleaseStatus, 'conditions' | 'observedGeneration'> {
  /** `working`, `leaving` and `retrying` end by themselves, `stalled` needs a person, and `paused` was asked for. */
  state: 'ready' | 'working' | 'leaving' | 'retrying' | 'stalled' | 'paused';
  reason: Reason;
  message: string;
  /** The condition `Healthy`, which goes with `health`. */
  healthy?: Pick<Condition, 'status' | 'message'> & { reason: HealthReason };
}

const CONDITIONS: Record<StatusUpdate['state'], Record<string, Condition['status']>> = {
  ready: { Ready: 'True' },
  working: { Ready: 'Unknown', Reconciling: 'True' },
  leaving: { Ready: 'False', Reconciling: 'True' },
  retrying: { Ready: 'False', Reconciling: 'True' },
  stalled: { Ready: 'False', Stalled: 'True' },
  paused: { Ready: 'False' },
};
const OUR_CONDITIONS = new Set(Object.values(CONDITIONS).flatMap(Object.keys));
const HEALTHY = 'Healthy';

export function statusFor(
  release: Release,
  { state, reason, message, healthy, ...fields }: StatusUpdate,
  now: number,
): ReleaseStatus {
  const conditions = conditionsFor(release, { state, reason, message }, now).filter(({ type }) => type !== HEALTHY);
  const condition = healthy && healthyConditionFor(release, healthy, fields.health, now);
  if (condition) conditions.push(condition);
  const health = fields.health && withFirstHealthy(release, fields.health, condition);
  const defined = Object.entries({ ...fields, health }).filter(([, value]) => value !== undefined);
  return fitStatus({
    ...Object.fromEntries(defined),
    observedGeneration: release.metadata.generation ?? 0,
    conditions,
  });
}

/** A scale-up makes `Healthy` unknown for a while. This time outlasts that, so that a busy workload can end a soak. */
function withFirstHealthy(
  release: Release,
  { firstHealthyAt: _, ...health }: HealthStatus,
  healthy: Condition | undefined,
): HealthStatus {
  const before = release.status.health;
  const isUnbroken = healthy?.status === 'True' || healthy?.reason === 'Progressing';
  const earlier = isUnbroken && before?.revisionUid === health.revisionUid ? before.firstHealthyAt : undefined;
  const firstHealthyAt = earlier ?? (healthy?.status === 'True' ? healthy.lastTransitionTime : undefined);
  return { ...health, ...(firstHealthyAt && { firstHealthyAt }) };
}

/** The time of a `True` says for how long this revision has been healthy, so it starts again with each revision. */
function healthyConditionFor(
  release: Release,
  healthy: NonNullable<StatusUpdate['healthy']>,
  health: StatusUpdate['health'],
  now: number,
): Condition {
  const before = healthyCondition(release);
  const isOfSameRevision = release.status.health?.revisionUid === health?.revisionUid;
  const lasts = before?.status === healthy.status && (healthy.status !== 'True' || isOfSameRevision);
  const lastTransitionTime = lasts ? before.lastTransitionTime : toTimestamp(now);
  return { type: HEALTHY, ...healthy, observedGeneration: release.metadata.generation ?? 0, lastTransitionTime };
}

/** Returns the conditions for any of Belay's objects in this state. The conditions of other writers are kept. */
export function conditionsFor(
  { metadata, status: { conditions: before } }: KubeObject & { status: { conditions: Condition[] } },
  { state, reason, message }: Pick<StatusUpdate, 'state' | 'message'> & { reason: string },
  now: number,
): Condition[] {
  const observedGeneration = metadata.generation ?? 0;
  const ours = Object.entries(CONDITIONS[state]).map(([type, status]): Condition => {
    const since = before.find((old) => old.type === type && old.status === status)?.lastTransitionTime;
    return {
      type,
      status,
      reason,
      message: fitMessage(message),
      observedGeneration,
      lastTransitionTime: since ?? toTimestamp(now),
    };
  });
  return [...ours, ...before.filter(({ type }) => !OUR_CONDITIONS.has(type))];
}

export function isStatusCurrent(release: Release, update: StatusUpdate): boolean {
  return isDeepStrictEqual(release.status, statusFor(release, update, 0));
}

export function readyCondition(release: Release): Condition | undefined {
  return release.status.conditions.find(({ type }) => type === 'Ready');
}

export function healthyCondition(release: Release): Condition | undefined {
  return release.status.conditions.find(({ type }) => type === HEALTHY);
}

export function toTimestamp(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
}

/** Returns the type of the cause, unless the status is about an earlier generation. */
export function currentCause({ metadata, status }: Release): CauseType | undefined {
  return status.observedGeneration === metadata.generation ? status.cause?.type : undefined;
}

/** Returns the status of the `Ready` condition, unless the status is about an earlier generation. */
export function currentReadiness(release: Release): Condition['status'] | undefined {
  return release.status.observedGeneration === release.metadata.generation
    ? readyCondition(release)?.status
    : undefined;
}
