import { LOCAL_CLUSTER, REASONS, type Ownership, type Release } from '@belay/api';
import { conditionOf, hasLostFinalizer, isObserved, locationOf, storageIdOf, type HelmRelease } from '@belay/flux';
import type { HelmActivity, History, Revision } from '@belay/helm';
import { formatKey, isTerminating, type KubeObject } from '@belay/k8s';
import {
  currentReadiness,
  isDeployedTwice,
  presumedDeadAt,
  readyCondition,
  storageOf,
  unfinishedByLabel,
} from '@belay/releases';

const HOUR = 3_600_000;
/**
 * This many revisions in an hour are churn. Helm prunes before it stores, so the default `maxHistory` may show no more.
 */
const CHURN = 4;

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

/** Every key becomes a metric's label, so it comes from a list in the code and never from an object. */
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
}

export function countReleases(facts: MetricFacts): Counts {
  const { releases, records, now } = facts;
  const helmReleases = facts.helmReleases.filter((release) => !facts.isOff(release));
  const reasons = releases.map((release) => readyCondition(release)?.reason);
  const orphans = records.filter(({ spec }) => spec.phase === 'Orphaned');
  const lockedRecords = records.filter(({ spec: { lock } }) => lock && facts.seemsAlive(lock.replica));
  const oldest = (times: (string | undefined)[]): number =>
    times.reduce((most, time) => Math.max(most, time ? (now - Date.parse(time)) / 1000 : 0), 0);
  const oldestDeletion = (objects: readonly KubeObject[]): number =>
    oldest(objects.map(({ metadata }) => metadata.deletionTimestamp));

  return {
    states: {
      Release: tally(STATES, releases.map(stateOfRelease)),
      HelmRelease: tally(STATES, helmReleases.map(stateOfHelmRelease)),
    },
    reasons: tally(Object.keys(REASONS), reasons),
    conflicts: {
      Release: releases.filter(({ status }) => status.cause?.type === 'OwnedByAnother').length,
      HelmRelease: countSharers(helmReleases),
    },
    orphans: tally(
      KINDS,
      orphans.map(({ spec }) => spec.owner.kind),
    ),
    ...countStorage(facts, lockedRecords),
    oldestDeletionSeconds: { Release: oldestDeletion(releases), HelmRelease: oldestDeletion(helmReleases) },
    oldestOperationSeconds: oldest(lockedRecords.map(({ spec }) => spec.lock?.since)),
    unprotected: helmReleases.filter(hasLostFinalizer).length,
    drifted: releases.filter(({ status }) => status.drift?.length).length,
  };
}

function stateOfRelease(release: Release): MetricState {
  const { status } = release;
  const ready = currentReadiness(release);
  const is = (type: string): boolean => status.conditions.some((each) => each.type === type && each.status === 'True');
  if (isTerminating(release)) return 'deleting';
  if (!ready) return 'pending';
  if (ready !== 'False') return ready === 'True' ? 'ready' : 'working';
  if (is('Stalled')) return 'stalled';
  return is('Reconciling') ? 'retrying' : 'paused';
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
function countSharers(helmReleases: readonly HelmRelease[]): number {
  const ids = helmReleases.flatMap((release) => (isTerminating(release) ? [] : (storageIdOf(release) ?? [])));
  const drivers = new Map<string, number>();
  for (const id of ids) drivers.set(id, (drivers.get(id) ?? 0) + 1);
  return ids.filter((id) => drivers.get(id) !== 1).length;
}

function countStorage(facts: MetricFacts, lockedRecords: readonly Ownership[]): Pick<Counts, 'stuck' | 'churning'> {
  const { releases, histories, hooks, stuckAfter, now } = facts;
  const drivers = driversOf(facts);
  const locked = new Set(
    lockedRecords.flatMap(({ spec: { release } }) => (release.cluster === LOCAL_CLUSTER ? formatKey(release) : [])),
  );
  // A hook that cannot be read holds up the repair until a person acts, so its release counts.
  const isAlive = (activity: HelmActivity | undefined): boolean =>
    activity?.type === 'hook running' || (activity?.type === 'last activity' && now < activity.at + stuckAfter);
  const stuck: string[] = [];
  const churning: string[] = [];

  for (const history of histories) {
    const newest = history.at(-1);
    if (!newest) continue;
    const key = formatKey(newest.release);
    const driver = drivers.get(key) ?? 'none';
    const isOverdue = driver !== 'off' && !locked.has(key) && presumedDeadAt(newest, stuckAfter) <= now;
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
    if (isOverdue && !isAlive(hooks.remote(release))) stuck.push('Release');
  }
  return { stuck: tally(DRIVERS, stuck), churning: tally(DRIVERS, churning) };
}

/**
 * Returns the driver of each local Helm release. A Release yields to a HelmRelease, and what is `off` is not counted.
 */
function driversOf({ releases, helmReleases, isOff }: MetricFacts): Map<string, Driver | 'off'> {
  const drivers = new Map<string, Driver | 'off'>();
  const local = helmReleases.filter(({ spec }) => !spec.kubeConfig);
  const keyOf = (release: HelmRelease): string => {
    const { storageNamespace: namespace, name } = locationOf(release);
    return formatKey({ namespace, name });
  };
  for (const release of local) if (isOff(release)) drivers.set(keyOf(release), 'off');
  for (const release of releases) if (!release.spec.kubeConfig) drivers.set(formatKey(storageOf(release)), 'Release');
  for (const release of local) if (!isOff(release)) drivers.set(keyOf(release), 'HelmRelease');
  return drivers;
}

/** How often each of `keys` occurs. Any other value is not counted. */
function tally<K extends string>(keys: readonly K[], values: readonly (string | undefined)[]): Record<K, number> {
  const counts = keys.map((key) => [key, values.filter((value) => value === key).length]);
  return Object.fromEntries(counts) as Record<K, number>;
}
