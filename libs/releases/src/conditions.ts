import { isDeepStrictEqual } from 'node:util';
import type { CauseType, Condition, Reason, Release, ReleaseStatus } from '@belay/api';
import type { KubeObject } from '@belay/k8s';
import { fitMessage, fitStatus } from './size';

/** What a Release's status should say. */
export interface StatusUpdate extends Omit<ReleaseStatus, 'conditions' | 'observedGeneration'> {
  /** `working`, `leaving` and `retrying` end by themselves, `stalled` needs a person, and `paused` was asked for. */
  state: 'ready' | 'working' | 'leaving' | 'retrying' | 'stalled' | 'paused';
  reason: Reason;
  message: string;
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

export function statusFor(
  release: Release,
  { state, reason, message, ...fields }: StatusUpdate,
  now: number,
): ReleaseStatus {
  const conditions = conditionsFor(release, { state, reason, message }, now);
  const defined = Object.entries(fields).filter(([, value]) => value !== undefined);
  return fitStatus({
    ...Object.fromEntries(defined),
    observedGeneration: release.metadata.generation ?? 0,
    conditions,
  });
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
