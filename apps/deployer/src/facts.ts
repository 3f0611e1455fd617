import type { HeldInput, Lock, OwnerRef, Ownership, Release, Permission } from '@belay/api';
import type { Chart } from '@belay/charts';
import type { History, SignOfLife } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import type { Claim, Failure } from '@belay/releases';
import type { Dependencies } from './dependencies';
import type { Drift } from './drift/drifts';

/** All that a revision is made from. */
export interface Inputs {
  chart: Chart;
  /** A hash of `spec.chart`. */
  source: string;
  values: Record<string, unknown>;
  digest: string;
}

export interface Wanted {
  /** Absent if they cannot be had. */
  inputs?: Inputs;
  /** The digest of the inputs. While the source is down, as far as the record remembers the chart. */
  digest?: string;
  /** What came from Secrets, to be kept out of helm's messages. Not among the inputs: a test or a rollback needs none. */
  secrets?: readonly string[];
  /** Why they cannot be had, or could not be checked again. A `harmless` one withholds nothing from a Release in sync. */
  problem?: Failure & { permanent: boolean; harmless?: boolean; isHold?: boolean };
  /** The changes that need acceptance, whether or not they have it. */
  held?: HeldInput[];
  /** The ids of the optional sources of values that are there. */
  optionalSources?: readonly string[];
  /** Known even if the values cannot be had. A leaving owner waits for it. */
  chartName?: string;
  /** When they are next looked at. */
  nextAt: number;
}

interface Basics {
  release: Release;
  claim: Claim;
  record: Ownership | undefined;
  now: number;
}

/** The release's cluster is closed to it, or cannot be used. */
export interface Barred extends Basics {
  barrier: Failure;
}

export interface Observed extends Basics {
  barrier?: undefined;
  history: History;
  /** The record's lock, if a live replica holds it. */
  lock: Lock | undefined;
  /** All that name this namespace and release name. */
  claims: readonly Claim[];
  /** The UIDs of those that were found to lack the rights. */
  ineligible: ReadonlySet<string>;
  /** The HelmRelease that contests the release. */
  fluxOwner?: OwnerRef;
  /** The record of an orphan of Flux's that has its objects here, and its history in another namespace. */
  fluxOrphan?: Ownership;
  wanted: Wanted;
  /** Only of a Release that has any. */
  dependencies?: Dependencies;
  /** Of the newest revision and today's spec, if they have been compared. */
  drift?: Drift;
  /** The objects that a revision dropped, and that were kept and still exist. */
  kept?: ObjectRef[];
  stuckAfter: number;
  /** Of the newest revision's helm, if that revision is unfinished and holds the Release up. */
  signOfLife?: SignOfLife;
  /** Only looked for live, and only when it would matter. */
  missingPermission?: Permission;
  /** The right that the last attempt lacked has been granted since. */
  permissionGranted?: boolean;
}

export type Facts = Barred | Observed;
