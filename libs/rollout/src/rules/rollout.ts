// The rule of a rollout in stages.
//
// No transaction spans two Releases, so the owner's status serializes the rollout: a member is written only after the
// status has given it a place. The caller keeps three rules, and then any number of replicas may act on stale caches:
//   1. If the decision says `needsLiveRead`, it lists the members live, after reading the owner, and decides again.
//   2. It stores `status` on condition that the owner is still at the version that was read, before any other write.
//   3. It writes a member on condition that its Release is still at the version that was read, with the stamp.
import { milliseconds, type RolloutSpec, type RolloutStatus, type Stage } from '@belay/api';
import { hash, sortedBy, toTimestamp } from '@belay/releases';
import type { Member, Stamp } from './member';
import { stageIndexOf, stagesOf } from './selector';

export interface RolloutFacts<M extends Member> {
  /** The object whose status holds the rollout. */
  owner: { uid: string; resourceVersion: string };
  spec: RolloutSpec | undefined;
  status: RolloutStatus | undefined;
  /** A hash of all that goes by stages. */
  revision: string;
  members: readonly M[];
  /** The plan that the owner's Approval names. */
  approvedPlan?: string;
  isSuspended?: boolean;
  /**
   * The members belong to others, as a catalog's instances do. One that was broken before the change, or that waits
   * for its own owner, then holds up nobody, and a new one is never held.
   */
  isShared?: boolean;
  now: number;
}

export interface RolloutDecision<M extends Member> {
  status: RolloutStatus;
  /** The stage that the rollout is at, or waits to start. */
  stage?: string;
  /** These get today's revision. A hold ends, and a person's suspension or rollback stays. */
  update: { member: M; stamp: Stamp }[];
  /** These get a Release, of the revision in the stamp. */
  create: { member: M; stamp: Stamp; isHeld: boolean }[];
  /** The members that the phase is about. */
  waitingFor: M[];
  /** When the soak ends, if nothing else changes. */
  soakEndsAt?: number;
  /** A stale view of the members could make this decision unsafe. */
  needsLiveRead: boolean;
}

/** The most members that take a change at once, and that the status names as failed. It bounds the status. */
export const MAX_UPDATING = 100;

type StageStatus = RolloutStatus['stages'][number];
type Place = NonNullable<RolloutStatus['updating']>[number];

interface Progress<M> extends Pick<StageStatus, 'startedAt' | 'isApproved' | 'revision'> {
  spec: Stage;
  members: M[];
}

