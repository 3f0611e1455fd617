import type { Release } from '@belay/api';
import { formatKey, isTerminating, parseKey, type Clock, type ReadFrom } from '@belay/k8s';
import {
  chainOfDependencies,
  currentReadiness,
  dependenciesOf,
  hash,
  isVisibleTo,
  readyCondition,
  type Tenancy,
} from '@belay/releases';
import type { Caches } from '@belay/runtime';
import type { Dependencies } from './facts';

const NOT_READY = 'is not ready';

/** `isBehind` says whether the Release with that key has inputs that it has not deployed yet. */
export async function observeDependencies(
  caches: Caches,
  from: ReadFrom,
  release: Release,
  tenancy: Tenancy,
  isBehind: (key: string) => Promise<boolean>,
): Promise<Dependencies> {
  const self = formatKey(release.metadata);
  const asked = new Set([self, ...dependenciesOf(release)]);
  // An indirect dependency with a change to deploy goes first. One that has failed holds nothing up, because the
  // Releases that depend on it stay Ready.
  const waitsForAnother = async (dependency: Release): Promise<boolean> => {
    if (!isVisibleTo(release.metadata.namespace, dependency, tenancy)) return false;
    for (const key of dependenciesOf(dependency)) {
      if (asked.has(key)) continue;
      asked.add(key);
      const next = caches.releases.cached(parseKey(key));
      if (!next || isTerminating(next)) continue;
      if ((!hasStopped(caches, next) && (await isBehind(key))) || (await waitsForAnother(next))) return true;
    }
    return false;
  };
  const whyUnmet = async (key: string): Promise<string | undefined> => {
    const dependency = await caches.release(from, parseKey(key));
    const why = whyNotReady(dependency);
    if (why || !dependency) return why;
    if (await isBehind(key)) return NOT_READY;
    return (await waitsForAnother(dependency)) ? 'has a dependency that goes first' : undefined;
  };

  const unmet = await Promise.all(
    dependenciesOf(release).map(async (key) => {
      const why = await whyUnmet(key);
      return why ? [`Release ${key} ${why}`] : [];
    }),
  );
  const cycle = chainOfDependencies(release, self, (key) => {
    const next = caches.releases.cached(key);
    return next && isVisibleTo(release.metadata.namespace, next, tenancy) ? next : undefined;
  });
  return { unmet: unmet.flat(), cycle };
}

/**
 * When this replica first saw the Release's dependents wait as they do now, or 0. Their replicas may have found a new
 * chart for it that this one would otherwise find only after the interval. The time of their condition does not tell:
 * it stays as it is if `Ready` was false already.
 */
export function awaitedSince(caches: Caches, waits: FirstSeen, key: string): number {
  const waiting = dependentsOf(caches, key).filter(isAwaitingDependencies);
  if (waiting.length === 0) {
    waits.forget(key);
    return 0;
  }
  const states = waiting.map((each) => `${each.metadata.uid} ${readyCondition(each)?.message}`).sort();
  // A dependent may go on waiting, with the same words, for the version after the one that was just deployed.
  return waits.since(key, hash([states, caches.releases.cached(parseKey(key))?.status.chartVersion ?? null]));
}

export function isAwaitingDependencies(release: Release): boolean {
  const type = release.status.cause?.type;
  // A Release that is Ready reports a cycle too, but waits for nothing.
  return type === 'DependencyNotReady' || (type === 'DependencyCycle' && readyCondition(release)?.status !== 'True');
}

/** The Releases that depend on this key, directly or through others. */
export function dependentsOf(caches: Caches, key: string): Release[] {
  const found = new Set(caches.cachedDependentsOf(key));
  for (const { metadata } of found) for (const next of caches.cachedDependentsOf(formatKey(metadata))) found.add(next);
  return [...found];
}

/** The keys of the Releases that this one depends on, directly or through others. */
export function allDependenciesOf(caches: Caches, release: Release): Set<string> {
  const keys = new Set(dependenciesOf(release));
  for (const key of keys) {
    const dependency = caches.releases.cached(parseKey(key));
    for (const next of dependency ? dependenciesOf(dependency) : []) keys.add(next);
  }
  return keys;
}

/** Remembers when this replica first saw the newest digest under each key. */
export class FirstSeen {
  private readonly seen = new Map<string, { digest: string; at: number }>();

  constructor(private readonly clock: Clock) {}

  since(key: string, digest: string): number {
    const known = this.seen.get(key);
    const change = known?.digest === digest ? known : { digest, at: this.clock.now() };
    this.seen.set(key, change);
    return change.at;
  }

  forget(key: string): void {
    this.seen.delete(key);
  }
}

/**
 * Whether the Release has failed, or waits for a dependency that has failed, is missing, or waits for it in turn. An
 * object that is no Release may never come, so waiting for one counts too.
 */
function hasStopped(caches: Caches, release: Release, seen = new Map<Release, boolean>()): boolean {
  if (currentReadiness(release) !== 'False') return false;
  const known = seen.get(release);
  if (known !== undefined || !isAwaitingDependencies(release) || release.status.cause?.object) return known ?? true;
  // Meeting it again before the answer is known means a cycle.
  seen.set(release, true);
  const stopped = dependenciesOf(release).some((key) => {
    const dependency = caches.releases.cached(parseKey(key));
    return !dependency || hasStopped(caches, dependency, seen);
  });
  seen.set(release, stopped);
  return stopped;
}

/** Why a dependency is not met. It never quotes the dependency's status, which may be another tenant's. */
function whyNotReady(dependency: Release | undefined): string | undefined {
  if (!dependency) return 'does not exist';
  if (isTerminating(dependency)) return 'is being deleted';
  return currentReadiness(dependency) === 'True' ? undefined : NOT_READY;
}
