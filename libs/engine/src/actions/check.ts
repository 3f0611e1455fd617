import { isDeepStrictEqual } from 'node:util';
import { objectId } from '@belay/helm';
import { ApiError, ignoring, isForbidden, type ObjectRef } from '@belay/k8s';
import type { EngineOptions, ReleaseContext } from '../context';
import { unlessPreviewed } from '../failure';
import { applyObject, inParallel, kindOf, readObject, wholeOf } from '../objects/api';
import type { RevisionContents } from '../objects/manifest';
import { autoscaledIn, type Autoscaler } from '../rules/autoscalers';
import type { ChartObject, LiveObject } from '../rules/object';
import { batchesOf } from '../rules/plan';
import { classifyRefusal, isCurable, isWebhookDown, type Refusal } from '../rules/refusal';
import { planFor, recreatable, refuse } from './apply';

export interface CheckOptions extends EngineOptions {
  /** Whether a hook Job or Pod runs before the objects are applied. */
  hookJobs: boolean;
  /** What is made before the objects are applied: hooks, and the CRDs of `crds/`. */
  before?: readonly ChartObject[];
  /** What an earlier check of the same objects found. Those will not be written, and so cannot be refused. */
  upToDate?: UpToDate;
}

/** By the id of each object that an apply would leave exactly as it is, the version of which that is true. */
export type UpToDate = ReadonlyMap<string, string>;

export function isUpToDate(known: UpToDate | undefined, ref: ObjectRef, live: LiveObject | undefined): boolean {
  return Boolean(live?.metadata.resourceVersion) && live !== undefined && known?.get(objectId(ref)) === versionOf(live);
}

function versionOf({ metadata }: LiveObject): string {
  return `${metadata.uid} ${metadata.resourceVersion}`;
}

export type DryRun =
  /** `upToDateAt` is the object's version, if not even the managers of its fields would change. */
  | { outcome: 'unchanged'; upToDateAt?: string }
  /** With `unknown`, only the real request can tell. */
  | { outcome: 'changed' | 'unknown' }
  | { outcome: 'refused'; refusal: Refusal; error: unknown; movesFields: boolean };

/**
 * Tries each change in a server-side dry run, and fails on a refusal that nothing before the real request could cure.
 * Returns the objects that would be deleted and made again, those that would change, and those that would not.
 */
export async function checkObjects(
  context: ReleaseContext,
  { objects }: RevisionContents,
  live: ReadonlyMap<string, LiveObject | undefined>,
  options: CheckOptions,
): Promise<{ recreated: ObjectRef[]; changed: ObjectRef[]; unchanged: ObjectRef[]; upToDate: UpToDate }> {
  const { hookJobs, before = [] } = options;
  const autoscaled = autoscaledIn(objects);
  const mayRecreate = recreatable(context, options);
  const liveOf = ({ ref }: ChartObject): Promise<LiveObject | undefined> =>
    wholeOf(context, ref, live.get(objectId(ref)));
  const tryOut = async (object: ChartObject): Promise<DryRun> => {
    const found = live.get(objectId(object.ref));
    if (found && isUpToDate(options.upToDate, object.ref, found))
      return { outcome: 'unchanged', upToDateAt: versionOf(found) };
    return dryRun(context, object, await liveOf(object), autoscaled);
  };
  const tried = await inParallel(objects, async (object) => ({
    object,
    ref: object.ref,
    result: await tryOut(object),
  }));

  const recreated: ObjectRef[] = [];
  const policies = new Map<string | undefined, LiveObject | undefined>();
  const earlier = [...before, ...(options.createNamespace ? [namespaceOf(context)] : [])];
  for (const batch of batchesOf(tried)) {
    for (const { object, ref, result } of batch) {
      if (result.outcome !== 'refused') continue;
      const [{ refusal, error, movesFields }, found] = [result, await liveOf(object)];
      const name = refusal.type === 'admission' ? refusal.policy : undefined;
      if (!policies.has(name)) policies.set(name, await policyOf(context, refusal));
      const policy = policies.get(name);
      if (refusal.type === 'immutable' && found && (await mayRecreate(object, found))) recreated.push(ref);
      else if (!isCurable(refusal, object, { hookJobs, earlier, movesFields, policy }))
        await unlessPreviewed(context, () => refuse(context, error, object, found));
    }
    earlier.push(...batch.filter(({ result }) => result.outcome !== 'unchanged').map(({ object }) => object));
  }
  const unchanged = tried.flatMap(({ ref, result }) => (result.outcome === 'unchanged' ? { ref, ...result } : []));
  return {
    recreated,
    changed: tried.filter(({ result }) => result.outcome === 'changed').map(({ ref }) => ref),
    unchanged: unchanged.map(({ ref }) => ref),
    upToDate: new Map(unchanged.flatMap(({ ref, upToDateAt }) => (upToDateAt ? [[objectId(ref), upToDateAt]] : []))),
  };
}

/** Trouble is thrown, since a check that was skipped would let a refusal come after other objects have changed. */
export async function dryRun(
  context: ReleaseContext,
  object: ChartObject,
  live: LiveObject | undefined,
  autoscaled?: ReadonlyMap<string, Autoscaler>,
): Promise<DryRun> {
  const kind = await kindOf(context, object.ref);
  const { body, managedFields } = planFor(object, live, autoscaled);
  const tried = { object, live, body, managedFields };
  context.observer?.tried(tried);
  if (!kind || live?.metadata.deletionTimestamp) return { outcome: 'unknown' };
  const movesFields = managedFields !== undefined;
  try {
    const applied = await applyObject(context, kind, body, live, true);
    context.observer?.tried({ ...tried, applied });
    const isSame = live && !movesFields && isDeepStrictEqual(contentOf(applied), contentOf(live));
    if (!isSame) return { outcome: 'changed' };
    // A field that the chart has only now must become Helm's, or a later revision could not remove it.
    const hasSameManagers = isDeepStrictEqual(managersOf(applied), managersOf(live));
    return { outcome: 'unchanged', ...(hasSameManagers && { upToDateAt: versionOf(live) }) };
  } catch (error) {
    const refusal = classifyRefusal(error);
    if (refusal?.type === 'permission') context.observer?.tried({ ...tried, isDenied: true });
    if (refusal) return { outcome: 'refused', refusal, error, movesFields };
    // A webhook may be down until this very revision has been applied. And the object may have come or gone just now.
    if (isWebhookDown(error) || (error instanceof ApiError && [404, 409].includes(error.status)))
      return { outcome: 'unknown' };
    throw error;
  }
}

function contentOf({
  status: _,
  metadata: { managedFields, resourceVersion, ...metadata },
  ...rest
}: LiveObject): object {
  return { ...rest, metadata };
}

function managersOf({ metadata }: LiveObject): Set<object> {
  return new Set(metadata.managedFields.map(({ time: _, ...entry }) => entry));
}

function namespaceOf({ release: { namespace: name } }: ReleaseContext): ChartObject {
  return { ref: { apiVersion: 'v1', kind: 'Namespace', name }, body: { metadata: { name } } };
}

async function policyOf(context: ReleaseContext, refusal: Refusal): Promise<LiveObject | undefined> {
  if (refusal.type !== 'admission' || !refusal.policy) return undefined;
  const ref = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingAdmissionPolicy',
    name: refusal.policy,
  };
  return readObject(context, ref).catch(ignoring(isForbidden));
}
