import { Ownerships, type Lock, type Ownership, type OwnershipSpec } from '@belay/api';
import type { App } from '@belay/controller';
import type { Client } from '@belay/k8s';
import { isDeepStrictEqual } from 'node:util';
import { withSpec } from './record';
import { lastRunOf } from './unfinished';

export type SpecChange = (spec: OwnershipSpec) => Partial<OwnershipSpec>;

/**
 * One compare-and-swap that says "still the owner, and now locked". `seen` is the record on which the caller
 * decided, and whose lock, if it has one, the caller found to be dead.
 */
export function locked(live: Ownership, seen: Ownership, lock: Lock): Ownership | undefined {
  if (live.spec.owner.uid !== seen.spec.owner.uid || live.spec.phase !== seen.spec.phase) return undefined;
  if (live.spec.lock && !isDeepStrictEqual(live.spec.lock, seen.spec.lock)) return undefined;
  return withSpec(live, {
    lock,
    lastRun: lastRunOf(live.spec, Date.parse(lock.since)),
    confirmedAs: live.metadata.uid,
  });
}

/** Every change that takes a lock off a record, live or dead. */
export function unlocked(spec: OwnershipSpec, now: number): Pick<OwnershipSpec, 'lock' | 'lastRun'> {
  return { lock: undefined, lastRun: lastRunOf(spec, now) };
}

export function isLockedBy(record: Ownership | undefined, replica: string): boolean {
  return record?.spec.lock?.replica === replica;
}

/** While the record is missing nobody else can lock it, and it comes back locked in the replica's name. */
export function hasLostLock(record: Ownership | undefined, replica: string): boolean {
  return record !== undefined && !isLockedBy(record, replica);
}

/**
 * Changes the record if `replica` still holds its lock, and returns it. Goes by name: a record that was lost
 * and rebuilt during the operation has another UID. A `guess` at the record saves a read, and is safe however
 * stale: only a write on top of it counts.
 */
export async function changeWhileLocked(
  client: Client,
  name: string,
  replica: string,
  change: (live: Ownership) => Ownership | undefined,
  guess?: Ownership,
): Promise<Ownership | undefined> {
  const edit = (live: Ownership): Ownership | undefined => (isLockedBy(live, replica) ? change(live) : undefined);
  const guessed = guess && (await client.patch(Ownerships, guess, edit));
  if (guessed?.outcome === 'written') return guessed.object;
  const record = await client.get(Ownerships, { name });
  if (!record) return undefined;
  const written = await client.patch(Ownerships, record, edit);
  return 'object' in written ? written.object : undefined;
}

/** The lock, if a live replica holds it. A dead one's stays on the record until the next taker replaces it. */
export async function liveLock({ replicas }: App, record: Ownership | undefined): Promise<Lock | undefined> {
  const lock = record?.spec.lock;
  return lock && (lock.replica === replicas.self || (await replicas.isAlive(lock.replica))) ? lock : undefined;
}
