// A model of an API server and of two replicas that act on it. Each step of a replica is a step of its own, so that
// anything can happen between a read, the write of the status and the write of a member.
import type { RolloutSpec, RolloutStatus } from '@belay/api';
import type { Member, MemberState, Stamp } from '../rules/member';
import { decideRollout, type RolloutDecision } from '../rules/rollout';

export interface Stored {
  name: string;
  ring: string;
  version: number;
  revision?: string;
  /** What the deployer last found, which a suspension or an outage hides. */
  state: MemberState;
  since?: number;
  isDead?: boolean;
  isSuspended?: boolean;
  stamp?: Stamp;
}

type Seen = Member & { version: number };

export interface Pending {
  ownerVersion: number;
  decision: RolloutDecision<Seen>;
  /** The members as they truly were when it decided, and the time. */
  truth: readonly Stored[];
  now: number;
  /** Set once the status is stored. */
  writes?: { member: Seen; stamp: Stamp; isHeld?: boolean }[];
}

export interface Observer {
  onStatus(before: RolloutStatus | undefined, pending: Pending): void;
  onWrite(before: Stored, stamp: Stamp): void;
}

export function stateOf({ state, isSuspended, isDead }: Stored): MemberState {
  if (state === 'absent') return state;
  return isSuspended ? 'suspended' : isDead ? 'blocked' : state;
}

export class Simulation {
  now = 0;
  revision = 'v0';
  status: RolloutStatus | undefined;
  approvedPlan: string | undefined;
  private ownerVersion = 1;
  /** Every state that the members have been in. A cache shows any of them, and never goes back. */
  private readonly history: (readonly Stored[])[] = [[]];
  private readonly replicas: { cache: number; pending?: Pending }[] = [{ cache: 0 }, { cache: 0 }];

  constructor(
    private readonly spec: RolloutSpec,
    private readonly observer: Observer,
  ) {}

  get members(): readonly Stored[] {
    return this.history.at(-1) ?? [];
  }

  join(ring: string): void {
    const name = `m${(this.members.length * 7) % 101}`;
    this.history.push([...this.members, { name, ring, version: 0, state: 'absent' }]);
  }

  change({ name }: Pick<Stored, 'name'>, change: Partial<Stored>): void {
    this.history.push(
      this.members.map((each) => (each.name === name ? { ...each, ...change, version: each.version + 1 } : each)),
    );
  }

  edit(revision: string): void {
    this.revision = revision;
    this.ownerVersion++;
  }

  restart(index: number): void {
    this.replicas[index] = { cache: this.history.length - 1 };
  }

  /** One step of a replica, whose cache first takes so many events. */
  step(index: number, events: number): void {
    const replica = this.replicas[index] as (typeof this.replicas)[number];
    replica.cache = Math.min(replica.cache + events, this.history.length - 1);
    const { pending } = replica;
    if (!pending) replica.pending = this.read(this.history[replica.cache] ?? []);
    else if (!(pending.writes ? this.write(pending.writes) : this.store(pending))) replica.pending = undefined;
  }

  private read(cached: readonly Stored[]): Pending {
    const decide = (members: readonly Stored[]): RolloutDecision<Seen> =>
      decideRollout({
        owner: { uid: 'set', resourceVersion: String(this.ownerVersion) },
        spec: this.spec,
        status: this.status,
        revision: this.revision,
        approvedPlan: this.approvedPlan,
        now: this.now,
        members: members.map((each) => ({
          name: each.name,
          labels: { ring: each.ring },
          version: each.version,
          state: stateOf(each),
          stamp: each.stamp,
          isReady: stateOf(each) === 'available',
          isUpdated: each.revision === this.revision && each.state !== 'held',
          availableSince: each.since,
        })),
      });
    const first = decide(cached);
    const decision = first.needsLiveRead ? decide(this.members) : first;
    return { ownerVersion: this.ownerVersion, decision, truth: this.members, now: this.now };
  }

  private store(pending: Pending): boolean {
    const { status, update, create } = pending.decision;
    // A status that is as it was read is not written, so nothing shows that the owner has changed since.
    if (JSON.stringify(status) !== JSON.stringify(this.status)) {
      if (pending.ownerVersion !== this.ownerVersion) return false;
      this.observer.onStatus(this.status, pending);
      this.status = status;
      this.ownerVersion++;
    }
    pending.writes = [...update, ...create];
    return true;
  }

  private write(writes: NonNullable<Pending['writes']>): boolean {
    const next = writes.shift();
    const live = this.members.find(({ name }) => name === next?.member.name);
    if (next && live?.version === next.member.version) {
      const { stamp, isHeld } = next;
      const isChange = live.revision !== stamp.revision || live.state === 'held';
      if (isChange && !isHeld) this.observer.onWrite(live, stamp);
      const state = isHeld ? 'held' : isChange ? 'progressing' : live.state;
      this.change(live, { stamp, revision: stamp.revision, state });
    }
    return writes.length > 0;
  }
}
