import { listSome, sentence, toTimestamp } from '@belay/releases';
import type { Member } from './rules/member';
import type { RolloutDecision } from './rules/rollout';

export interface Wording {
  /** What a member is called, such as `cluster`. */
  noun: string;
  /** What `belay approve` and `belay resume` take, such as `releaseset/web -n shop`. */
  target: string;
}

const MAX_QUOTED = 400;

/** What the condition `Ready` of a set or an entry says in each phase before the last. */
export const READY_IN_PHASE = {
  Progressing: { state: 'working', reason: 'Progressing' },
  Soaking: { state: 'working', reason: 'Progressing' },
  AwaitingApproval: { state: 'paused', reason: 'AwaitingApproval' },
  Blocked: { state: 'retrying', reason: 'Blocked' },
  Halted: { state: 'stalled', reason: 'Halted' },
  Suspended: { state: 'paused', reason: 'Suspended' },
} as const;

/** Where the rollout stands, and the next step. Members that cannot take the change are always named. */
export function describeRollout(decision: RolloutDecision<Member>, members: readonly Member[], words: Wording): string {
  const { status, stage, waitingFor, soakEndsAt = 0 } = decision;
  const { noun, target } = words;
  const named = (state: Member['state'], what: string): string[] => {
    const found = members.filter((member) => member.state === state && !waitingFor.includes(member));
    return found.length > 0 ? [`${what}: ${describeMembers(found, state === 'blocked')}`] : [];
  };
  const aside = [
    ...named('blocked', 'Cannot take a change'),
    ...named('suspended', 'Suspended'),
    ...named('rolled back', 'Rolled back'),
  ];
  const say = (first: string, ...last: string[]): string => [first, ...aside, ...last].join(' ');
  switch (status.phase) {
    case 'Progressing': {
      // It names those that have a place, which are few, and quotes only one that cannot go on by itself.
      const places = new Set(status.updating?.map(({ name }) => name));
      const busy = waitingFor.filter(({ name }) => places.has(name));
      const inTheWay = members.filter(({ state, isUpdated }) => state === 'failed' && isUpdated);
      const waiting = busy.filter(({ state }) => state === 'waiting');
      const shown = [waiting, busy, inTheWay].find((list) => list.length > 0) ?? waitingFor;
      return say(`Stage ${stage} waits for ${noun} ${describeMembers(shown, shown === waiting || shown === inTheWay)}`);
    }
    case 'Soaking':
      return say(`Stage ${stage} has the change, and soaks until ${toTimestamp(soakEndsAt)}.`);
    case 'AwaitingApproval':
      return say(
        `Stage ${stage} needs an approval.`,
        `To start it, run: belay approve ${target} --plan ${status.plan}`,
      );
    case 'Blocked':
      return say(`Stage ${stage} cannot end without ${noun} ${describeMembers(waitingFor, true)}`);
    case 'Halted':
      return say(
        `The rollout is halted at stage ${stage} by ${noun} ${describeMembers(waitingFor, true)}`,
        'It goes on if that recovers, and a fix starts it again from the first stage.',
      );
    case 'Suspended':
      return say(`The rollout is suspended at stage ${stage}.`, `To go on, run: belay resume ${target}`);
    case 'Finished':
      return say('The rollout has finished.');
  }
}

/** A sentence that names a few members, with the message of the first. */
export function describeMembers(members: readonly Member[], withReason: boolean): string {
  const names = listSome(members.map(({ name }) => name));
  const [first] = members;
  if (!first || !withReason) return `${names}.`;
  const { name, state, message = `It is ${state}.` } = first;
  const reason = message.length > MAX_QUOTED ? `${message.slice(0, MAX_QUOTED)}...` : sentence(message);
  return members.length > 1 ? `${names}. ${name}: ${reason}` : `${names}: ${reason}`;
}

/** The name of the Approval for a rollout's stages. The kind keeps it apart from that of a Release of the same name. */
export function approvalNameOf(kind: string, name: string): string {
  return `${kind.toLowerCase()}.${name}`;
}
