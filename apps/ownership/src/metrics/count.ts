import { LOCAL_CLUSTER, REASONS, type Ownership, type Release } from '@belay/api';
import { conditionOf, hasLostFinalizer, isObserved, locationOf, storageIdOf, type HelmRelease } from '@belay/flux';
import type { HelmActivity, History, Revision } from '@belay/helm';
import { formatKey, hasCondition, isTerminating, type KubeObject } from '@belay/k8s';
import {
  currentReadiness,
  healthyCondition,
  isDeployedTwice,
  presumedDeadAt,
  readyCondition,
  storageOf,
  unfinishedByLabel,
} from '@belay/releases';
import { problemsOf, type Named, type Problem } from './problems';

const HOUR = 3_600_000;
/**
 * This many revisions in an hour are churn. Helm prunes before it stores, so the default `maxHistory` may show no more.
 */
const CHURN = 4;

/** A deletion or an operation is named only after this many seconds, so that ordinary ones make no series. */
const LASTING = 60;

const KINDS = ['Release', 'HelmRelease'] as const;
/** What drives a Helm release. It is `none` for an orphan, and for a release of the helm CLI. */
const DRIVERS = [...KINDS, 'none'] as const;
const STATES = ['ready', 'pending', 'working', 'retrying', 'stalled', 'paused', 'deleting'] as const;

type OwnerKind = (typeof KINDS)[number];
type Driver = (typeof DRIVERS)[number];
type MetricState = (typeof STATES)[number];

export interface MetricFacts {
  releases: readonly Release[];
  helmReleases: readonly HelmRelease[];
  /** Whether the HelmRelease is in the mode `off`. */
  isOff: (release: HelmRelease) => boolean;
  records: readonly Ownership[];
  /** The Helm storage of the local cluster. */
  histories: readonly History[];
  seemsAlive: (replica: string) => boolean;
  /** What is known of the hooks of an unfinished revision. It is asked only about revisions that are overdue. */
  hooks: { local(revision: Revision): HelmActivity | undefined; remote(release: Release): HelmActivity | undefined };
  stuckAfter: number;
  now: number;
}

/** Every key becomes a metric's label, so it comes from a list in the code. Only `problems` has names of objects. */
export interface Counts {
  states: Record<OwnerKind, Record<MetricState, number>>;
  reasons: Record<string, number>;
  conflicts: Record<OwnerKind, number>;
  orphans: Record<OwnerKind, number>;
  stuck: Record<Driver, number>;
  churning: Record<Driver, number>;
  oldestDeletionSeconds: Record<OwnerKind, number>;
  oldestOperationSeconds: number;
  unprotected: number;
  drifted: number;
  health: Record<string, number>;
  problems: Problem[];
}

export function countReleases(facts: MetricFacts): Counts {
  const { releases, records, now } = facts;
  const helmReleases = facts.helmReleases.filter((release) => !facts.isOff(release));
  const reasons = releases.map((release) => readyCondition(release)?.reason);
  const lockedRecords = records.filter(({ spec: { lock } }) => lock && facts.seemsAlive(lock.replica));
  const secondsSince = (time: string | undefined): number => (time ? (now - Date.parse(time)) / 1000 : 0);
  const oldest = (times: (string | undefined)[]): number =>
    times.reduce((most, time) => Math.max(most, secondsSince(time)), 0);
  const oldestDeletion = (objects: readonly KubeObject[]): number =>
    oldest(objects.map(({ metadata }) => metadata.deletionTimestamp));
  const isLongDeleted = ({ metadata }: KubeObject): boolean => secondsSince(metadata.deletionTimestamp) >= LASTING;
  const ownersOf = (some: readonly Ownership[]): Named[] =>
    some.map(({ spec }) => spec.owner).filter(({ kind }) => KINDS.some((known) => known === kind));

  const found = {
    ...findInStorage(facts, lockedRecords),
    orphaned: ownersOf(records.filter(({ spec }) => spec.phase === 'Orphaned')),
    contested: [
      ...releases.filter(({ status }) => status.cause?.type === 'OwnedByAnother').map(named('Release')),
      ...sharersAmong(helmReleases).map(named('HelmRelease')),
    ],
    deleting: [
      ...releases.filter(isLongDeleted).map(named('Release')),
      ...helmReleases.filter(isLongDeleted).map(named('HelmRelease')),
    ],
    locked: ownersOf(lockedRecords.filter(({ spec }) => secondsSince(spec.lock?.since) >= LASTING)),
    unprotected: helmReleases.filter(hasLostFinalizer).map(named('HelmRelease')),
  };
  const kindsOf = (all: readonly Named[]): string[] => all.map(({ kind }) => kind);

  return {
    states: {
      Release: tally(STATES, releases.map(stateOfRelease)),
      HelmRelease: tally(STATES, helmReleases.map(stateOfHelmRelease)),
    },
    reasons: tally(Object.keys(REASONS), reasons),
    conflicts: tally(KINDS, kindsOf(found.contested)),
    orphans: tally(KINDS, kindsOf(found.orphaned)),
    stuck: tally(DRIVERS, kindsOf(found.stuck)),
    churning: tally(DRIVERS, kindsOf(found.churning)),
    oldestDeletionSeconds: { Release: oldestDeletion(releases), HelmRelease: oldestDeletion(helmReleases) },
    oldestOperationSeconds: oldest(lockedRecords.map(({ spec }) => spec.lock?.since)),
    unprotected: found.unprotected.length,
    drifted: releases.filter(({ status }) => status.drift?.length).length,
    health: tally(
      ['True', 'False', 'Unknown'],
      releases.map((release) => healthyCondition(release)?.status),
    ),
    problems: [
      ...(Object.keys(found) as (keyof typeof found)[]).flatMap((problem) =>
        found[problem].map(({ kind, namespace, name }) => ({ problem, kind, namespace, name })),
      ),
      ...releases.flatMap((release) => problemsOf(release).map((each) => ({ ...each, ...named('Release')(release) }))),
    ],
  };
}

