import type { Inventory } from '@belay/api';
import {
  cleanAnswer,
  crdNamesIn,
  describeObject,
  isCrd,
  readStoredCrds,
  readSubcharts,
  type CrdFile,
  type StoredRelease,
} from '@belay/helm';
import { isAlreadyExists, isForbidden, messageOf, type ObjectRef } from '@belay/k8s';
import { applyObjects, refuse, SERVED_WITHIN, servedKind, type ApplyOptions } from './actions/apply';
import { dryRun } from './actions/check';
import {
  APPLY_VERBS,
  checkPermissions,
  rethrowWithAllPermissions,
  storageNeed,
  type ReleaseNeeds,
} from './actions/permissions';
import { saveState, type EngineResult, type LockedRelease, type ReleaseContext } from './context';
import { fail, failureOf, rethrowAsFailure, unlessPreviewed } from './failure';
import { withCrds } from './inventory';
import { KnownCrds } from './known-crds';
import { createObject, inParallel, readObject } from './objects/api';
import { contentsOf, objectsOfCrdFiles } from './objects/manifest';
import { compact, textsOf, whileParsed } from './objects/revision';
import { waitFor } from './objects/wait';
import { crdsDiffer, planCrd, type CrdPolicy } from './rules/crds';
import { healthOf } from './rules/health';
import { checkCrdList } from './rules/limits';
import { at, isOfAnotherRelease, listAt, mapAt, releaseOf, type ChartObject, type LiveObject } from './rules/object';
import { historyOf } from './store';

/** What the files of `crds/` would change. */
export interface CrdPlan {
  writes: CrdWrite[];
  /** The CRDs that differ from the chart's, and that `Create` or a missing permission leaves as they are. */
  differing: string[];
  /** The names of all the chart's CRDs, for `DeployRequest.crdNames`. */
  names: string[];
  /** Is told of each CRD that is written. */
  known?: KnownCrds;
}

/** An object of `crds/`, which is nearly always a CRD. */
export interface CrdWrite extends ChartObject {
  action: 'create' | 'update';
  /** `Create` if the identity may not update the object. */
  policy: CrdPolicy;
  wasDeployed: boolean;
  mayPatch: boolean;
}

type CrdTerms = Omit<CrdWrite, 'action'>;

/**
 * Makes no write. A CRD that cannot be brought up to date safely is a failure. `render` is called only if a permission
 * is missing, so that one answer also lists those for the templates.
 */
export async function planCrds(
  context: ReleaseContext,
  files: readonly CrdFile[],
  policy: CrdPolicy,
  inventory: Inventory | undefined,
  render?: () => Promise<StoredRelease | undefined>,
): Promise<EngineResult<CrdPlan>> {
  const plan: CrdPlan = { writes: [], differing: [], names: [] };
  const failure = await failureOf(async () => {
    if (files.length === 0) return;
    const earlier = KnownCrds.of(context, files, policy);
    if (earlier && (await earlier.areUpToDate(context))) return void (plan.names = [...earlier.names]);
    const objects = await objectsOfCrdFiles(context, files);
    if (objects.length === 0) return;
    plan.names = objects.filter(({ ref }) => isCrd(ref)).map(({ ref }) => ref.name);
    checkCrdList(plan.names);
    if (plan.names.length === objects.length) plan.known = KnownCrds.begin(context, files, policy, plan.names);
    const deployed = await deployedCrds(context, files, inventory);
    const planned = await inParallel(objects, (object) =>
      unlessPreviewed(context, () => planObject(context, object, policy, deployed, plan.known)),
    ).catch((error: unknown) =>
      rethrowWithAllPermissions(context, error, () => allNeeds(context, objects, policy, render)),
    );
    plan.writes = planned.filter((each) => typeof each === 'object');
    plan.differing = objects.filter((_, index) => planned[index] === 'differs').map(({ ref }) => ref.name);
  });
  return failure ? { ok: false, ...failure } : { ok: true, ...plan };
}

