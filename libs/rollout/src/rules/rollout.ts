// The rule of a rollout in stages.
//
// No transaction spans two Releases, so the owner's status serializes the rollout: a member is written only after the
// status has given it a place. The caller keeps three rules, and then any number of replicas may act on stale caches:
//   1. If the decision says `needsLiveRead`, it lists the members live, after reading the owner, and decides again.
//   2. It stores `status` on condition that the owner is still at the version that was read, before any other write.
//   3. It writes a member on condition that its Release is still at the version that was read, with the stamp.
import type { RolloutStatus } from '@belay/api';
import { hash, toTimestamp } from '@belay/releases';
import type { Member, Stamp } from './member';
import { givePlaces, MAX_UPDATING, type Places } from './places';
import {
  countsAt,
  isPaused,
  isSetAside,
  needsApproval,
  resume,
  type Progress,
  type Rollout,
  type RolloutFacts,
  type StageStatus,
} from './progress';

export interface RolloutDecision<M extends Member> extends Pick<Places<M>, 'update'> {
  status: RolloutStatus;
  /** The stage that the rollout is at, or waits to start. */
  stage?: string;
  /** These get a Release, of the revision in the stamp. */
  create: { member: M; stamp: Stamp; isHeld: boolean }[];
  /** The members that the phase is about. */
  waitingFor: M[];
  /** When the soak ends, if nothing else changes. */
  soakEndsAt?: number;
  /** A stale view of the members could make this decision unsafe. */
  needsLiveRead: boolean;
}

export function decideRollout<M extends Member>(facts: RolloutFacts<M>): RolloutDecision<M> {
  const before = facts.status;
  const rollout = resume(facts);
  const isFinished = before?.phase === 'Finished' && before.id === rollout.id;
  const failed = isFinished ? [] : failedMembers(rollout);
  const isStopped = failed.length > 0 || facts.isSuspended === true;
  const wait = isFinished ? FINISHED : failed.length > 0 ? halted(rollout, failed) : advance(rollout);
  const { updating, update, isRoutine } = givePlaces(rollout, isStopped);

  const status: RolloutStatus = {
    id: rollout.id,
    revision: facts.revision,
    phase: wait.phase,
    ...(wait.plan && { plan: wait.plan }),
    stages: rollout.stages.map(summarize),
    ...(updating.length > 0 && { updating }),
    ...(failed.length > 0 && { failed: failed.slice(0, MAX_UPDATING).map(({ name }) => name) }),
  };
  const create = facts.isSuspended ? [] : joiners(rollout, failed.length > 0);
  const needsLiveRead =
    !isRoutine || milestonesOf(status) !== (before && milestonesOf(before)) || (create.length > 0 && !isFinished);
  const { stage, waitingFor, soakEndsAt } = wait;
  return { status, stage, update, create, waitingFor, soakEndsAt, needsLiveRead };
}

/** A member goes on halting the rollout until it is available, though a retry or a suspension hides its failure. */
function failedMembers<M extends Member>({ status, stages, id, revision, isShared }: Rollout<M>): M[] {
  const known = new Set(status?.revision === revision ? status.failed : []);
  return stages.flatMap((stage) =>
    stage.members.filter(({ name, state, isUpdated, stamp }) => {
      if (!isUpdated || state === 'available') return false;
      // Its owner may never fix a shared member, so suspending it is the way to go on without it.
      if (isShared && state === 'suspended') return false;
      const isBad = (state === 'failed' || state === 'rolled back') && stamp?.excuse !== state;
      // Going back to a revision that was good does not answer for the members that never left it.
      const isChanged = stamp?.revision === revision && (stamp.rollout === id || stage.revision !== revision);
      return known.has(name) || (isBad && isChanged);
    }),
  );
}

type Wait<M> = Pick<RolloutStatus, 'phase' | 'plan'> & { stage?: string; waitingFor: M[]; soakEndsAt?: number };

const FINISHED: Wait<never> = { phase: 'Finished', waitingFor: [] };

function halted<M extends Member>({ stages }: Rollout<M>, failed: M[]): Wait<M> {
  const stage = stages.findLast(({ startedAt }) => startedAt) ?? stages[0];
  return { phase: 'Halted', stage: stage?.spec.name, waitingFor: failed };
}

