// What a set's status says.
import { OTHERS, type ReleaseSet, type RolloutStatus, type SetReason } from '@belay/api';
import { conditionsFor, currentReadiness, listSome, readyCondition, type StatusUpdate } from '@belay/releases';
import { describeMembers, describeRollout, READY_IN_PHASE, type Member, type RolloutDecision } from '@belay/rollout';
import type { MemberRelease, Target } from './facts';
import type { Unselected } from './rules/unselected';

type SetStatus = ReleaseSet['status'];

interface Summary extends Pick<StatusUpdate, 'state' | 'message'> {
  reason: SetReason;
}

/** A field that is absent keeps what the status has, and one that is undefined is removed. */
export type SetStatusUpdate = Summary & Omit<SetStatus, 'conditions' | 'observedGeneration'>;

export function statusFor(
  set: ReleaseSet,
  { state, reason, message, ...fields }: SetStatusUpdate,
  now: number,
): SetStatus {
  const defined = Object.entries({ ...set.status, ...fields }).filter(([, value]) => value !== undefined);
  return {
    ...Object.fromEntries(defined),
    observedGeneration: set.metadata.generation ?? 0,
    conditions: conditionsFor(set, { state, reason, message }, now),
  };
}

export function noTarget({ type, message }: Target & { ok: false }): Summary {
  if (type === 'ChartSlow') return { state: 'working', reason: 'Progressing', message };
  const state = type === 'InvalidTemplate' ? 'stalled' : 'retrying';
  return { state, reason: type, message: `No Release is changed. ${message}` };
}

export function noClusters(unselected: Unselected): Summary {
  const message = `spec.clusters.selector selects no Cluster, and no Secret with the key value, in this namespace.${aboutKept(unselected)}`;
  return { state: 'stalled', reason: 'NoClusters', message };
}

interface Notes {
  /** The clusters for which the template gives no Release. */
  invalid: readonly Member[];
  /** The Release of a cluster that the rollout waits for, and that does not answer. */
  skippable: MemberRelease | undefined;
  unselected: Unselected;
  caveat: string | undefined;
}

export function rollingOut(
  set: ReleaseSet,
  decision: RolloutDecision<Member>,
  members: readonly Member[],
  { invalid, skippable, unselected, caveat }: Notes,
): Summary {
  const { phase } = decision.status;
  const target = `releaseset/${set.metadata.name} -n ${set.metadata.namespace}`;
  const notes = aboutKept(unselected) + aboutEmptyStages(decision.status) + (caveat ? ` ${caveat}` : '');
  if (invalid.length > 0 && (phase === 'Blocked' || phase === 'Finished')) {
    const message = `The template gives no Release for cluster ${describeMembers(invalid, true)}${notes}`;
    return { state: 'stalled', reason: 'InvalidTemplate', message };
  }
  if (phase === 'Finished') {
    const summary = afterRollout(set, members);
    return { ...summary, message: summary.message + notes };
  }
  // The description may end with a command to paste.
  const message = `${notes} ${describeRollout(decision, members, { noun: 'cluster', target })}`.trimStart();
  const canSkip = phase === 'Blocked' && skippable && hasAnother(decision);
  const skip = canSkip
    ? ` To go on without it, run: belay suspend ${skippable.metadata.name} -n ${set.metadata.namespace}`
    : '';
  return { ...READY_IN_PHASE[phase], message: message + skip };
}

/** Whether the stage has a cluster that the rollout does not wait for. One must be left to try the change. */
function hasAnother({ status, stage, waitingFor }: RolloutDecision<Member>): boolean {
  return status.stages.some(({ name, members }) => name === stage && members > waitingFor.length);
}

function afterRollout({ spec }: ReleaseSet, members: readonly Member[]): Summary {
  const unready = members.filter(({ isReady, state }) => !isReady || state === 'failed');
  const unwell = unready.filter(({ state }) => state !== 'absent' && state !== 'progressing');
  if (unwell.length > 0)
    return { state: 'retrying', reason: 'ClustersNotReady', message: `Not ready: ${describeMembers(unwell, true)}` };
  const absent = unready.filter(({ state }) => state === 'absent');
  if (spec.suspend && absent.length > 0) {
    const message = `The set is suspended, so it makes no Release for cluster ${describeMembers(absent, false)}`;
    return { state: 'paused', reason: 'Suspended', message };
  }
  if (unready.length > 0)
    return {
      state: 'working',
      reason: 'Progressing',
      message: `Waiting for cluster ${describeMembers(unready, false)}`,
    };
  return { state: 'ready', reason: 'RolledOut', message: 'Every selected cluster has the template, and is ready.' };
}

function aboutKept({ kept, unlabelled }: Unselected): string {
  if (kept.length === 0) return '';
  const all = ` Not selected, and kept: ${listSome(kept)}.`;
  if (unlabelled.length === 0) return all;
  return `${all} Not uninstalled, because every label is gone: ${listSome(unlabelled)}. Put all its labels back at once, or delete its Release.`;
}

/** A mistyped selector leaves a stage empty, and the change then goes untried to the next. */
function aboutEmptyStages({ stages }: RolloutStatus): string {
  const empty = stages.filter(({ name, members }) => members === 0 && name !== OTHERS).map(({ name }) => name);
  return empty.length > 0 ? ` No cluster is in stage ${listSome(empty)}.` : '';
}

export function deleting(releases: ReadonlyMap<string, MemberRelease>): Summary {
  const left = [...releases.values()].map((release) => ({
    name: release.metadata.name,
    why: currentReadiness(release) === 'False' && release.status.cause && readyCondition(release)?.message,
  }));
  left.sort((a, b) => (a.name < b.name ? -1 : 1));
  const blocked = left.find(({ why }) => why);
  const message = `Waiting for its Releases to go: ${listSome(left.map(({ name }) => name))}.`;
  return {
    state: 'leaving',
    reason: 'Deleting',
    message: blocked ? `${message} ${blocked.name}: ${blocked.why}` : message,
  };
}
