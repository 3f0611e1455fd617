import { PLAN_ACTIONS, type Plan, type PlanAction } from '@belay/api';
import { objectId } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import type { CrdWrite } from './crds';
import { fail } from './failure';
import type { DeployPlan } from './plan';
import type { PlannedChange } from './rules/plan';

/** What a revision would do, by the names of objects alone. */
export interface PlanSummary {
  /** The gravest first. */
  changes: Plan['changes'];
  hooks: ObjectRef[];
  /** The chart renders only once its CRDs exist, so nothing else is known. */
  isPartial: boolean;
}

export function summarize(plan: DeployPlan | undefined, crds: readonly CrdWrite[]): PlanSummary {
  const changes = [
    ...crds.map(({ action, ref }) => ({ action: action === 'create' ? 'Create' : 'Change', object: ref }) as const),
    ...(plan?.changes ?? []).flatMap((change) => {
      const action = plan && actionOf(plan, change);
      return action ? { action, object: 'object' in change ? change.object.ref : change.ref } : [];
    }),
  ];
  const rank = ({ action }: { action: PlanAction }): number => PLAN_ACTIONS.indexOf(action);
  return { changes: changes.sort((a, b) => rank(a) - rank(b)), hooks: plan?.hooks ?? [], isPartial: !plan };
}

/** Undefined for an object that stays as it is. */
function actionOf({ recreated, unchanged }: DeployPlan, change: PlannedChange): PlanAction | undefined {
  switch (change.action) {
    case 'create':
      return 'Create';
    case 'take over':
      return recreated.has(objectId(change.object.ref)) ? 'Recreate' : 'TakeOver';
    case 'update':
      if (recreated.has(objectId(change.object.ref))) return 'Recreate';
      return unchanged.has(objectId(change.object.ref)) ? undefined : 'Change';
    case 'delete':
      return 'Delete';
    case 'keep':
      return 'Keep';
    case 'refuse':
    case 'skip':
      return undefined;
  }
}

export interface Approvable {
  /** Is asked before the first write. If it says no, the operation fails with the cause `AwaitingApproval`. */
  approves?: (plan: PlanSummary) => boolean;
}

export function assertApproved({ approves }: Approvable, plan: PlanSummary): void {
  if (approves && !approves(plan)) fail('AwaitingApproval', undefined, 'The upgrade needs an approval.');
}
