import { describeObject, inTurn, objectId } from '@belay/helm';
import { isAlreadyExists, isConflict, type Kind, type ObjectRef } from '@belay/k8s';
import { describeObjects } from '@belay/releases';
import type { EngineOptions, ReleaseContext } from '../context';
import { fail, rethrowAsFailure } from '../failure';
import {
  applyObject,
  deleteObject,
  inParallel,
  kindOf,
  readObject,
  readOrFail,
  setManagedFields,
  wholeOf,
} from '../objects/api';
import { holdingData } from '../objects/data';
import { HeldObjects } from '../objects/live';
import { waitUntilGone } from '../objects/wait';
import type { Autoscaler } from '../rules/autoscalers';
import { planApply, type ApplyPlan } from '../rules/field-owners';
import { outcomeOfHook } from '../rules/health';
import { ttlOf } from '../rules/normalize';
import { mapAt, RELEASE_NAME, releaseOf, typeOf, type ChartObject, type LiveObject } from '../rules/object';
import { batchesOf } from '../rules/plan';
import { classifyRefusal } from '../rules/refusal';
import { compileSelectors } from '../selector';

/** An object whose controller writes its status can change between our read and our write. */
const MAX_CONFLICTS = 20;
/** Several API servers hold a new CRD back for five seconds. Helm waits this long. */
export const SERVED_WITHIN = 60_000;
/** An object without a finalizer has gone by then. */
const BRIEFLY = 2000;

/** An object has to go before the apply can be repeated. */
export class StillTerminating extends Error {
  constructor(
    readonly ref: ObjectRef,
    readonly uid: string,
  ) {
    super(`${describeObject(ref)} is still being deleted`);
  }
}

export interface ApplyOptions {
  /** Throws if the write must not be made. It is called after the objects have been read. */
  fence: () => Promise<unknown>;
  timeout: number;
  /** Throws StillTerminating in place of a long wait, for a caller that holds memory which others need. */
  isImpatient?: boolean;
  /** The autoscalers of the revision, by the id of their workload. */
  autoscaled?: ReadonlyMap<string, Autoscaler>;
  /**
   * By id, objects as they were read earlier, or undefined for those that were missing. Their first try needs no read,
   * because it is refused if they have changed since. Each is taken out as it is used.
   */
  readEarlier?: Map<string, LiveObject | undefined>;
  /** Whether an object, as it was just read, needs no write. */
  isUpToDate?: (object: ChartObject, live: LiveObject | undefined) => boolean;
  onApplied?: (object: ChartObject, applied: LiveObject) => void;
  /** Has the last word on each object, as it was just read: what to apply, if anything, or to delete it first. */
  review?: (object: ChartObject, live: LiveObject | undefined) => ChartObject | 'skip' | 'replace';
  /** Whether an object with an immutable change may be deleted and made again. */
  mayRecreate?: (object: ChartObject, live: LiveObject) => Promise<boolean>;
}

/** Applies the objects in their order, those of one kind in parallel, and returns the UIDs of those written. It can be repeated. */
export async function applyObjects(
  context: ReleaseContext,
  objects: readonly ChartObject[],
  options: ApplyOptions,
): Promise<Map<ChartObject, string>> {
  const applied = new Map<ChartObject, string>();
  for (let batch of batchesOf(objects)) {
    for (let conflicts = 0; batch.length > 0; conflicts++) {
      if (conflicts > MAX_CONFLICTS)
        throw new Error(`${describeObjects(batch.map(({ ref }) => ref))} kept changing, and could not be applied`);
      const again: ChartObject[] = [];
      while (batch.length > 0) {
        const results = await applySome(context, batch, options);
        for (const [index, result] of results.entries()) {
          if (result === 'again') again.push(batch[index] as ChartObject);
          else if (result !== 'skip') applied.set(batch[index] as ChartObject, result.uid);
        }
        batch = batch.slice(results.length);
      }
      batch = again;
    }
  }
  return applied;
}

/** Applies as many of the first objects as it has room to read at once. */
async function applySome(
  context: ReleaseContext,
  objects: readonly ChartObject[],
  options: ApplyOptions,
): Promise<({ uid: string } | 'skip' | 'again')[]> {
  const { readEarlier, isUpToDate, onApplied } = options;
  const held = new HeldObjects();
  const read = await inParallel(
    objects,
    async (object) => {
      const [id, kind] = [objectId(object.ref), await servedKind(context, object.ref)];
      const earlier = readEarlier?.get(id);
      const live = readEarlier?.delete(id) ? earlier : await readOrFail(context, object.ref);
      if (isUpToDate?.(object, live)) return undefined;
      return { object, kind, live: held.count(await wholeOf(context, object.ref, live)) };
    },
    held.isFull,
  );
  if (read.some(Boolean)) await options.fence();
  return inParallel(read, async (due) => {
    if (!due) return 'skip';
    const { object, kind, live } = due;
    const result = await write(context, kind, object, live, options).catch((error: unknown) =>
      refuse(context, error, object, live),
    );
    if (typeof result === 'string') return result;
    onApplied?.(object, result);
    return { uid: result.metadata.uid };
  });
}

