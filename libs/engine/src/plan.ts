import type { Inventory } from '@belay/api';
import {
  HelmStorage,
  manifestObjects,
  objectId,
  readPayload,
  readStoredCrds,
  toHistory,
  type History,
  type Revision,
  type StoredRelease,
} from '@belay/helm';
import { formatKey, isForbidden, type Key } from '@belay/k8s';
import { notIn, toRef } from '@belay/releases';
import { checkObjects, checkPermissions } from './actions/check';
import { refuseExisting } from './actions/rollout';
import type { EngineOptions, ReleaseContext } from './context';
import { rethrowAsFailure, StepFailed } from './failure';
import { compileHealth } from './health-rules';
import { takeInventory } from './inventory';
import { inParallel, readObject } from './objects/api';
import { holdingData } from './objects/data';
import { contentsOf, type RevisionContents } from './objects/manifest';
import { hooksFor, type HookStep } from './rules/hooks';
import { isRunnable, type HookEvent } from './rules/journal';
import { isOfAnotherRelease, releaseOf, type LiveObject } from './rules/object';
import { plan, type PlannedChange } from './rules/plan';

/** What a revision would do, worked out with no write. */
export interface DeployPlan {
  contents: RevisionContents;
  changes: PlannedChange[];
  /** The ids of the objects that would be deleted and made again. */
  recreated: ReadonlySet<string>;
  /** Every object that the stored revisions may have made. */
  inventory: Inventory;
}

export interface PlanRequest extends EngineOptions {
  operation: 'install' | 'upgrade' | 'rollback';
  history: History;
  inventory: Inventory | undefined;
}

/** Plans a revision, and checks it by dry runs. It fails if the revision would be refused. */
export async function planRevision(
  context: ReleaseContext,
  stored: StoredRelease,
  request: PlanRequest,
): Promise<DeployPlan> {
  // Options that cannot be parsed must fail before anything is stored.
  compileHealth(request.health);
  const contents = await contentsOf(context, stored);
  const ofEvent = (event: HookEvent): HookStep[] => hooksFor(contents.hooks, event, {});
  const hooks = [...ofEvent(`pre-${request.operation}`), ...ofEvent(`post-${request.operation}`)];
  try {
    // Hooks get no dry run, because most of them cannot exist beside the object that they replace.
    await checkPermissions(context, { objects: [], hooks });
    return await planAndCheck(
      context,
      contents,
      request,
      ofEvent(`pre-${request.operation}`).some(({ ref }) => isRunnable(ref)),
    );
  } catch (error) {
    // One answer lists all that is missing. Asking first would cost every deploy three requests for each kind.
    if (error instanceof StepFailed && error.failure.cause.type === 'PermissionMissing') {
      await checkPermissions(context, { objects: contents.objects, hooks });
    }
    throw error;
  }
}

