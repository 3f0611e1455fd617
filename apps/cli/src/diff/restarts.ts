import { isDeepStrictEqual } from 'node:util';
import type { PlanAction } from '@belay/api';
import type { ObjectRef } from '@belay/k8s';
import { childOf } from '@belay/values';

/** A plan has no body of an object that it deletes, so these are known by their kind. */
const WORKLOADS = ['Pod', 'Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'ReplicationController', 'Rollout'];

/** Whether a change replaces or stops running Pods. What an operator makes of its custom resource cannot be known. */
export function restartsPods(action: PlanAction, { kind }: ObjectRef, live: unknown, next: unknown): boolean {
  if (action === 'Create' || action === 'Keep') return false;
  // A StatefulSet is made again around its Pods.
  const isDeleted = action === 'Delete' || (action === 'Recreate' && kind !== 'StatefulSet');
  if (isDeleted) return WORKLOADS.includes(kind);

  const [before, after] = [childOf(live, 'spec'), childOf(next, 'spec')];
  if (kind === 'Pod') return !isDeepStrictEqual(before, after);
  const template = childOf(before, 'template');
  if (childOf(childOf(template, 'spec'), 'containers') === undefined) return false;
  const isScaledDown = Number(childOf(after, 'replicas')) < Number(childOf(before, 'replicas'));
  return isScaledDown || !isDeepStrictEqual(template, childOf(after, 'template'));
}