function named(kind: OwnerKind): (object: KubeObject) => Named {
  return ({ metadata: { namespace = '', name } }) => ({ kind, namespace, name });
}

function stateOfRelease(release: Release): MetricState {
  const ready = currentReadiness(release);
  if (isTerminating(release)) return 'deleting';
  if (!ready) return 'pending';
  if (ready !== 'False') return ready === 'True' ? 'ready' : 'working';
  if (hasCondition(release, 'Stalled')) return 'stalled';
  return hasCondition(release, 'Reconciling') ? 'retrying' : 'paused';
}

function stateOfHelmRelease(release: HelmRelease): MetricState {
  const ready = conditionOf(release, 'Ready');
  if (isTerminating(release)) return 'deleting';
  if (release.spec.suspend) return 'paused';
  // Flux sets `observedGeneration` only once it has finished with a spec.
  if (!ready || (ready.status === 'True' && !isObserved(release))) return 'pending';
  if (ready.status !== 'False') return ready.status === 'True' ? 'ready' : 'working';
  return conditionOf(release, 'Stalled')?.status === 'True' ? 'stalled' : 'retrying';
}

/** Flux has no queue: every HelmRelease that shares a Helm release drives it, so each counts. */
function sharersAmong(helmReleases: readonly HelmRelease[]): HelmRelease[] {
  const ids = helmReleases.map((release) => (isTerminating(release) ? undefined : storageIdOf(release)));
  const drivers = new Map<string | undefined, number>();
  for (const id of ids) drivers.set(id, (drivers.get(id) ?? 0) + 1);
  return helmReleases.filter((_, at) => ids[at] !== undefined && drivers.get(ids[at]) !== 1);
}

function findInStorage(facts: MetricFacts, lockedRecords: readonly Ownership[]): Record<'stuck' | 'churning', Named[]> {
  const { releases, histories, hooks, stuckAfter, now } = facts;
  const drivers = driversOf(facts);
  const locked = new Set(
    lockedRecords.flatMap(({ spec: { release } }) => (release.cluster === LOCAL_CLUSTER ? formatKey(release) : [])),
  );
  // A hook that cannot be read holds up the repair until a person acts, so its release counts.
  const isAlive = (activity: HelmActivity | undefined): boolean =>
    activity?.type === 'hook running' || (activity?.type === 'last activity' && now < activity.at + stuckAfter);
  const stuck: Named[] = [];
  const churning: Named[] = [];

  for (const history of histories) {
    const newest = history.at(-1);
    if (!newest) continue;
    const key = formatKey(newest.release);
    const driver = drivers.get(key) ?? { kind: 'none', namespace: '', ...newest.release };
    if (driver === 'off') continue;
    const isOverdue = !locked.has(key) && presumedDeadAt(newest, stuckAfter) <= now;
    if (isOverdue && (unfinishedByLabel(history) ? !isAlive(hooks.local(newest)) : isDeployedTwice(history))) {
      stuck.push(driver);
    }
    if (history.filter(({ createdAt }) => now - Date.parse(createdAt) < HOUR).length >= CHURN) churning.push(driver);
  }
  // A remote cluster's storage is not watched, so the status that the deployer wrote from it is used.
  for (const release of releases) {
    const cause = release.status.cause?.type;
    const awaitsRepair = !isTerminating(release) && (cause === 'RepairPending' || cause === 'HookRunning');
    const ready = release.spec.kubeConfig && awaitsRepair && readyCondition(release);
    const isOverdue = ready && Date.parse(ready.lastTransitionTime) + stuckAfter <= now;
    if (isOverdue && !isAlive(hooks.remote(release))) stuck.push(named('Release')(release));
  }
  return { stuck, churning };
}

/**
 * Returns the driver of each local Helm release. A Release yields to a HelmRelease, and what is `off` is not counted.
 */
function driversOf({ releases, helmReleases, isOff }: MetricFacts): Map<string, Named | 'off'> {
  const drivers = new Map<string, Named | 'off'>();
  const local = helmReleases.filter(({ spec }) => !spec.kubeConfig);
  const keyOf = (release: HelmRelease): string => {
    const { storageNamespace: namespace, name } = locationOf(release);
    return formatKey({ namespace, name });
  };
  for (const release of local) if (isOff(release)) drivers.set(keyOf(release), 'off');
  for (const release of releases)
    if (!release.spec.kubeConfig) drivers.set(formatKey(storageOf(release)), named('Release')(release));
  for (const release of local) if (!isOff(release)) drivers.set(keyOf(release), named('HelmRelease')(release));
  return drivers;
}

/** How often each of `keys` occurs. Any other value is not counted. */
function tally<K extends string>(keys: readonly K[], values: readonly (string | undefined)[]): Record<K, number> {
  const counts = keys.map((key) => [key, values.filter((value) => value === key).length]);
  return Object.fromEntries(counts) as Record<K, number>;
}
