import type { Release } from '@belay/api';
import { describeObject, inTurn, readTexts, type Revision, type RevisionTexts } from '@belay/helm';
import { ApiError, isAlreadyExists, isConflict, Unreachable, type Kind } from '@belay/k8s';
import { planFor } from './actions/apply';
import type { LockedRelease, ReleaseContext } from './context';
import { StepFailed } from './failure';
import { applyObject, inParallel, kindOf, readObject, setManagedFields } from './objects/api';
import { servedObjectsOf } from './objects/manifest';
import { withStored } from './objects/revision';
import { autoscaledIn, type Autoscaler } from './rules/autoscalers';
import { differences, yielding } from './rules/difference';
import { ttlOf } from './rules/normalize';
import { isOfAnotherRelease, mapAt, type ChartObject, type LiveObject } from './rules/object';
import { compileTargets } from './selector';

/** An object whose controller writes its status can change between our read and our write. */
const ATTEMPTS = 5;

export interface Deviation {
  /** `unknown` cannot be compared or corrected. `unchecked` met trouble, such as a timeout, which is no drift. */
  state: 'drifted' | 'corrected' | 'unknown' | 'unchecked';
  /** Names the object and its fields, never a value. */
  what: string;
}

export interface DriftRequest {
  ignore: Release['spec']['driftDetection']['ignore'];
  /** If it is given, drift is corrected. It is called before each write, and throws if the lock was lost. */
  assertLocked?: LockedRelease['assertLocked'];
}

interface Inspection extends Pick<DriftRequest, 'assertLocked'> {
  context: ReleaseContext;
  autoscaled: ReadonlyMap<string, Autoscaler>;
}

/** Compares each object of a revision with what applying it again would make of it. */
export async function inspectDrift(
  context: ReleaseContext,
  revision: Revision,
  request: DriftRequest,
): Promise<Deviation[]> {
  const read = (): Promise<RevisionTexts | undefined> => readTexts(context.storage, revision, context);
  const found = await withStored(context, read, ({ manifest }) => inspectManifest(context, manifest, request));
  return found ?? [{ state: 'unknown', what: 'the stored manifest cannot be read' }];
}

async function inspectManifest(
  context: ReleaseContext,
  manifest: string,
  { ignore, assertLocked }: DriftRequest,
): Promise<Deviation[]> {
  try {
    const targets = compileTargets(
      ignore.map(({ target = {} }) => target),
      (index) => `spec.driftDetection.ignore[${index}].target`,
    );
    const { objects, unserved } = await servedObjectsOf(context, manifest);
    const inspection = { context, assertLocked, autoscaled: autoscaledIn(objects) };
    const found = await inParallel(
      [...objects, ...unserved],
      async (object, position): Promise<Deviation | undefined> => {
        const ignored = await inTurn(() =>
          ignore.flatMap(({ paths }, index) => (targets[index]?.(object) ? paths : [])),
        );
        if (ignored.includes('') || isExempt(object)) return undefined;
        if (position < objects.length) return inspectObject(inspection, object, ignored);
        return { state: 'unknown', what: `${describeObject(object.ref)} is of a kind that is not served now` };
      },
    );
    return found.flatMap((deviation) => deviation ?? []);
  } catch (error) {
    if (!(error instanceof StepFailed)) throw error;
    return [{ state: 'unknown', what: error.message.replace(/\.$/, '') }];
  }
}

/** Charts carry Flux's label or annotation on objects that others are meant to change. */
function isExempt({ body }: ChartObject): boolean {
  const maps = [mapAt(body, 'metadata.labels'), mapAt(body, 'metadata.annotations')];
  return maps.some((map) => map['helm.toolkit.fluxcd.io/driftDetection'] === 'disabled');
}

async function inspectObject(
  inspection: Inspection,
  object: ChartObject,
  ignored: string[],
): Promise<Deviation | undefined> {
  const subject = describeObject(object.ref);
  for (let attempt = 1; ; attempt++) {
    try {
      const how = await compare(inspection, object, ignored);
      return how ? { state: inspection.assertLocked ? 'corrected' : 'drifted', what: `${subject} ${how}` } : undefined;
    } catch (error) {
      // A broken webhook or aggregated API is reported. Thrown, it would keep a deployed Release from becoming Ready.
      if (!(error instanceof ApiError || error instanceof Unreachable)) throw error;
      if ((isConflict(error) || isAlreadyExists(error)) && attempt < ATTEMPTS) continue;
      // Its message is not used, because a webhook may quote the object.
      const cause = error instanceof ApiError ? `${error.status} ${error.reason}` : 'no answer';
      const isTrouble =
        !(error instanceof ApiError) || [401, 408, 409, 429].includes(error.status) || error.status >= 500;
      if (isTrouble) return { state: 'unchecked', what: `${subject} (${cause})` };
      return { state: 'unknown', what: `${subject} cannot be applied (${cause})` };
    }
  }
}

/** How the object deviates, if it does. */
async function compare(
  { context, autoscaled, assertLocked }: Inspection,
  object: ChartObject,
  ignored: readonly string[],
): Promise<string | undefined> {
  const kind = await kindOf(context, object.ref);
  const live = await readObject(context, object.ref);
  // Bringing back a Job that its TTL has removed would run it again at every interval.
  if (!kind || (!live && ttlOf(object) !== undefined)) return undefined;
  if (live && (live.metadata.deletionTimestamp || isOfAnotherRelease(live, context.release))) return undefined;
  const wanted = live ? { ...object, body: yielding(object.body, live, ignored) } : object;
  const { body, managedFields } = planFor(wanted, live, autoscaled);
  const paths = live ? await changedBy(context, kind, body, live, ignored) : undefined;
  if (paths?.length === 0) return undefined;
  if (assertLocked) {
    await assertLocked();
    const current = live && managedFields ? await setManagedFields(context, kind, live, managedFields) : live;
    await applyObject(context, kind, body, current);
  }
  // Deeper down, and in a Secret, keys are the user's data.
  const fields = paths?.map((path) => path.slice(0, path[0] === 'spec' || path[0] === 'metadata' ? 2 : 1).join('.'));
  return fields ? `differs in ${[...new Set(fields)].slice(0, 3).join(' and ')}` : 'is missing';
}

async function changedBy(
  context: ReleaseContext,
  kind: Kind,
  body: ChartObject['body'],
  live: LiveObject,
  ignored: readonly string[],
): Promise<ReturnType<typeof differences>> {
  const applied = await applyObject(context, kind, body, live, true);
  // A dry run names no version, so another writer's change would pass for drift.
  if (applied.metadata.resourceVersion !== live.metadata.resourceVersion)
    throw new ApiError(409, 'Conflict', 'the object changed while it was being compared');
  return differences(live, applied, ignored);
}
