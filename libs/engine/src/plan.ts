import type { Inventory } from '@belay/api';
import { objectId, readStoredCrds, readStoredObjects, type History, type RevisionTexts } from '@belay/helm';
import { isForbidden, type ObjectRef } from '@belay/k8s';
import { notIn, toRef, type InventoryItem } from '@belay/releases';
import { checkObjects, type UpToDate } from './actions/check';
import { checkPermissions, hookNeed, rethrowWithAllPermissions, storageNeed } from './actions/permissions';
import { itemOf } from './actions/prune';
import type { EngineOptions, ReleaseContext } from './context';
import { refuseExisting, rethrowAsFailure, unlessPreviewed } from './failure';
import { compileRules } from './health-rules';
import { takeInventory } from './inventory';
import { inParallel, readObject } from './objects/api';
import { dataToKeep, holdingData } from './objects/data';
import { listedByOthers } from './objects/listed';
import { HeldObjects, isBrief } from './objects/live';
import { contentsOf, type RevisionContents } from './objects/manifest';
import { outlineOf, type Outline } from './objects/revision';
import { hooksFor } from './rules/hooks';
import { isRunnable } from './rules/journal';
import { checkHookList, checkObjectList, earlierObjectsToList, MAX_EARLIER_HOOKS } from './rules/limits';
import { ttlOf } from './rules/normalize';
import { releaseOf, type ChartObject, type LiveObject } from './rules/object';
import { droppedBy, plan, planDeletion, type PlannedChange } from './rules/plan';

/** What a revision would do. */
export interface DeployPlan {
  contents: RevisionContents;
  outline: Outline;
  changes: PlannedChange[];
  /** The ids of the objects that are deleted and made again. */
  recreated: ReadonlySet<string>;
  /** The ids of the objects that an update leaves as they are. */
  unchanged: ReadonlySet<string>;
  upToDate: UpToDate;
  /** By id, what was read of the objects that the apply is sure to write, as far as they are held whole. */
  toWrite: Map<string, LiveObject | undefined>;
  /** The hooks that it runs, in order. */
  hooks: ObjectRef[];
  /** Every object that the stored revisions may have made, and the kept ones that this one takes back. */
  inventory: Inventory;
}

export interface PlanRequest extends EngineOptions {
  operation: 'install' | 'upgrade' | 'rollback';
  history: History;
  inventory: Inventory | undefined;
  /** The names of the CRDs in the chart's `crds/`. */
  crdNames?: readonly string[];
  /** `CrdPlan.writes`, for a plan that is made before they have been applied. */
  pendingCrds?: readonly ChartObject[];
}

/** Plans a revision, and checks it by dry runs. It makes no write, and throws a `StepFailed` if it would be refused. */
export async function planRevision(
  context: ReleaseContext,
  stored: RevisionTexts & { version: number },
  request: PlanRequest,
): Promise<DeployPlan> {
  const { operation, history, pendingCrds = [] } = request;
  // Options that cannot be parsed must fail before anything is stored.
  compileRules(request.health?.rules);
  const contents = await contentsOf(context, stored, pendingCrds);
  const toRun = request.skipHooks ? [] : contents.hooks;
  const preHooks = hooksFor(toRun, `pre-${operation}`, {});
  const hooks = [...preHooks, ...hooksFor(toRun, `post-${operation}`, {})];
  const own = contents.objects.map(itemOf);
  checkObjectList(own);
  checkHookList(
    hooks,
    contents.objects.filter((object) => ttlOf(object) !== undefined),
  );
  const outline = await outlineOf(contents, request);
  // No dry run tries these. Most hooks cannot exist beside the object that they replace.
  const needs = [storageNeed(context, stored.version), ...hooks.map(hookNeed)];
  try {
    const taken = await takeInventory(context, history, request.inventory, context.release.namespace);
    const { changes, live } = await planChanges(context, contents, taken, request);
    const isGone = (ref: ObjectRef): boolean => live.has(objectId(ref)) && !live.get(objectId(ref));
    const kept = await keptByEarlierInstall(context, notIn(taken.objects, own), live);
    const inventory = { ...taken, objects: [...earlierObjectsToList(own, taken.objects, isGone), ...kept] };
    // Reading the objects may have shown that a version is no longer served, which the cache of discovery had hidden.
    if (contents.objects.some(({ ref }) => !context.client.cachedKind(ref.apiVersion, ref.kind)))
      await contentsOf(context, stored, pendingCrds);
    needs.push(...changes.flatMap((change) => (change.action === 'delete' ? { ...change, verbs: ['delete'] } : [])));

    const objects = changes.flatMap((change) => ('object' in change ? change.object : []));
    const { recreated, unchanged, changed, upToDate } = await checkObjects(context, { objects, hooks }, live, {
      ...request,
      hookJobs: preHooks.some(({ ref }) => isRunnable(ref)),
      before: [...pendingCrds, ...preHooks],
    });
    needs.push(...recreated.map((ref) => ({ ref, verbs: ['delete', 'create'] })));
    await unlessPreviewed(context, () => checkPermissions(context, needs));
    const ids = (refs: ObjectRef[]): Set<string> => new Set(refs.map(objectId));
    return {
      contents,
      outline,
      changes,
      inventory,
      recreated: ids(recreated),
      unchanged: ids(unchanged),
      upToDate,
      toWrite: new Map([...ids(changed)].flatMap((id) => (isBrief(live.get(id)) ? [] : [[id, live.get(id)]]))),
      hooks: hooks.map(({ ref }) => ref),
    };
  } catch (error) {
    // A test is not run unless it is asked for.
    const all = { ...contents, hooks: contents.hooks.filter(({ events }) => events.some((event) => event !== 'test')) };
    return rethrowWithAllPermissions(context, error, () => Promise.resolve({ ...all, needs, crds: pendingCrds }));
  }
}

