import {
  ignoring,
  isForbidden,
  objectMetaSchema,
  type Call,
  type Client,
  type Kind,
  type KubeObject,
} from '@belay/k8s';
import * as z from 'zod';
import { readIdentity } from '../objects/manifest';
import type { Hook, Payload } from '../storage/codec';
import { operationOf } from '../storage/history';

/** A hook that Helm waits for. */
export interface HookObject {
  /** As in `pre-upgrade`. */
  event: string;
  kind: 'Job' | 'Pod';
  namespace: string;
  /** With `isGenerated`, the prefix from which the API server makes the name. */
  name: string;
  isGenerated?: true;
}

export type HookState =
  | { state: 'running' | 'unreadable'; hook: HookObject }
  | { state: 'ended'; at: number }
  /** `gone` also covers a hook that Helm has not created yet. */
  | { state: 'cannot start' | 'gone' };

const managedFields = z
  .array(z.object({ manager: z.string().optional(), time: z.string().optional(), subresource: z.string().optional() }))
  .optional();

/** Metadata that tells when the object was written, and by whom. */
export const writtenMetaSchema = objectMetaSchema
  .omit({ annotations: true })
  .extend({ managedFields, generateName: z.string().optional() });

const conditions = z
  .array(
    z.object({
      type: z.string(),
      status: z.string(),
      reason: z.string().optional(),
      lastTransitionTime: z.string().nullish(),
    }),
  )
  .default([]);

const containers = z
  .array(
    z.object({
      state: z
        .object({ running: z.object({}).optional(), waiting: z.object({ reason: z.string().optional() }).optional() })
        .default({}),
    }),
  )
  .default([]);

const jobSchema = z.object({
  metadata: writtenMetaSchema,
  spec: z.object({ selector: z.object({ matchLabels: z.record(z.string(), z.string()).optional() }).optional() }),
  status: z.object({ conditions }).prefault({}),
});

const podStatusSchema = z.object({
  status: z
    .object({
      phase: z.string().optional(),
      conditions,
      containerStatuses: containers,
      initContainerStatuses: containers,
    })
    .prefault({}),
});

const podSchema = podStatusSchema.extend({ metadata: writtenMetaSchema });

type Job = z.infer<typeof jobSchema>;
type Pod = z.infer<typeof podSchema>;

const Jobs: Kind<Job> = { apiVersion: 'batch/v1', kind: 'Job', plural: 'jobs', namespaced: true, schema: jobSchema };
const Pods: Kind<Pod> = { apiVersion: 'v1', kind: 'Pod', plural: 'pods', namespaced: true, schema: podSchema };
const EventNames: Kind = { ...Pods, kind: 'Event', plural: 'events', schema: z.object({ metadata: objectMetaSchema }) };

/** The kubelet's reasons for a container that it has tried to start, and could not. */
const START_FAILURES = new Set([
  'ErrImagePull',
  'ImagePullBackOff',
  'ErrImageNeverPull',
  'InvalidImageName',
  'CreateContainerConfigError',
  'CreateContainerError',
]);

/**
 * Matches every name that a Job or a Pod can have. Others are dropped, because names end up in commands that people
 * paste.
 */
const NAME = /^[a-z0-9][-a-z0-9.]*$/;

/** The Jobs and Pods among the hooks of the operation that the payload shows as unfinished. */
export function hookObjectsOf({ status, namespace, hooks }: Payload): Promise<HookObject[]> {
  return objectsOf(hooks, namespace, (event) => event.endsWith(`-${operationOf(status)}`));
}

/** The Jobs and Pods among the hooks that did not succeed, and that keep Helm from running again while they exist. */
export async function blockingHooksOf({ namespace, hooks }: Payload): Promise<HookObject[]> {
  const blocking = hooks.filter(
    ({ phase, isNeverReplaced }) => isNeverReplaced && (phase === 'Failed' || phase === 'Running'),
  );
  return (await objectsOf(blocking, namespace, (event) => event !== 'test')).filter(({ isGenerated }) => !isGenerated);
}

async function objectsOf(
  hooks: readonly Hook[],
  target: string,
  isEvent: (event: string) => boolean,
): Promise<HookObject[]> {
  const objects: HookObject[] = [];
  for (const hook of hooks) objects.push(...(await objectOf(hook, target, hook.events.find(isEvent))));
  // A name is a slice of its document, and would keep all of that alive.
  return structuredClone(objects);
}

