import { setTimeout as sleep } from 'node:timers/promises';
import { appOf, succeeded } from './checker/changes';
import type { StoredObject } from './checker/snapshot';
import { expectRunning, type AppPod } from './pods';
import { isBelays, isRenewal, runOf, type Observer } from './evidence';

/** Three renewals take two fifths of a lease or more, which is longer than `BELAY_RECHECK` and `BELAY_RETRY_MAX`. */
const IDLE_RENEWALS = 3;
/** This many renewals take more than a lease, so whatever an expired Lease causes happens within them. */
export const WHOLE_LEASE = 7;
export const DEADLINE = 60_000;
const POLL = 100;

export interface IdleState {
  /** The final objects of each run, by namespace. */
  objects: Map<string, StoredObject[]>;
  /** False if Belay was still writing at the deadline. */
  isIdle: boolean;
}

export interface IdleOptions {
  /** Returns the runs to wait for. It is called on every poll, so the list may shrink. */
  namespaces: () => readonly string[];
  isConverged: (objects: ReadonlyMap<string, StoredObject[]>) => boolean;
  /** For how many renewals of each Lease Belay must write nothing else. */
  renewals?: number;
  /** In milliseconds from now. */
  deadline?: number;
}

/**
 * Waits until these runs have converged and Belay has stopped writing, or until the deadline. Idle time is counted in
 * renewals of each replica's Lease, so that it stretches when the apps are starved of CPU.
 */
export async function untilIdle(
  observer: Observer,
  pods: readonly Pick<AppPod, 'replica'>[],
  options: IdleOptions,
): Promise<IdleState> {
  const { namespaces, isConverged, renewals: enough = IDLE_RENEWALS } = options;
  const deadline = performance.now() + (options.deadline ?? DEADLINE);
  const renewals = new Map<string | undefined, number>();
  let seen = observer.writes().length;
  let objects: IdleState['objects'] | undefined;
  let judged: { objects: IdleState['objects']; runs: number } | undefined;

  const isIdle = (): boolean => {
    const writes = observer.writes();
    for (const write of writes.slice(seen)) {
      if (isRenewal(write) && appOf(write) && succeeded(write)) {
        renewals.set(write.name, (renewals.get(write.name) ?? 0) + 1);
      } else if (namespaces().includes(runOf(write) ?? '')) {
        objects = undefined;
        if (isBelays(write)) renewals.clear();
      }
    }
    seen = writes.length;
    return [...renewals.values()].filter((count) => count >= enough).length >= pods.length;
  };

  while (namespaces().length > 0) {
    await expectRunning(pods);
    const isOverdue = performance.now() > deadline;
    if (isOverdue || (isIdle() && !objects)) {
      const read = (objects = await observer.objects(namespaces()));
      if (isOverdue) return { objects: read, isIdle: isIdle() };
    }
    if (isIdle() && objects && (judged?.objects !== objects || judged.runs !== namespaces().length)) {
      if (isConverged(objects)) return { objects, isIdle: true };
      judged = { objects, runs: namespaces().length };
    }
    await sleep(POLL);
  }
  return { objects: new Map(), isIdle: true };
}
