import { isDeepStrictEqual } from 'node:util';
import type { LastRun, Lock, Ownership, OwnershipSpec } from '@belay/api';
import { withSpec } from './record';

export type SpecChange = (spec: OwnershipSpec) => Partial<OwnershipSpec>;

/**
 * Returns the record with the lock taken, or undefined if its owner, phase or lock has changed since `seen`. That is
 * the record on which the caller decided. If it has a lock, the caller found that lock's replica to be dead.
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

/** Every write that removes a lock must include this change, whether or not its holder is alive. */
export function unlocked(spec: OwnershipSpec, now: number): Pick<OwnershipSpec, 'lock' | 'lastRun'> {
  return { lock: undefined, lastRun: lastRunOf(spec, now) };
}

export function isLockedBy(record: Ownership | undefined, replica: string): boolean {
  return record?.spec.lock?.replica === replica;
}

/** A missing record does not lose the lock: nobody else can take it, and the record is rebuilt with the same lock. */
export function hasLostLock(record: Ownership | undefined, replica: string): boolean {
  return record !== undefined && !isLockedBy(record, replica);
}

/** Whether the operation makes or tests the lock's `revision`. The others leave the deployed revision as it is. */
export function isRollout({ operation }: Pick<Lock, 'operation'>): boolean {
  return operation === 'install' || operation === 'upgrade' || operation === 'rollback' || operation === 'test';
}

/**
 * Returns the `lastRun` to record when the lock is removed. An uninstall has no labels of its own, and nor has a
 * rollback of the first release, so once their lock is gone nothing else shows that Belay ran them.
 */
export function lastRunOf({ lock, lastRun }: OwnershipSpec, now: number): LastRun | undefined {
  if (lock?.operation !== 'rollback' && lock?.operation !== 'uninstall') {
    return lock && isRollout(lock) ? undefined : lastRun;
  }
  return { operation: lock.operation, revision: lock.revision, until: new Date(now).toISOString() };
}
