import { objectId } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { mapAt, typeOf, type ChartObject } from './object';

/** What a revision does with a workload's autoscaler. */
export type Autoscaler = 'in the chart' | 'removed';

export function isAutoscaler(ref: ObjectRef): boolean {
  return ['autoscaling/HorizontalPodAutoscaler', 'keda.sh/ScaledObject'].includes(typeOf(ref));
}

/** By the id of the workload. `removed` are the objects that the revision is about to prune. */
export function autoscaledIn(
  objects: readonly ChartObject[],
  removed: readonly ChartObject[] = [],
): Map<string, Autoscaler> {
  const targetsOf = (all: readonly ChartObject[], autoscaler: Autoscaler): [string, Autoscaler][] =>
    all
      .filter(({ ref }) => isAutoscaler(ref))
      .map(({ ref: { namespace }, body }) => {
        const target = { apiVersion: 'apps/v1', kind: 'Deployment', name: '', ...mapAt(body, 'spec.scaleTargetRef') };
        return [objectId({ ...target, namespace }), autoscaler];
      });
  return new Map([...targetsOf(removed, 'removed'), ...targetsOf(objects, 'in the chart')]);
}
