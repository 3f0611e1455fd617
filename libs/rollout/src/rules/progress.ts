// How far a rollout has come: its members by stage, and what each of them counts for.
import { milliseconds, type RolloutSpec, type RolloutStatus, type Stage } from '@belay/api';
import { hash, sortedBy } from '@belay/releases';
import type { Member } from './member';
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

export type StageStatus = RolloutStatus['stages'][number];

export interface Progress<M> extends Pick<StageStatus, 'startedAt' | 'isApproved' | 'revision'> {
  spec: Stage;
  members: M[];
}

export interface Rollout<M extends Member> extends RolloutFacts<M> {
  id: string;
  stages: Progress<M>[];
}

/** Carries on from the status, or starts from the first stage. */
export function resume<M extends Member>(facts: RolloutFacts<M>): Rollout<M> {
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
export function isDue(facts: RolloutFacts<Member>, member: Member): boolean {
  return !member.isUpdated && member.state !== 'absent' && !isSetAside(facts, member);
}

/** Such a member takes no place, so it delays no other in its stage. */
export function isSetAside({ isShared }: RolloutFacts<Member>, member: Member): boolean {
  const { state, isUpdated, stamp } = member;
  if (state === 'blocked' || isPaused(member)) return true;
  return isShared === true && isUpdated && (state === 'waiting' || (state === 'failed' && stamp?.excuse === state));
}

export function isPaused({ state }: Member): boolean {
  return state === 'suspended' || state === 'rolled back';
}

export function needsApproval({ spec, isApproved, startedAt, members }: Progress<Member>): boolean {
  const isChanged = ({ isUpdated, state }: Member): boolean => !isUpdated && (state !== 'absent' || !startedAt);
  return spec.approval === 'Manual' && !isApproved && members.some(isChanged);
}

/**
 * When the member has had the change for its stage's soak, if it stays as it is. A break starts the soak again. But an
 * autoscaler causes breaks for ever, so twice the soak and one timeout with nothing worse than `scaling` count too.
 */
export function countsAt(member: Member, { spec, startedAt }: Progress<Member>): number {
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
