import type { Ownership, OwnershipSpec, Plan, PlanAction, Release } from '@belay/api';
import type { PlanSummary } from '@belay/engine';
import type { History } from '@belay/helm';
import {
  digestOf,
  hash,
  isMadeByBelay,
  newestNumber,
  reachedDeployed,
  hasNoRelease,
  sinceInstall,
} from '@belay/releases';
import { retryOf } from './rendering';

export interface ApprovalFacts {
  release: Release;
  record: Ownership | undefined;
  history: History;
  desired: { digest?: string };
  /** The plan that the Release's Approval names. */
  approvedPlan?: string;
}

type RecordedPlan = NonNullable<OwnershipSpec['plan']>;

const LISTED = { changes: 30, hooks: 10 };
const VERBS: Record<PlanAction, string> = {
  Delete: 'deletes',
  Recreate: 'recreates',
  TakeOver: 'takes over',
  Change: 'changes',
  Create: 'creates',
  Keep: 'keeps',
};

/** Whether the next revision may not be deployed as `summary` says, for want of an approval. */
export function needsApproval(facts: ApprovalFacts, { changes, isPartial }: PlanSummary): boolean {
  if (!isGated(facts)) return false;
  const mayDelete = isPartial || changes.some(({ action }) => action === 'Delete' || action === 'Recreate');
  return facts.release.spec.approval === 'Manual' || mayDelete;
}

/** The plan that waits for approval. Undefined if none does, or if it must be made again. */
export function awaitedPlan(facts: ApprovalFacts): Plan | undefined {
  const plan = planOfInputs(facts);
  if (!plan || !isGated(facts) || plan.basis !== basisOf(facts)) return undefined;
  const { of: _of, basis: _basis, ...shown } = plan;
  return shown;
}

/** The plan to put on record. It keeps its id for as long as the inputs stay the same, and gets `newId` otherwise. */
export function planFor(facts: ApprovalFacts, summary: PlanSummary, chartVersion: string, newId: string): RecordedPlan {
  return {
    id: planOfInputs(facts)?.id ?? newId,
    of: coverOf(facts.release, facts.desired.digest),
    basis: basisOf(facts),
    chartVersion,
    summary: describePlan(summary),
    changes: summary.changes.slice(0, LISTED.changes),
    hooks: summary.hooks.slice(0, LISTED.hooks),
    ...(summary.isPartial && { isPartial: true }),
  };
}

function isGated(facts: ApprovalFacts): boolean {
  const { release, history, desired, approvedPlan } = facts;
  if (release.spec.approval === 'Automatic' || hasNoRelease(history) || !reachedDeployed(history)) return false;
  // An approval is for inputs. Those that Belay deployed last need none, as for a redeploy or after a person's helm.
  const last = sinceInstall(history).findLast(
    (revision) => isMadeByBelay(revision) && (revision.status === 'deployed' || revision.status === 'superseded'),
  );
  if (last && digestOf(last) === desired.digest) return false;
  return approvedPlan === undefined || approvedPlan !== planOfInputs(facts)?.id;
}

/** The plan on record, if it was made from today's inputs. */
export function planOfInputs({ release, record, desired }: ApprovalFacts): RecordedPlan | undefined {
  const plan = record?.spec.plan;
  return plan?.of === coverOf(release, desired.digest) ? plan : undefined;
}

/** Beside the inputs, these fields decide what an upgrade may replace, so an approval covers them too. */
function coverOf({ spec: { crds, recreate, takeOver } }: Release, digest: string | undefined): string {
  return hash({ digest, crds, recreate, takeOver });
}

function basisOf({ release, history }: ApprovalFacts): string {
  return hash([release.spec.approval, retryOf(release), newestNumber(history)]);
}

/** As in "deletes 1 object, changes 3, and runs 2 hooks". */
export function describePlan({ changes, hooks, isPartial }: PlanSummary): string {
  const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
  const parts = Object.entries(VERBS)
    .map(([action, verb]) => [verb, changes.filter((change) => change.action === action).length] as const)
    .filter(([, count]) => count > 0)
    .map(([verb, count], index) => `${verb} ${index === 0 ? counted(count, 'object') : count}`);
  return new Intl.ListFormat('en').format([
    ...(parts.length > 0 ? parts : ['changes no object']),
    ...(hooks.length > 0 ? [`runs ${counted(hooks.length, 'hook')}`] : []),
    ...(isPartial ? ['does more that can be known only once its CRDs exist'] : []),
  ]);
}