/** Returns `again` if the object must be read again: it has changed meanwhile, or has just been deleted. */
async function write(
  context: ReleaseContext,
  kind: Kind,
  planned: ChartObject,
  live: LiveObject | undefined,
  options: ApplyOptions,
): Promise<LiveObject | 'skip' | 'again'> {
  const { ref } = planned;
  const object = options.review?.(planned, live) ?? planned;
  if (object === 'skip') return object;
  if (object === 'replace' || live?.metadata.deletionTimestamp) return remove(context, ref, live, options);

  const { body, managedFields } = planFor(object, live, options.autoscaled);
  let current = live;
  try {
    if (current && managedFields) current = await setManagedFields(context, kind, current, managedFields);
    return await applyObject(context, kind, body, current);
  } catch (error) {
    // A ResourceQuota also answers with a conflict when two objects are counted at once.
    if (isConflict(error) || isAlreadyExists(error)) return 'again';
    const isImmutable = classifyRefusal(error)?.type === 'immutable';
    if (current && isImmutable && (await options.mayRecreate?.(planned, current)))
      return remove(context, ref, current, options);
    // The object was deleted, or deleted and made again, since it was read.
    if (current && (await readObject(context, ref))?.metadata.uid !== current.metadata.uid) return 'again';
    throw error;
  }
}

export function planFor(
  object: ChartObject,
  live: LiveObject | undefined,
  autoscaled?: ApplyOptions['autoscaled'],
): ApplyPlan {
  // A hook or an object of `crds/` never gets Helm's annotations, so their absence says nothing about it.
  const isTakeOver =
    live !== undefined && !releaseOf(live) && RELEASE_NAME in mapAt(object.body, 'metadata.annotations');
  return planApply(object, live, { autoscaler: autoscaled?.get(objectId(object.ref)), isTakeOver });
}

async function remove(
  context: ReleaseContext,
  ref: ObjectRef,
  live: LiveObject | undefined,
  { timeout, isImpatient }: ApplyOptions,
): Promise<'again'> {
  if (!live) return 'again';
  // A new StatefulSet adopts the Pods and claims of the old one.
  const propagation = typeOf(ref) === 'apps/StatefulSet' ? 'Orphan' : 'Background';
  if (!live.metadata.deletionTimestamp && (await deleteObject(context, ref, live, propagation)) === 'changed')
    return 'again';
  const { uid } = live.metadata;
  const isCutShort = isImpatient && timeout > BRIEFLY;
  if (await waitUntilGone(context, ref, uid, context.clock.now() + (isCutShort ? BRIEFLY : timeout))) return 'again';
  if (isCutShort) throw new StillTerminating(ref, uid);
  return failAsTerminating(ref);
}

export function failAsTerminating(ref: ObjectRef): never {
  return fail(
    'ObjectTerminating',
    ref,
    `${describeObject(ref)} is being deleted, and did not go in time. See to the controller behind its finalizer.`,
  );
}

/** The CRD of a kind may have been applied a moment ago. */
export async function servedKind(context: ReleaseContext, ref: ObjectRef): Promise<Kind> {
  const { clock, signal } = context;
  for (
    const deadline = clock.monotonic() + SERVED_WITHIN;
    clock.monotonic() < deadline;
    await clock.sleep(100, signal)
  ) {
    const kind = await kindOf(context, ref);
    if (kind) return kind;
  }
  return fail(
    'MissingApi',
    ref,
    `${ref.kind} is still not served in ${ref.apiVersion} after a minute. See the conditions of its CRD.`,
  );
}

/** Never a volume, a claim, an owner of one, a Namespace or a CRD. */
export function recreatable(context: ReleaseContext, options: EngineOptions): NonNullable<ApplyOptions['mayRecreate']> {
  const isSelected = compileSelectors(options.recreate ?? [], 'spec.recreate');
  return async (object, live) => {
    // Such a Job would be gone by now, had its TTL not been held back.
    const isExpired = ttlOf(object) !== undefined && outcomeOfHook(object.ref, live).state !== 'waiting';
    if (!isExpired && !(await inTurn(() => isSelected(object)))) return false;
    return !(await wouldLoseData(context, object.ref));
  };
}

/** A StatefulSet is deleted so that its claims outlive it. */
async function wouldLoseData(context: ReleaseContext, ref: ObjectRef): Promise<boolean> {
  return typeOf(ref) !== 'apps/StatefulSet' && (await holdingData(context, [ref])).length > 0;
}

/** Throws the refusal of an apply as a failure, whose way out never deletes data. */
export async function refuse(
  context: ReleaseContext,
  error: unknown,
  { ref, body }: ChartObject,
  live: LiveObject | undefined,
): Promise<never> {
  const holdsData = classifyRefusal(error)?.type === 'immutable' && (await wouldLoseData(context, ref));
  return rethrowAsFailure(error, context.release, ref, { body, live, holdsData, clear: context.clear });
}