async function planObject(
  context: ReleaseContext,
  object: ChartObject,
  asked: CrdPolicy,
  deployed: readonly string[] | undefined,
  known: KnownCrds | undefined,
): Promise<CrdWrite | 'leave' | 'differs'> {
  const { client, release, signal } = context;
  const { ref, body } = object;
  let live: LiveObject | undefined;
  try {
    live = await readObject(context, ref);
  } catch (error) {
    // Discovery is open to all, so a tenant needs no permission on CRDs that an administrator has installed.
    if (asked !== 'CreateReplace' && isForbidden(error) && (await isServed(context, object))) return 'leave';
    rethrowAsFailure(error, release, ref);
  }
  const resource = { group: 'apiextensions.k8s.io', resource: 'customresourcedefinitions', name: ref.name };
  const mayPatch = !isCrd(ref) || (await client.can({ verb: 'patch', ...resource }, { signal }));
  const policy = asked === 'Upgrade' && !mayPatch ? 'Create' : asked;
  // A CRD with the release's own annotations has moved here from its templates.
  const isOwn = live !== undefined && releaseOf(live) !== undefined && !isOfAnotherRelease(live, release);
  const terms = { ...object, policy, mayPatch, wasDeployed: !!deployed && (isOwn || deployed.includes(ref.name)) };

  const action = decide(terms, live);
  if (action === 'leave')
    return isCrd(ref) && policy === 'Create' && live && crdsDiffer(live, body) ? 'differs' : action;
  if (action === 'create' && !mayPatch) {
    await checkPermissions(context, [{ ref, verbs: ['create'] }]);
    return compact({ ...terms, action });
  }
  const tried = await dryRun(context, withLiveMetadata(object, live), live);
  // Another object of `crds/` may need one of these CRDs, or its new schema.
  if (tried.outcome === 'refused' && (isCrd(ref) || tried.refusal.type === 'permission')) {
    if (action === 'update' && tried.refusal.type !== 'permission')
      conflict(ref, whyRefused(context, object, tried.error));
    await refuse(context, tried.error, object, live);
  }
  if (tried.outcome !== 'unchanged') return compact({ ...terms, action });
  if (live) known?.add(live);
  return 'leave';
}

function decide(
  { ref, body, policy, wasDeployed }: CrdTerms,
  live: LiveObject | undefined,
): CrdWrite['action'] | 'leave' {
  if (!live || live.metadata.deletionTimestamp) return 'create';
  if (!isCrd(ref)) return policy === 'CreateReplace' ? 'update' : 'leave';
  const change = planCrd(body, live, policy, wasDeployed);
  return change.action === 'conflict' ? conflict(ref, change.why) : change.action;
}

function conflict(ref: ObjectRef, why: string): never {
  const message = `${describeObject(ref)} cannot be upgraded: ${why}. Update it by hand, or set spec.crds to Create.`;
  return fail('CrdConflict', ref, message);
}

function whyRefused({ release }: ReleaseContext, { ref, body }: ChartObject, error: unknown): string {
  return cleanAnswer(messageOf(error), release, ref, body).replace(/\.$/, '');
}

/** A release that has the CRD in its templates applies as the same manager, and would lose its labels and annotations. */
function withLiveMetadata(object: ChartObject, live: LiveObject | undefined): ChartObject {
  if (!live || !releaseOf(live)) return object;
  const { metadata } = object.body;
  const labels = { ...live.metadata.labels, ...mapAt(metadata, 'labels') };
  const annotations = { ...live.metadata.annotations, ...mapAt(metadata, 'annotations') };
  return { ...object, body: { ...object.body, metadata: { ...metadata, labels, annotations } } };
}

/** The names of the CRDs that the chart of the deployed revision has. Undefined if no revision is deployed. */
async function deployedCrds(
  context: ReleaseContext,
  files: readonly CrdFile[],
  inventory: Inventory | undefined,
): Promise<string[] | undefined> {
  const { storage, signal } = context;
  const deployed = (await historyOf(context)).findLast(({ status }) => status === 'deployed');
  if (!deployed) return undefined;
  const stored = await readStoredCrds(storage, deployed, { signal });
  if (inventory?.crds) return [...stored, ...inventory.crds];
  // Helm stores only the names of subcharts. So in a release that Helm deployed, a subchart's CRDs count as a whole.
  const subcharts = await readSubcharts(storage, deployed, { signal });
  const subchartOf = ({ path }: CrdFile): string => /^charts\/([^/]+?)(?:-v?\d[^/]*\.tgz\.d)?\//.exec(path)?.[1] ?? '';
  return [...stored, ...(await crdNamesIn(files.filter((file) => subcharts.includes(subchartOf(file)))))];
}

async function isServed({ client, signal }: ReleaseContext, { ref, body }: ChartObject): Promise<boolean> {
  const [group, kind] = [at(body, 'spec.group'), at(body, 'spec.names.kind')];
  if (!isCrd(ref) || typeof group !== 'string' || typeof kind !== 'string' || !/^\w[\w.-]*$/.test(group)) return false;
  return (await client.discoverAnyVersion(group, kind, { signal })) !== undefined;
}