/** Starts each stage whose turn has come, and returns what the rollout then waits for. */
function advance<M extends Member>(rollout: Rollout<M>): Wait<M> {
  const { stages, id, revision, now } = rollout;
  for (const [index, stage] of stages.entries()) {
    const { name } = stage.spec;
    if (!stage.startedAt) {
      if (rollout.isSuspended) return { phase: 'Suspended', stage: name, waitingFor: [] };
      if (needsApproval(stage)) {
        const plan = hash([id, name]).slice(0, 12);
        if (rollout.approvedPlan !== plan) return { phase: 'AwaitingApproval', stage: name, plan, waitingFor: [] };
        stage.isApproved = true;
      }
      stage.startedAt = toTimestamp(now);
    }
    if (stages[index + 1]?.startedAt) continue;

    const own = outstanding(rollout, stage);
    const isTried = stage.members.some((member) => countsAt(member, stage) <= now);
    // A cluster that is dead for good must not leave those that join its stage with an ever older revision.
    if (own.length === 0 || (isTried && own.every((member) => isSetAside(rollout, member)))) stage.revision = revision;
    const wait = waitOf(rollout, stages.slice(0, index + 1));
    if (wait) return { ...wait, stage: name, ...(rollout.isSuspended && { phase: 'Suspended' }) };
  }
  return FINISHED;
}

/** The members that keep the next stage from starting. */
function outstanding<M extends Member>(rollout: Rollout<M>, stage: Progress<M>): M[] {
  const left = stage.members.filter((member) => countsAt(member, stage) > rollout.now);
  if (rollout.isShared) return left.filter((member) => !isSetAside(rollout, member));
  // A person may take members out of a stage, but one must be left to try the change.
  return stage.members.every(isPaused) ? left : left.filter((member) => !isPaused(member));
}

function waitOf<M extends Member>(rollout: Rollout<M>, started: Progress<M>[]): Wait<M> | undefined {
  const left = started.flatMap((stage) =>
    outstanding(rollout, stage).map((member) => ({ member, at: countsAt(member, stage) })),
  );
  if (left.length === 0) return undefined;
  const members = left.map(({ member }) => member);
  const isStuck = (member: M): boolean =>
    isSetAside(rollout, member) || (member.isUpdated && member.state === 'failed');
  const soaking = left.filter(({ at }) => at < Infinity);
  const busy = left.filter(({ member, at }) => at === Infinity && !isStuck(member)).map(({ member }) => member);
  if (busy.length > 0) return { phase: 'Progressing', waitingFor: busy };
  if (soaking.length === 0) return { phase: 'Blocked', waitingFor: members };
  const soakEndsAt = soaking.reduce((last, { at }) => Math.max(last, at), 0);
  return { phase: 'Soaking', waitingFor: soaking.map(({ member }) => member), soakEndsAt };
}

/** A member that joins gets what its stage has. If that is nothing yet, it is held, and waits for a place. */
function joiners<M extends Member>(rollout: Rollout<M>, isHalted: boolean): RolloutDecision<M>['create'] {
  const { stages, revision: today, isShared = false } = rollout;
  return stages.flatMap(({ spec, members, startedAt, revision: good }) => {
    const revision = joinerRevision({ startedAt, revision: good }, today, isHalted);
    const stamp: Stamp = { revision, rollout: rollout.id, stage: spec.name, ...(isShared && { excuse: 'failed' }) };
    const isHeld = good === undefined && !isShared;
    return members.filter(({ state }) => state === 'absent').map((member) => ({ member, stamp, isHeld }));
  });
}

export function joinerRevision(
  { startedAt, revision }: Pick<StageStatus, 'startedAt' | 'revision'>,
  today: string,
  isHalted: boolean,
): string {
  return revision === undefined || (startedAt && !isHalted) ? today : revision;
}

function summarize({ spec, members, startedAt, isApproved, revision }: Progress<Member>): StageStatus {
  return {
    name: spec.name,
    ...(startedAt && { startedAt }),
    ...(isApproved && { isApproved }),
    ...(revision && { revision }),
    members: members.length,
    updated: members.filter(({ isUpdated }) => isUpdated).length,
    ready: members.filter(({ isReady }) => isReady).length,
  };
}

/** What changes only on a live read: the start and end of a rollout, a stage or a halt, and the request for approval. */
function milestonesOf({ id, phase, plan, failed, stages }: RolloutStatus): string {
  const progress = stages.map(({ startedAt, revision }) => [startedAt, revision]);
  return JSON.stringify([id, phase === 'Finished' ? phase : undefined, plan, Boolean(failed), progress]);
}
