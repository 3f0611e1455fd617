import type { Approval, Ownership, Release } from '@belay/api';
import type { App, WorkQueue } from '@belay/controller';
import type { LockedRelease, Wait } from '@belay/engine';
import type { Helm } from '@belay/helm';
import type { InputResolver } from '@belay/inputs';
import type { Cache, Log, Workers } from '@belay/k8s';
import type { Caches, Cluster, HeldLock, Operation, Operations } from '@belay/runtime';
import type { FirstSeen } from './dependencies';
import type { Drifts } from './drifts';
import type { Observed } from './facts';
import type { HealthObserver } from './health/observe';
import type { HelmSlots } from './helm-slots';
import type { InputWatches } from './input-watches';
import type { ObjectDependencies } from './object-dependencies';
import type { RunningHooks } from './running-hooks';

/** What the deployer's reconciles and actions work with. */
export interface Deployer {
  app: App;
  caches: Caches;
  approvals: Cache<Approval>;
  queue: WorkQueue;
  helm: Helm;
  /** Bounds the helm processes. */
  helmSlots: HelmSlots;
  workers: Workers;
  /** The keys of the Releases that helm is rendering. */
  renders: Set<string>;
  operations: Operations;
  inputs: InputResolver;
  inputWatches: InputWatches;
  /** When each Release's inputs last changed. The sources of its dependencies are asked again after that. */
  inputChanges: FirstSeen;
  /** When the dependents of each Release began to wait for it. Its own source is asked again after that. */
  dependentWaits: FirstSeen;
  objectDependencies: ObjectDependencies;
  health: HealthObserver;
  drifts: Drifts;
  hooks: RunningHooks;
  /** What each of this replica's operations is waiting for, by the key of its Release. */
  waits: Map<string, Wait>;
  /** Until when each Release's status update is held back, on the monotonic clock. */
  debouncedUntil: Map<string, number>;
  /** When the permissions of each Release that is next in line were last checked, on the monotonic clock. */
  permissionsCheckedAt: Map<string, number>;
}

/** What an operation keeps from the reconcile that started it, and shares with the check of whether it must stop. */
export interface Planned extends Pick<Observed, 'claim' | 'permissionGranted'> {
  lock: Operation['lock'];
  /** The Release as it was when the work began. */
  release?: Release;
  /** Writes the journal and the inventory to a record that has none. It is set while the work runs. */
  restoreState?: () => Promise<void>;
}

/** What an action has while it holds the lock. */
export interface Locked {
  deployer: Deployer;
  /** Read after the lock was taken. */
  facts: Observed;
  record: Ownership;
  cluster: Cluster;
  held: HeldLock;
  /** What the engine is called with. Its `state` follows what the engine writes to the record. */
  engine: LockedRelease;
  log: Log;
}
