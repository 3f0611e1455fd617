import { isKept, notIn, toRef } from '@belay/releases';
import type { LockedRelease } from '../context';
import { autoscaledIn, isAutoscaler, type Autoscaler } from '../rules/autoscalers';
import { at, type ChartObject } from '../rules/object';
import { classifyRefusal } from '../rules/refusal';
import { inParallel, readObject } from './api';

/** The autoscalers that a revision has, and those that it is about to prune, by the id of their workload. */
export async function findAutoscalers(
  locked: LockedRelease,
  objects: readonly ChartObject[],
): Promise<Map<string, Autoscaler>> {
  const refs = objects.map(({ ref }) => ref);
  const dropped = notIn(refs, locked.state.inventory?.objects ?? []).filter(
    (item) => isAutoscaler(item) && !isKept(item),
  );
  const removed = await inParallel(dropped.map(toRef), async (ref) => {
    const live = await readObject(locked, ref).catch((error: unknown) => {
      // An autoscaler that may not be read is not pruned either.
      if (!classifyRefusal(error)) throw error;
    });
    return live ? [{ ref, body: { metadata: {}, spec: { scaleTargetRef: at(live, 'spec.scaleTargetRef') } } }] : [];
  });
  return autoscaledIn(objects, removed.flat());
}