interface Rollout<M extends Member> extends RolloutFacts<M> {
  id: string;
  stages: Progress<M>[];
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

/** The number of members that may be unavailable. */
export function maxUnavailableOf({ maxUnavailable = '25%' }: RolloutSpec = {}, members: number): number {
  const count = typeof maxUnavailable === 'number' ? maxUnavailable : (parseInt(maxUnavailable) * members) / 100;
  return Math.min(Math.max(Math.floor(count), 1), MAX_UPDATING);
}

/** Carries on from the status, or starts from the first stage. */
function resume<M extends Member>(facts: RolloutFacts<M>): Rollout<M> {
  const { status, owner } = facts;
  const specs = stagesOf(facts.spec);
  const stages = specs.map((spec): Progress<M> => {
    const known = status?.stages.find(({ name }) => name === spec.name);
    // The members of a new stage were in a later one, so they have at least what the last stage has.
    return { ...known, revision: (known ?? status?.stages.at(-1))?.revision, spec, members: [] };
  });
  const indexOf = ({ labels, stamp }: Member): number =>
    labels ? stageIndexOf(specs, labels) : specs.findIndex(({ name }) => name === stamp?.stage);
  for (const member of sortedBy(facts.members, ({ name }) => name))
    if (member.state !== 'pinned') stages[indexOf(member)]?.members.push(member);

  const names = (list: readonly { name: string }[]): string => list.map(({ name }) => name).join();
  const isSame =
    status?.revision === facts.revision &&
    names(status.stages) === names(specs) &&
    // A new label can change what members are to have, and that goes by stages too.
    !(status.phase === 'Finished' && stages.some(({ members }) => members.some((each) => isDue(facts, each))));
  // A stage that started without its approval, because it had nothing to change, must get one once it has.
  const unapproved = stages.findIndex(needsApproval);
  for (const stage of stages.slice(isSame ? (unapproved < 0 ? Infinity : unapproved) : 0))
    Object.assign(stage, { startedAt: undefined, isApproved: undefined });
  return { ...facts, stages, id: isSame ? status.id : hash([owner.uid, owner.resourceVersion]).slice(0, 12) };
}

/** Whether the member waits for a place. */
function isDue(facts: RolloutFacts<Member>, member: Member): boolean {
  return !member.isUpdated && member.state !== 'absent' && !isSetAside(facts, member);
}

/** Such a member takes no place, so it delays no other in its stage. */
function isSetAside({ isShared }: RolloutFacts<Member>, member: Member): boolean {
  const { state, isUpdated, stamp } = member;
  if (state === 'blocked' || isPaused(member)) return true;
  return isShared === true && isUpdated && (state === 'waiting' || (state === 'failed' && stamp?.excuse === state));
}

function isPaused({ state }: Member): boolean {
  return state === 'suspended' || state === 'rolled back';
}

function needsApproval({ spec, isApproved, startedAt, members }: Progress<Member>): boolean {
  const isChanged = ({ isUpdated, state }: Member): boolean => !isUpdated && (state !== 'absent' || !startedAt);
  return spec.approval === 'Manual' && !isApproved && members.some(isChanged);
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

/**
 * When the member has had the change for its stage's soak, if it stays as it is. A break starts the soak again. But an
 * autoscaler causes breaks for ever, so twice the soak and one timeout with nothing worse than `scaling` count too.
 */
function countsAt(member: Member, { spec, startedAt }: Progress<Member>): number {
  const { state, isUpdated, availableSince = Infinity, firstAvailable } = member;
  if (!isUpdated || (state !== 'available' && state !== 'scaling')) return Infinity;
  const soak = milliseconds(spec.soak);
  if (soak === 0 && state === 'available') return 0;
  // A condition's time has whole seconds, and is rounded down.
  const unbroken = availableSince + soak + 1000;
  if (!firstAvailable) return unbroken;
  const from = Math.max(firstAvailable.at, Date.parse(startedAt as string));
  return Math.min(unbroken, from + 2 * soak + firstAvailable.timeout);
}

interface Places<M extends Member> extends Pick<RolloutDecision<M>, 'update'> {
  updating: Place[];
  /** False if a place was given or taken for a reason that a stale cache could have made up. */
  isRoutine: boolean;
}

function givePlaces<M extends Member>(rollout: Rollout<M>, isStopped: boolean): Places<M> {
  const { status, stages, owner, now } = rollout;
  const isNew = status?.id !== rollout.id;
  const tickets = new Map(status?.updating?.map(({ name, ticket }) => [name, ticket]));
  const places: Omit<Places<M>, 'isRoutine'> = { updating: [], update: [] };
  const write = (member: M, stage: Progress<M>, ticket?: string): void => {
    if (!isStopped) places.update.push({ member, stamp: stampFor(rollout, member, stage, ticket) });
  };
  const due: { member: M; stage: Progress<M> }[] = [];
  let [taken, down, ended] = [0, 0, 0];

  for (const stage of stages) {
    for (const member of stage.members) {
      const ticket = tickets.get(member.name);
      const isWritten = member.stamp?.ticket === ticket;
      const isOut = isSetAside(rollout, member) || member.state === 'absent';
      const isThrough =
        isWritten && (member.state === 'available' || (stage.startedAt && countsAt(member, stage) <= now));
      if (ticket !== undefined && isThrough) ended++;
      // A place that was not used yet outlasts its rollout, because a slow replica may still use it.
      const keeps = ticket !== undefined && !isOut && !isThrough && !(isWritten && (isNew || !member.isUpdated));
      if (keeps) {
        const renewed = isNew ? owner.resourceVersion : ticket;
        places.updating.push({ name: member.name, ticket: renewed });
        if (stage.startedAt) taken++;
        if (!isWritten && (stage.startedAt || member.isUpdated)) write(member, stage, renewed);
        ended++;
      } else if (stage.startedAt) {
        if (isPaused(member) && !member.isUpdated) write(member, stage);
        if (isDue(rollout, member)) due.push({ member, stage });
        if (!isOut && isDown(member)) down++;
      }
    }
  }

  // Members that are down go first, and wait only for each other: a fix must not wait for what it is to fix.
  const limit = isStopped ? 0 : maxUnavailableOf(rollout.spec, rollout.members.length);
  const first = due.filter(({ member }) => isDown(member)).slice(0, Math.max(limit - taken, 0));
  const next = due.filter(({ member }) => !isDown(member)).slice(0, Math.max(limit - taken - down, 0));
  for (const { member, stage } of [...first, ...next]) {
    places.updating.push({ name: member.name, ticket: owner.resourceVersion });
    write(member, stage, owner.resourceVersion);
  }
  const updating = sortedBy(places.updating, ({ name }) => name);
  return { ...places, updating, isRoutine: ended === tickets.size && first.length === 0 };
}

function isDown({ state }: Member): boolean {
  return state === 'failed' || state === 'progressing';
}

function stampFor(rollout: Rollout<Member>, member: Member, stage: Progress<Member>, ticket?: string): Stamp {
  const { state, stamp } = member;
  // A member that an earlier change has broken is not excused, or each bad fix would break one more.
  const isOwnFailure = !stamp || stamp.revision === stage.revision || stamp.excuse === 'failed';
  const isExcused = state === 'rolled back' || (rollout.isShared === true && state === 'failed' && isOwnFailure);
  return {
    revision: rollout.revision,
    rollout: rollout.id,
    stage: stage.spec.name,
    ticket,
    ...(isExcused && { excuse: state }),
  };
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