async function allNeeds(
  context: ReleaseContext,
  crds: readonly ChartObject[],
  policy: CrdPolicy,
  render: (() => Promise<StoredRelease | undefined>) | undefined,
): Promise<ReleaseNeeds> {
  const needs = await inParallel(crds, async (object) => {
    if (!isCrd(object.ref) || policy === 'CreateReplace') return { ref: object.ref, verbs: APPLY_VERBS };
    return { ref: object.ref, verbs: (await isServed(context, object)) ? [] : ['get', 'create'] };
  });
  const result: ReleaseNeeds = { objects: [], hooks: [], needs, crds };
  // A chart that cannot be rendered or read until its CRDs exist gets its own answer later.
  await failureOf(async () => {
    const stored = await render?.();
    if (!stored) return;
    result.needs = [...needs, storageNeed(context, stored.version)];
    Object.assign(result, await whileParsed(context, textsOf(stored), () => contentsOf(context, stored, crds)));
  });
  return result;
}

/** Writes the CRDs, and waits until their kinds are served, since rendering reads the cluster's capabilities. */
export async function applyCrds(
  locked: LockedRelease,
  { writes, known }: CrdPlan,
  timeout: number,
): Promise<EngineResult> {
  const failure = await failureOf(async () => {
    const crds = writes.filter(({ ref }) => isCrd(ref));
    await recordOwn(locked, crds);
    await write(locked, crds, { timeout, onApplied: (_, applied) => known?.add(applied) });
    await waitUntilServed(locked, crds);
    const others = writes.filter(({ ref }) => !isCrd(ref));
    await write(locked, others, { timeout });
  });
  return failure ? { ok: false, ...failure } : { ok: true };
}

/** Records the CRDs that the release creates or has had. The others must not count as its own until it is deployed. */
async function recordOwn(locked: LockedRelease, crds: readonly CrdWrite[]): Promise<void> {
  const { inventory = { everDeployed: false, objects: [] } } = locked.state;
  const own = crds.filter(({ action, wasDeployed }) => action === 'create' || wasDeployed).map(({ ref }) => ref.name);
  if (own.some((name) => !inventory.crds?.includes(name)))
    await saveState(locked, { inventory: withCrds(inventory, own) });
}

async function write(
  locked: LockedRelease,
  writes: readonly CrdWrite[],
  options: Pick<ApplyOptions, 'timeout' | 'onApplied'>,
): Promise<void> {
  // Server-side apply needs the permission to patch, even to create.
  const toCreate = writes.filter(({ mayPatch }) => !mayPatch);
  await inParallel(toCreate, async (object) => {
    await locked.assertLocked();
    await createObject(locked, await servedKind(locked, object.ref), object.body).catch(async (error: unknown) => {
      if (!isAlreadyExists(error)) await refuse(locked, error, object, undefined);
    });
  });
  // Another release may have written the object since it was planned.
  const review: ApplyOptions['review'] = (object, live) =>
    decide(object as CrdWrite, live) === 'leave' ? 'skip' : withLiveMetadata(object, live);
  const toApply = writes.filter(({ mayPatch }) => mayPatch);
  await applyObjects(locked, toApply, { ...options, fence: async () => locked.assertLocked(), review });
}

async function waitUntilServed(locked: LockedRelease, crds: readonly ChartObject[]): Promise<void> {
  const { clock } = locked;
  const [unready] = await waitFor(locked, crds, clock.now() + SERVED_WITHIN, ({ ref }, live) =>
    healthOf(ref, live, clock.now()),
  );
  if (unready) {
    const { ref, health } = unready;
    const message = `${describeObject(ref)} is not served: ${health.why}. See: kubectl describe crd ${ref.name}`;
    fail(health.state === 'failed' ? 'CrdConflict' : 'MissingApi', ref, message);
  }
  for (const type of crds.flatMap(typesServedBy)) await servedKind(locked, type);
}

/** The kind that a CRD defines, in each version that it serves. */
export function typesServedBy({ ref, body }: ChartObject): ObjectRef[] {
  const versions = isCrd(ref) ? listAt(body, 'spec.versions').filter((each) => at(each, 'served')) : [];
  return versions.map((version) => ({
    apiVersion: [at(body, 'spec.group'), at(version, 'name')].join('/'),
    kind: String(at(body, 'spec.names.kind')),
    name: '',
  }));
}