async function planChanges(
  context: ReleaseContext,
  contents: RevisionContents,
  inventory: Inventory,
  { history, operation, crdNames, takeOver = false }: PlanRequest,
): Promise<{ changes: PlannedChange[]; live: ReadonlyMap<string, LiveObject | undefined> }> {
  const { release } = context;
  const refs = contents.objects.map(({ ref }) => ref);
  const dropped = droppedBy({ ...contents, crdNames }, inventory.objects);
  const live = await readAll(context, refs, dropped.map(toRef));
  const existing = refs.flatMap((ref) => {
    const object = live.get(objectId(ref));
    return object ? { ref, live: object } : [];
  });
  // Only an object without Helm's annotations can have been a hook, or in `crds/`. Reading the history is slow.
  const isAnyUnmarked = existing.some((each) => !releaseOf(each.live));
  const listedElsewhere = await listedByOthers(context, existing);
  const changes = plan({
    release,
    objects: contents.objects,
    dropped,
    live,
    listed: new Set(inventory.objects.map(objectId)),
    crds: [...(inventory.crds ?? []), ...(isAnyUnmarked ? await storedCrds(context, history) : [])],
    hooks: new Set([
      ...contents.hooks.map(({ ref }) => objectId(ref)),
      ...(isAnyUnmarked ? await storedHooks(context, history) : []),
    ]),
    data: new Set((await holdingData(context, dropped)).map(objectId)),
    listedElsewhere,
    takeOver,
    isRollback: operation === 'rollback',
  });
  for (const change of changes) {
    if (change.action !== 'refuse') continue;
    const isListed = listedElsewhere.has(objectId(change.ref));
    await unlessPreviewed(context, () => refuseExisting(change.ref, change.live, isListed));
  }
  return { changes, live };
}

/**
 * Those of a revision's new objects that hold data and are the release's already. They are listed as kept, because the
 * record is written before the revision, and only a stored revision takes them back.
 */
async function keptByEarlierInstall(
  context: ReleaseContext,
  added: readonly InventoryItem[],
  live: ReadonlyMap<string, LiveObject | undefined>,
): Promise<InventoryItem[]> {
  const atRisk = added.filter(
    (item) => planDeletion(context.release, item, live.get(objectId(item)), false) === 'delete',
  );
  return dataToKeep(context, atRisk);
}

/** Helm prunes nothing that it may not read, and deploys all the same. */
async function readAll(
  context: ReleaseContext,
  refs: readonly ObjectRef[],
  dropped: readonly ObjectRef[],
): Promise<Map<string, LiveObject | undefined>> {
  const held = new HeldObjects();
  const read = await inParallel([...refs, ...dropped], async (ref, index) => {
    try {
      return [[objectId(ref), held.hold(await readObject(context, ref))] as const];
    } catch (error) {
      return index >= refs.length && isForbidden(error) ? [] : rethrowAsFailure(error, context.release, ref);
    }
  });
  return new Map(read.flat());
}

async function storedCrds({ storage, signal }: ReleaseContext, history: History): Promise<string[]> {
  const revision = history.findLast(({ status }) => status === 'deployed') ?? history.at(-1);
  return revision ? readStoredCrds(storage, revision, { signal }) : [];
}

async function storedHooks({ storage, signal }: ReleaseContext, history: History): Promise<Set<string>> {
  const ids = new Set<string>();
  for (const revision of history.toReversed()) {
    if (ids.size > MAX_EARLIER_HOOKS) break;
    for (const hook of (await readStoredObjects(storage, revision, 'hooks', { signal })) ?? []) ids.add(objectId(hook));
  }
  return ids;
}
