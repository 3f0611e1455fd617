// Which members take the change now. There are `maxUnavailable` places. A member has one while the owner's status lists
// it under `updating` with a ticket, and it has been written once its Release's stamp has that ticket too.
import type { RolloutSpec, RolloutStatus } from '@belay/api';
import { sortedBy } from '@belay/releases';
import type { Member, Stamp } from './member';
import { countsAt, isDue, isPaused, isSetAside, type Progress, type Rollout } from './progress';

/** The most members that take a change at once, and that the status names as failed. It bounds the status. */
export const MAX_UPDATING = 100;

/** The number of members that may be unavailable. */
export function maxUnavailableOf({ maxUnavailable = '25%' }: RolloutSpec = {}, members: number): number {
  const count = typeof maxUnavailable === 'number' ? maxUnavailable : (parseInt(maxUnavailable) * members) / 100;
  return Math.min(Math.max(Math.floor(count), 1), MAX_UPDATING);
}

export interface Places<M extends Member> {
  /** The members that have a place, for the status. */
  updating: NonNullable<RolloutStatus['updating']>;
  /** These get today's revision. A hold ends, and a person's suspension or rollback stays. */
  update: { member: M; stamp: Stamp }[];
  /** False if a place was given or taken for a reason that a stale cache could have made up. */
  isRoutine: boolean;
}

export function givePlaces<M extends Member>(rollout: Rollout<M>, isStopped: boolean): Places<M> {
  const { status, stages, owner, now } = rollout;
  const isNew = status?.id !== rollout.id;
  const tickets = new Map(status?.updating?.map(({ name, ticket }) => [name, ticket]));
  const places: Omit<Places<M>, 'isRoutine'> = { updating: [], update: [] };
  const write = (member: M, stage: Progress<M>, ticket?: string): void => {
    if (!isStopped) places.update.push({ member, stamp: stampFor(rollout, member, stage, ticket) });
  };
  const due: { member: M; stage: Progress<M> }[] = [];
  // The places in started stages, the members that are down without one, and the tickets that are kept or used up.
  let [taken, down, accounted] = [0, 0, 0];

  for (const stage of stages) {
    for (const member of stage.members) {
      const ticket = tickets.get(member.name);
      const isWritten = member.stamp?.ticket === ticket;
      const isOut = isSetAside(rollout, member) || member.state === 'absent';
      const isThrough =
        isWritten && (member.state === 'available' || (stage.startedAt && countsAt(member, stage) <= now));
      if (ticket !== undefined && isThrough) accounted++;
      // A place that was not used yet outlasts its rollout, because a slow replica may still use it.
      const keeps = ticket !== undefined && !isOut && !isThrough && !(isWritten && (isNew || !member.isUpdated));
      if (keeps) {
        const renewed = isNew ? owner.resourceVersion : ticket;
        places.updating.push({ name: member.name, ticket: renewed });
        if (stage.startedAt) taken++;
        if (!isWritten && (stage.startedAt || member.isUpdated)) write(member, stage, renewed);
        accounted++;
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
  return { ...places, updating, isRoutine: accounted === tickets.size && first.length === 0 };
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
