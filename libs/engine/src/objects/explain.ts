import { cannotStart, cleanAnswer, describeObject } from '@belay/helm';
import { ApiError, type ObjectRef } from '@belay/k8s';
import * as z from 'zod';
import type { ReleaseContext } from '../context';
import { condition, whyPodIsNotReady, type Unready } from '../rules/health';
import { at, isBuiltIn, liveObjectSchema, mapAt, type LiveObject } from '../rules/object';
import { inParallel, readObject } from './api';
import { isBrief } from './live';

const EXPLAINED = 3;
const listSchema = z.object({ items: z.array(liveObjectSchema) });
const eventsSchema = z.object({ items: z.array(z.object({ message: z.string().default('') })) });

/** Names the first few objects that are not ready, each with the deepest reason that can be found. */
export async function explainUnready(context: ReleaseContext, unready: readonly Unready[]): Promise<string> {
  const failedFirst = unready.toSorted(
    (a, b) => Number(b.health.state === 'failed') - Number(a.health.state === 'failed'),
  );
  const explained = await inParallel(failedFirst.slice(0, EXPLAINED), async ({ ref, live, health }) => {
    const deeper = live && (await deeperReason(context, ref, live));
    return `${describeObject(ref)} (${[health.why, deeper].filter(Boolean).join('; ')})`;
  });
  return explained.join(', ') + (unready.length > EXPLAINED ? ` and ${unready.length - EXPLAINED} more` : '');
}

/** What keeps a workload's Pods from being made or from starting, if the identity may read that. */
export function deeperReason(context: ReleaseContext, ref: ObjectRef, live: LiveObject): Promise<string | undefined> {
  return whyNoPods(context, ref, live).catch(ignoreRefusal);
}

/** Whether a hook has Pods, and something keeps each from starting. One whose Pods may not be read can start. */
export async function hookCannotStart(context: ReleaseContext, ref: ObjectRef, live: LiveObject): Promise<boolean> {
  return cannotStart(ref.kind === 'Pod' ? [live] : ((await podsOf(context, live).catch(ignoreRefusal)) ?? []));
}

async function whyNoPods(context: ReleaseContext, ref: ObjectRef, held: LiveObject): Promise<string | undefined> {
  if (!isBuiltIn(ref)) return undefined;
  const live = isBrief(held) ? await readObject(context, ref) : held;
  if (!live || at(live, 'spec.template') === undefined) return undefined;
  const pods = (await podsOf(context, live).catch(ignoreRefusal)) ?? [];
  const pod = pods.find(whyPodIsNotReady);
  if (pod) return `Pod ${pod.metadata.name}: ${whyPodIsNotReady(pod)}`;
  // A quota or a webhook that refuses the Pods shows in a condition of a Deployment, and in events of the other kinds.
  const { message } = condition(live, 'ReplicaFailure');
  const lacksPods = ref.kind !== 'Deployment' && pods.length < Number(at(live, 'spec.replicas') ?? 1);
  const refusal = typeof message === 'string' ? message : lacksPods && (await lastFailedCreate(context, live));
  return refusal ? cleanAnswer(refusal, context.release, ref) : undefined;
}

async function podsOf({ client, signal }: ReleaseContext, live: LiveObject): Promise<LiveObject[]> {
  // The API server has validated these labels, so they cannot change the meaning of the selector.
  const terms = Object.entries(mapAt(live, 'spec.selector.matchLabels')).map(
    ([key, value]) => `${key}=${String(value)}`,
  );
  if (terms.length === 0) return [];
  const path = `/api/v1/namespaces/${live.metadata.namespace}/pods`;
  return listSchema
    .parse(await client.request({ method: 'GET', path, query: { labelSelector: terms.join(','), limit: 20 }, signal }))
    .items.filter((pod) => !pod.metadata.deletionTimestamp);
}

async function lastFailedCreate(
  { client, signal }: ReleaseContext,
  { metadata }: LiveObject,
): Promise<string | undefined> {
  const path = `/api/v1/namespaces/${metadata.namespace}/events`;
  const query = { fieldSelector: `involvedObject.uid=${metadata.uid},reason=FailedCreate` };
  return eventsSchema.parse(await client.request({ method: 'GET', path, query, signal })).items.at(-1)?.message;
}

/** The identity need not have the permission to list Pods or events. */
function ignoreRefusal(error: unknown): undefined {
  if (!(error instanceof ApiError)) throw error;
  return undefined;
}
