import { setTimeout as sleep } from 'node:timers/promises';
import { appOf, succeeded } from './checker/changes';
import type { Stored } from './checker/scene';
import { expectRunning, type Member } from './crew';
import type { World } from './harness';
import { isBelays, isRenewal, readObjects, runOf } from './record';

/** Two fifths of a lease or more, and so longer than `BELAY_RECHECK` and `BELAY_RETRY_MAX`. */
const QUIET_RENEWALS = 3;
/** In renewals. A whole lease and more, so that whatever an expiry sets off falls within it. */
export const WHOLE_LEASE = 7;
const DEADLINE = 60_000;
const POLL = 100;

export interface Rest {
  /** What each run had come to, by namespace. */
  objects: Map<string, Stored[]>;
  /** False if Belay was still writing at the deadline. */
  isQuiet: boolean;
}

export interface Awaited {
  /** Asked again and again, so it may shrink. */
  namespaces: () => readonly string[];
  isConverged: (objects: ReadonlyMap<string, Stored[]>) => boolean;
  /** How long the quiet must last. */
  renewals?: number;
}

/**
 * Waits until these runs have converged and Belay writes no more, or until the deadline. The quiet is counted in
 * renewals of each replica's Lease, so that it stretches when the apps are starved.
 */
export async function rest(world: World, crew: readonly Member[], awaited: Awaited): Promise<Rest> {
  const { namespaces, isConverged, renewals: enough = QUIET_RENEWALS } = awaited;
  const deadline = performance.now() + DEADLINE;
  const renewals = new Map<string | undefined, number>();
  let seen = world.plane.writes().length;
  let objects: Rest['objects'] | undefined;
  let judged: { objects: Rest['objects']; runs: number } | undefined;

  const isQuiet = (): boolean => {
    const writes = world.plane.writes();
    for (const write of writes.slice(seen)) {
      if (isRenewal(write) && appOf(write) && succeeded(write)) {
        renewals.set(write.name, (renewals.get(write.name) ?? 0) + 1);
      } else if (namespaces().includes(runOf(write) ?? '')) {
        objects = undefined;
        if (isBelays(write)) renewals.clear();
      }
    }
    seen = writes.length;
    return [...renewals.values()].filter((count) => count >= enough).length >= crew.length;
  };

  while (namespaces().length > 0) {
    await expectRunning(crew);
    const isOverdue = performance.now() > deadline;
    if (isOverdue || (isQuiet() && !objects)) {
      const read = (objects = await readObjects(world, namespaces()));
      if (isOverdue) return { objects: read, isQuiet: isQuiet() };
    }
    if (isQuiet() && objects && (judged?.objects !== objects || judged.runs !== namespaces().length)) {
      if (isConverged(objects)) return { objects, isQuiet: true };
      judged = { objects, runs: namespaces().length };
    }
    await sleep(POLL);
  }
  return { objects: new Map(), isQuiet: true };
}
