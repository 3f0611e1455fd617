// The rollout `id` takes members from the revision `old` to `new`. Those whose name starts with `c` are canaries.
import type { RolloutStatus } from '@belay/api';
import { toTimestamp } from '@belay/releases';
import type { Member, MemberState, Stamp } from './member';
import type { RolloutFacts } from './progress';
import { decideRollout, type RolloutDecision } from './rollout';
import { stagesOf } from './selector';

export const NOW = Date.parse('2030-01-01T12:00:00Z');
export const MINUTE = 60_000;
export const STARTED = toTimestamp(NOW - 60 * MINUTE);

type More = Omit<Partial<Member>, 'stamp'> & { stamp?: Partial<Stamp> };

const member =
  (isUpdated: boolean, stamp: Stamp) =>
  (name: string, state: MemberState = 'available', more: More = {}): Member => ({
    name,
    labels: { ring: name.slice(0, 1) },
    state,
    isReady: state === 'available',
    isUpdated,
    ...more,
    stamp: { ...stamp, ...more.stamp },
  });

export const old = member(false, { revision: 'old', rollout: 'earlier' });
export const got = member(true, { revision: 'new', rollout: 'id', ticket: '1' });
export const unstamped = (each: Member): Member => ({ ...each, stamp: undefined });
export const joiner = (name: string): Member => unstamped(old(name, 'absent'));

export interface Scene extends Partial<Omit<RolloutFacts<Member>, 'status'>> {
  canary?: object;
  prod?: object;
  max?: number | string;
  /** How many stages have started. */
  started?: number;
  /** Each stage's last good revision. */
  good?: (string | undefined)[];
  /** The members that have a place, with the ticket `1`. */
  places?: string[];
  isApproved?: boolean;
  status?: Partial<RolloutStatus> | null;
}

export function decide(members: Member[], scene: Scene = {}): RolloutDecision<Member> {
  const { canary, prod, max = 1, started = 1, places, isApproved, status, ...facts } = scene;
  const { good = [started > 1 ? 'new' : 'old', 'old'] } = scene;
  const plain = { soak: '0s', approval: 'Automatic' } as const;
  const stages = [
    { ...plain, name: 'canary', selector: { matchLabels: { ring: 'c' } }, ...canary },
    { ...plain, name: 'prod', ...prod },
  ];
  const stored: RolloutStatus = {
    id: 'id',
    revision: 'new',
    phase: 'Progressing',
    stages: stagesOf({ stages }).map(({ name }, index) => ({
      ...{ name, members: 0, updated: 0, ready: 0, revision: good[index] },
      ...(index < started && { startedAt: STARTED, isApproved }),
    })),
    updating: places?.map((name) => ({ name, ticket: '1' })),
    ...status,
  };
  return decideRollout({
    owner: { uid: 'uid', resourceVersion: '2' },
    spec: { stages, maxUnavailable: max },
    status: status === null ? undefined : stored,
    revision: 'new',
    now: NOW,
    members,
    ...facts,
  });
}

/** The decision in one line. `anew` is a start from the first stage, and `live` the need for a live read. */
export function inShort({ status, stage, waitingFor, update, create, needsLiveRead }: RolloutDecision<Member>): string {
  const lists = {
    for: waitingFor.map(({ name }) => name),
    failed: status.failed,
    places: status.updating?.map(({ name, ticket }) => `${name}#${ticket}`),
    update: update.map(({ member, stamp }) => member.name + (stamp.excuse ? `(${stamp.excuse})` : '')),
    create: create.map(({ member, stamp, isHeld }) => `${member.name}@${stamp.revision}${isHeld ? '(held)' : ''}`),
  };
  const words = Object.entries(lists).flatMap(([what, list]) => (list?.length ? `${what}=${list.join()}` : []));
  return [status.id !== 'id' && 'anew', status.phase, stage, ...words, needsLiveRead && 'live']
    .filter(Boolean)
    .join(' ');
}
