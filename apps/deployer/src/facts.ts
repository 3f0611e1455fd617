import type { Lock, OwnerRef, Ownership, Permission, Release } from '@belay/api';
import type { Settings } from '@belay/controller';
import type { Deviation, Wait } from '@belay/engine';
import type { HelmActivity, History } from '@belay/helm';
import type { Desired } from '@belay/inputs';
import type { ObjectRef } from '@belay/k8s';
import type { Claim, Failure, StatusUpdate } from '@belay/releases';

interface CommonFacts {
  release: Release;
  claim: Claim;
  record: Ownership | undefined;
  settings: Pick<Settings, 'recheck' | 'stuckAfter'>;
  now: number;
  /** What the status is to say of the workload. Only a reconcile asks, and no action depends on it. */
  health?: HealthUpdate;
}

export type HealthUpdate = Required<Pick<StatusUpdate, 'health' | 'healthy'>>;

/** The release's cluster is closed to the Release, or cannot be used. */
export interface Inaccessible extends CommonFacts {
  accessError: Failure;
}

export interface Observed extends CommonFacts {
  accessError?: undefined;
  history: History;
  desired: Desired;
  /** The record's lock, if a live replica holds it. */
  lock: Lock | undefined;
  /** Every claim on this namespace and release name. */
  claims: readonly Claim[];
  /** The UIDs of the claimants that lack a permission. */
  ineligible: ReadonlySet<string>;
  /** The HelmRelease that also drives the release. */
  fluxOwner?: OwnerRef;
  /** The record of an orphan of Flux's that has its objects here, and its history in another namespace. */
  fluxOrphan?: Ownership;
  /** The release's revisions, if Helm's ConfigMap driver has them. Only a live reconcile asks. */
  inConfigMaps?: History;
  dependencies?: Dependencies;
  /** The id in the Release's Approval. It is read only while the record has a plan. */
  approvedPlan?: string;
  /** What the last comparison of the newest revision with the live objects found. */
  drift?: Drift;
  /** The objects that a revision dropped, and that were kept and still exist. */
  kept?: ObjectRef[];
  /** What shows that the helm of an unfinished newest revision is still at work. */
  helmActivity?: HelmActivity;
  /** A permission that the Release's identity needs and lacks. Only a live reconcile asks. */
  missingPermission?: Permission;
  /** The permission that the last attempt lacked has been granted since. */
  permissionGranted?: boolean;
  /** This replica has started an operation for the Release, which may still wait for a helm slot. */
  hasOperation?: boolean;
  /** What this replica's operation is waiting for. */
  wait?: Wait;
  /** What the last operation threw. */
  lastError?: string;
  /** More operations wait for a helm slot than there are slots. */
  hasBacklog?: boolean;
}

export type Facts = Inaccessible | Observed;

export interface Dependencies {
  /** Each as in "Release shop/db is not ready". */
  unmet: string[];
  /** The first of those that has a kind. */
  object?: ObjectRef;
  /** The keys along a chain of dependencies that leads back to the Release. */
  cycle?: string[];
}

export interface Drift {
  deviations: Deviation[];
  /** When the next comparison is due. */
  nextAt: number;
}