async function planAndCheck(
  context: ReleaseContext,
  contents: RevisionContents,
  request: PlanRequest,
  hookJobs: boolean,
): Promise<DeployPlan> {
  const { release } = context;
  const { history, operation, takeOver = false } = request;
  const inventory = await takeInventory(context, history, request.inventory);
  const refs = contents.objects.map(({ ref }) => ref);
  const dropped = notIn(refs, inventory.objects).map(toRef);
  const live = new Map<string, LiveObject | undefined>();
  await inParallel([...refs, ...dropped], async (ref) => {
    const found = await readObject(context, ref).catch((error: unknown) => {
      // Helm prunes nothing that it may not read, and deploys all the same.
      if (!dropped.includes(ref) || !isForbidden(error)) rethrowAsFailure(error, release, ref);
    });
    live.set(objectId(ref), found || undefined);
  });

  const isUnmarked = refs.some((ref) => live.get(objectId(ref)) && !releaseOf(live.get(objectId(ref)) as LiveObject));
  const listedElsewhere = await listedByOthers(context, live);
  const changes = plan({
    release,
    objects: contents.objects,
    live,
    inventory: inventory.objects,
    crds: [...(inventory.crds ?? []), ...(isUnmarked ? await storedCrds(context, history) : [])],
    hooks: new Set(contents.hooks.map(({ ref }) => objectId(ref))),
    earlierHooks: isUnmarked ? await storedHooks(context, history) : new Set(),
    data: new Set((await holdingData(context, dropped)).map(objectId)),
    listedElsewhere,
    takeOver,
  });
  // A rollback checks no ownership, as with Helm. It leaves out what another release has taken.
  const refused = changes.flatMap((change) => (change.action === 'refuse' ? [change.object] : []));
  const [first] = operation === 'rollback' ? [] : refused;
  if (first)
    refuseExisting(first.ref, live.get(objectId(first.ref)) as LiveObject, listedElsewhere.has(objectId(first.ref)));

  const checked = { ...contents, objects: contents.objects.filter((object) => !refused.includes(object)) };
  return {
    contents,
    changes,
    inventory,
    recreated: await checkObjects(context, checked, live, { ...request, hookJobs }),
  };
}

/** The ids of the objects that the releases which their annotations name still list. What cannot be read counts as listed. */
async function listedByOthers(
  context: ReleaseContext,
  live: ReadonlyMap<string, LiveObject | undefined>,
): Promise<Set<string>> {
  const listed = new Set<string>();
  const lists = new Map<string, Set<string> | undefined>();
  for (const [id, object] of live) {
    const owner = object && isOfAnotherRelease(object, context.release) && releaseOf(object);
    if (!owner) continue;
    if (!lists.has(formatKey(owner))) lists.set(formatKey(owner), await listOf(context, owner));
    if (lists.get(formatKey(owner))?.has(id) ?? true) listed.add(id);
  }
  return listed;
}

async function listOf(context: ReleaseContext, owner: Required<Key>): Promise<Set<string> | undefined> {
  // Anyone who can annotate an object can write these.
  if (![owner.namespace, owner.name].every((part) => /^[a-z\d][a-z\d.-]{0,62}$/.test(part))) return new Set();
  try {
    // Flux can keep a history in another namespace than the objects, so every history of that name is asked.
    const secrets = await context.storage.list(HelmStorage, {
      labels: { owner: 'helm', name: owner.name },
      signal: context.signal,
    });
    const revisions = toHistory(secrets);
    const ids = new Set<string>();
    for (const namespace of new Set(revisions.map(({ release }) => release.namespace))) {
      const history = revisions.filter(({ release }) => release.namespace === namespace);
      const newest = history.at(-1) as Revision;
      const read = await readPayload(context.storage, newest, { signal: context.signal });
      if (read.state === 'undecodable') return undefined;
      if (read.state === 'gone' || read.payload.namespace !== owner.namespace) continue;
      for (const item of (await takeInventory(context, history, undefined, owner.namespace)).objects) {
        if (!item.dropped) ids.add(objectId(item));
      }
    }
    return ids;
  } catch (error) {
    if (isForbidden(error)) return undefined;
    throw error;
  }
}

async function storedCrds({ storage, signal }: ReleaseContext, history: History): Promise<string[]> {
  const revision = history.findLast(({ status }) => status === 'deployed') ?? history.at(-1);
  return revision ? readStoredCrds(storage, revision, { signal }) : [];
}

async function storedHooks({ storage, release, signal }: ReleaseContext, history: History): Promise<Set<string>> {
  const ids = new Set<string>();
  for (const revision of history) {
    const read = await readPayload(storage, revision, { signal });
    const manifest = read.state === 'read' ? read.payload.hooks.map((hook) => `---\n${hook.manifest}\n`).join('') : '';
    for (const ref of await manifestObjects(storage, manifest, release.namespace, { signal })) ids.add(objectId(ref));
  }
  return ids;
}