async function objectOf({ manifest }: Hook, target: string, event: string | undefined): Promise<HookObject[]> {
  if (!event) return [];
  const { apiVersion, kind, namespace = target, name, generateName } = await readIdentity(manifest);
  if (!((kind === 'Job' && apiVersion === 'batch/v1') || (kind === 'Pod' && apiVersion === 'v1'))) return [];
  const hook = { event, kind, namespace, name: name ?? generateName ?? '' } as const;
  if (!NAME.test(hook.name) || !NAME.test(namespace)) return [];
  return [name === undefined ? { ...hook, isGenerated: true } : hook];
}

/**
 * Reads a hook's object live. `since` is when its revision was created. An older object with the same generateName
 * belongs to another revision.
 */
export async function readHookState(client: Client, hook: HookObject, since: number, call: Call): Promise<HookState> {
  const running = ({ metadata: { name } }: KubeObject): HookState => ({
    state: 'running',
    hook: { event: hook.event, kind: hook.kind, namespace: hook.namespace, name },
  });
  try {
    if (hook.kind === 'Pod') {
      const pod = await find(client, Pods, hook, since, call);
      if (!pod) return { state: 'gone' };
      if (hasPodEnded(pod)) return { state: 'ended', at: lastChanged(pod) };
      return cannotStart([pod]) ? { state: 'cannot start' } : running(pod);
    }
    const job = await find(client, Jobs, hook, since, call);
    if (!job) return { state: 'gone' };
    if (hasJobEnded(job)) return { state: 'ended', at: lastChanged(job) };
    const isStuck = await cannotStartPods(client, job, call).catch(ignoring(isForbidden));
    return isStuck ? { state: 'cannot start' } : running(job);
  } catch (error) {
    if (isForbidden(error)) return { state: 'unreadable', hook };
    throw error;
  }
}

/** Whether a hook has Pods that have not ended, and something keeps each of them from starting. */
export function cannotStart(pods: readonly object[]): boolean {
  const unfinished = pods.map((pod) => podStatusSchema.parse(pod)).filter((pod) => !hasPodEnded(pod));
  return unfinished.length > 0 && unfinished.every(isBlocked);
}

/** Whether no container of the Pod's own runs, and something keeps one from starting. */
function isBlocked({ status }: Pick<Pod, 'status'>): boolean {
  if (status.containerStatuses.some(({ state }) => state.running)) return false;
  return (
    status.conditions.some(({ type, reason }) => type === 'PodScheduled' && reason === 'Unschedulable') ||
    [...status.initContainerStatuses, ...status.containerStatuses].some(({ state }) =>
      START_FAILURES.has(state.waiting?.reason ?? ''),
    )
  );
}

/** Whether a Job's Pods are proven unable to start. It is false if they do not exist yet. */
async function cannotStartPods(client: Client, { metadata, spec }: Job, call: Call): Promise<boolean> {
  const { namespace, uid } = metadata;
  const labels = spec.selector?.matchLabels;
  if (!labels) return false;
  const pods = await client.list(Pods, { ...call, namespace, labels });
  if (pods.length > 0) return cannotStart(pods);
  // A Pod that the API server refuses, as for a missing ServiceAccount, shows only in the Job's Events.
  const fieldSelector = `involvedObject.uid=${uid},reason=FailedCreate`;
  return (await client.list(EventNames, { ...call, namespace, fieldSelector })).length > 0;
}

async function find<T extends Job | Pod>(
  client: Client,
  kind: Kind<T>,
  { namespace, name, isGenerated }: HookObject,
  since: number,
  call: Call,
): Promise<T | undefined> {
  if (!isGenerated) return client.get(kind, { namespace, name }, call);
  const madeAt = ({ metadata }: T): number => Date.parse(metadata.creationTimestamp);
  return (await client.list(kind, { ...call, namespace }))
    .filter((each) => each.metadata.generateName === name && madeAt(each) >= since)
    .sort((a, b) => madeAt(a) - madeAt(b))
    .at(-1);
}

function hasJobEnded({ status }: Job): boolean {
  return status.conditions.some(({ type, status }) => status === 'True' && (type === 'Complete' || type === 'Failed'));
}

function hasPodEnded({ status }: Pick<Pod, 'status'>): boolean {
  return status.phase === 'Succeeded' || status.phase === 'Failed';
}

/** When an object last changed, rounded up to the end of that second. */
function lastChanged({ metadata, status }: Job | Pod): number {
  const writes = metadata.managedFields?.map(({ time }) => time) ?? [];
  const transitions = status.conditions.map(({ lastTransitionTime }) => lastTransitionTime);
  const times = [metadata.creationTimestamp, ...(writes.length > 0 ? writes : transitions)];
  return Math.max(...times.flatMap((time) => (time ? Date.parse(time) : []))) + 1000;
}
