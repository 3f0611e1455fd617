import type { Attempts, Inventory } from '@belay/api';
import { uninstall as engineUninstall, type EngineResult, type LockedRelease, type Uninstalled } from '@belay/engine';
import { objectId, preloadRevision, readHistory, readStoredCrds, type Revision } from '@belay/helm';
import { ApiError, messageOf, Unreachable } from '@belay/k8s';
import {
  afterFailure,
  hasNoRelease,
  isKept,
  isOutstanding,
  isPending,
  notIn,
  type FailedAttempt,
  type SpecChange,
} from '@belay/releases';
import {
  lockedRelease,
  permissionToAwait,
  releaseContext,
  type Cluster,
  type HeldLock,
  type OperationResult,
} from '@belay/runtime';
import type { FinalizerContext } from '../../context';
import { findCrds, findLeftovers, findObjects, outsideDeletedNamespaces } from '../../objects';
import type { Uninstall } from '../decide';
import { runningHook, type Facts } from '../facts';
import { blockerOf, objectsRemain, type Blocker } from '../messages';
import { orphaned, uninstalled } from './outcome';

interface Attempt {
  context: FinalizerContext;
  facts: Facts;
  cluster: Cluster;
  held: HeldLock;
  plan: Uninstall;
}

/** Has the engine uninstall the release, and records what that came to. The caller holds the lock. */
export async function uninstall(attempt: Attempt): Promise<OperationResult> {
  const { context, facts, cluster, held, plan } = attempt;
  const { deletion, record } = facts;
  const { location } = deletion;
  if (!record) return {};
  // The engine saves its journal before it changes anything, so `Purging` needs no write of its own.
  const purging = facts.storage.ok && facts.storage.history.length > 0 && ({ uninstall: 'Purging' } as const);
  const update: HeldLock['update'] = (change) => held.update((spec) => ({ ...change(spec), ...purging }));
  const engine = lockedRelease(
    releaseContext(context, cluster, location.storage, held.signal),
    { ...held, update },
    record,
  );
  const isStorageGoing = async (): Promise<boolean> =>
    (await outsideDeletedNamespaces(context.app, location, [location.storage])).length === 0;
  const result = await runEngine(attempt, engine, facts.isNamespaceTerminating && (await isStorageGoing()));
  if (!result.ok && !plan.lastAttemptBecause) {
    const attempts = await countFailure(attempt, blockerOf(deletion, result));
    const isPurged = hasNoRelease(await readHistory(cluster.storage, location.storage));
    return { record: () => ({ attempts, ...(!isPurged && { uninstall: undefined }) }) };
  }

  const inventory = engine.state.inventory ?? { everDeployed: true, objects: [] };
  const states = [
    ...(await findObjects(cluster, location.storage, notIn(result.ok ? result.gone : [], inventory.objects))),
    ...(await findCrds(cluster, location.storage, inventory)),
  ];
  const outstanding = states.filter(isOutstanding);
  const remarks = result.ok ? result : { hooksLeft: [] };
  if (plan.lastAttemptBecause) {
    const objects = await findLeftovers(context.app, location, outstanding);
    const isStored = !hasNoRelease(await readHistory(cluster.storage, location.storage)) && !(await isStorageGoing());
    if (objects.length === 0 && !isStored) return uninstalled(deletion, states, remarks);
    const left = { objects, inventory: isStored ? inventory : undefined };
    return orphaned(deletion, left, plan.lastAttemptBecause, context.app.clock.now());
  }
  if (outstanding.length === 0) return uninstalled(deletion, states, remarks);
  // The record may not have had room for all objects, and with Helm's storage gone only it can list those that remain.
  const remaining = new Set(outstanding.map(({ ref }) => objectId(ref)));
  const objects = inventory.objects.filter((item) => remaining.has(objectId(item)) || isKept(item));
  const narrowed: SpecChange = (spec) =>
    spec.inventory?.unlisted ? { inventory: { ...inventory, objects, unlisted: undefined } } : {};
  // Terminating objects need no further attempt. The reconcile polls them.
  const isTerminating = outstanding.every(({ state }) => state === 'terminating');
  const attempts = isTerminating ? undefined : await countFailure(attempt, objectsRemain(deletion, outstanding));
  return { record: (spec) => ({ ...narrowed(spec), attempts }) };
}

/** Trouble that lasts is a failure here, unlike in a deploy, so that it shows in the status and can time out. */
async function runEngine(
  { context: { app, log }, facts, cluster, held, plan: { hooks } }: Attempt,
  engine: LockedRelease,
  isStorageGoing: boolean,
): Promise<EngineResult<Uninstalled>> {
  const stored = facts.storage.ok ? facts.storage.history : [];
  try {
    const last = stored.at(-1);
    const newest = last && (await preloadRevision(cluster.storage, last, { signal: held.signal }));
    const history = newest && stored.with(-1, newest);
    if (newest) engine.state.inventory = await withStoredCrds(cluster, newest, engine.state.inventory);
    log.info({ hooks }, 'uninstalling');
    return await engineUninstall(engine, { hooks, history, isStorageGoing, timeout: facts.deletion.timeout });
  } catch (error) {
    if (error instanceof ApiError || error instanceof Unreachable)
      return { ok: false, cause: { type: 'RequestFailed' }, message: error.message };
    const hook = runningHook(engine.state.journal);
    if (!held.signal.aborted || app.stopping.aborted || !hook || hooks !== 'run') throw error;
    held.assertHeld();
    const message = `The ${hook.description} had not ended when the uninstall was stopped, as ${messageOf(held.signal.reason)}`;
    return { ok: false, cause: { type: 'HookFailed', object: hook.object }, message };
  }
}

/** The record names no CRD of a release that Belay adopted, or whose record was lost. */
async function withStoredCrds(
  cluster: Cluster,
  newest: Revision,
  known: Inventory | undefined,
): Promise<Inventory | undefined> {
  const crds = known?.crds ? [] : await readStoredCrds(cluster.storage, newest);
  return crds.length > 0
    ? { everDeployed: newest.status !== 'failed' && !isPending(newest), objects: [], ...known, crds }
    : known;
}

async function countFailure({ context: { app }, facts, cluster }: Attempt, blocker: Blocker): Promise<Attempts> {
  const denied = await permissionToAwait(cluster.client, blocker.cause.permission, facts.permissionGranted);
  const failure: FailedAttempt = { ...blocker, reason: 'UninstallBlocked', denied };
  const timing = { now: app.clock.now(), retryMax: app.settings.retryMax };
  return afterFailure(facts.record?.spec.attempts, facts.deletion.attemptKey, failure, timing);
}
