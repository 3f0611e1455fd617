import { isDeepStrictEqual } from 'node:util';
import type { LastRun, Lock, Ownership, OwnershipSpec } from '@belay/api';
import { withSpec } from './record';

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

/** Whether the operation makes or tests the lock's `revision`. The others leave the deployed revision as it is. */
export function isRollout({ operation }: Pick<Lock, 'operation'>): boolean {
  return operation === 'install' || operation === 'upgrade' || operation === 'rollback' || operation === 'test';
}

/**
 * What to keep of a lock that goes. A rollback and an uninstall take no labels, so once their lock has been freed or
 * replaced, nothing else says that they were Belay's.
 */
export function lastRunOf({ lock, lastRun }: OwnershipSpec, now: number): LastRun | undefined {
  if (lock?.operation !== 'rollback' && lock?.operation !== 'uninstall') {
    return lock && isRollout(lock) ? undefined : lastRun;
  }
  return { operation: lock.operation, revision: lock.revision, until: new Date(now).toISOString() };
}
