// What `belay diff -o json` prints. docs/reference/cli.md promises that fields are only ever added.
import type { Cause, PlanAction } from '@belay/api';
import type { ObjectRef } from '@belay/k8s';
import type { Step } from '../preview/paths';

export interface ReleaseDiff {
  namespace: string;
  name: string;
  /** For the Release of a ReleaseSet or a CatalogEntry: its cluster or instance, and the stage that has that. */
  member?: string;
  stage?: string;
  outcome: 'InSync' | 'Changes' | 'Refused' | 'Error';
  operation?: 'install' | 'upgrade' | 'CRD update' | 'deletion';
  /** The number of the revision that it would make. */
  revision?: number;
  /** That revision is stored already, and is carried on. Only what is left of it is listed. */
  isResumed?: true;
  chart?: { name: string; version: string; deployedVersion?: string };
  /** Why no diff could be made. */
  error?: string;
  holds: Hold[];
  refusals: { cause: Cause; message: string }[];
  /** What this diff could not see or check. */
  warnings: string[];
  isPartial: boolean;
  changes: ObjectChange[];
  hooks: { event: string; object: ObjectRef }[];
}

/** Why the deployer would not start on the change by itself. */
export interface Hold {
  type: 'Suspended' | 'RolledBack' | 'AwaitingApproval' | 'HeldInputs' | 'NotOwner' | 'Stalled';
  message: string;
  /** The `status.plan.id` that covers this change, once the deployer has made that plan. */
  planId?: string;
}

export interface ObjectChange {
  action: PlanAction;
  object: ObjectRef;
  /** For an object that exists and stays in the release. */
  fields?: FieldChange[];
  /** For an object that is created. */
  body?: unknown;
  /** Running Pods are replaced or stopped. */
  restartsPods?: true;
}

export interface FieldChange {
  path: Step[];
  before?: unknown;
  after?: unknown;
  /** In place of `before` and `after` for a text of several lines: a unified diff. */
  lines?: string[];
  /** A part of it is replaced by a placeholder. */
  hidden?: true;
  random?: true;
}

export function emptyDiff({ namespace, name }: { namespace: string; name: string }): ReleaseDiff {
  const nothing = { holds: [], refusals: [], warnings: [], isPartial: false, changes: [], hooks: [] };
  return { namespace, name, outcome: 'InSync', ...nothing };
}
