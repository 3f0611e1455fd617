import type { Attempts, Inventory } from '@belay/api';
import { objectsOf, takeInventory } from '@belay/engine';
import {
  causeOfError,
  hasFailed,
  readHistory,
  readPayload,
  readStoredCrds,
  readStoredInputs,
  type HelmFailure,
  type History,
  type Revision,
} from '@belay/helm';
import { ApiError, messageOf } from '@belay/k8s';
import {
  afterFailure,
  asAccessDenied,
  hasNoRelease,
  isOutstanding,
  notIn,
  sentence,
  type FailedAttempt,
} from '@belay/releases';
import {
  helmTarget,
  keepOwnerLabel,
  permissionToAwait,
  removeFromManifest,
  type Cluster,
  type HeldLock,
  type OperationResult,
} from '@belay/runtime';
import type { FinalizerContext } from '../../context';
import { deleteObjects, findCrds, findLeftovers, findObjects, outsideDeletedNamespaces } from '../../objects';
import type { Uninstall } from '../decide';
import type { Facts } from '../facts';
import { hookFailed, objectsRemain, type Blocker } from '../messages';
import { unfinishedHook } from '../observe';
import { orphaned, uninstalled } from './outcome';

interface Attempt {
  context: FinalizerContext;
  facts: Facts;
  cluster: Cluster;
  held: HeldLock;
  plan: Uninstall;
}

/** Runs Helm's uninstall, and then deletes the objects that Helm left. The caller holds the lock. */
export async function uninstall(attempt: Attempt): Promise<OperationResult> {
  const { context, facts, cluster, held, plan } = attempt;
  const { deletion, record, storage } = facts;
  const { location } = deletion;
  let history = storage.ok ? storage.history : [];
  let inventory: Inventory;
  try {
    inventory = await takeInventory(cluster, history, record?.spec.inventory);
  } catch (error) {
    // An aggregated API can be down for good. The failure is recorded, so that it shows in the status and can time out.
    if (!(error instanceof ApiError)) throw error;
    const attempts = await countFailure(attempt, {
      cause: causeOfError(error),
      message: `The release's objects cannot be listed: ${sentence(error.message)}`,
    });
    if (!plan.lastAttemptBecause) return { record: () => ({ attempts }) };
    inventory = record?.spec.inventory ?? { everDeployed: true, objects: [] };
  }

  let failure: HelmFailure | undefined;
  if (!hasNoRelease(history)) {
    inventory = await withStoredCrds(cluster, history, inventory);
    // The inventory is recorded first, because Helm is about to purge the only other list of the objects.
    await held.update(() => ({ inventory, uninstall: 'Purging' }));
    failure = await runHelm(attempt, history, inventory);
    const before = history;
    history = await readHistory(cluster.storage, location.storage);
    // Helm purges only what it can decode. The plunger deletes the rest, but only if it still has the owner label.
    const skipped = history.filter(({ uid }) => before.some((revision) => revision.uid === uid));
    await keepOwnerLabel(cluster.client, before, skipped);
  }
  const isPurged = hasNoRelease(history);
  if (!isPurged && !plan.lastAttemptBecause) {
    const attempts = await countFailure(attempt, await explainFailure(attempt, history, failure));
    return { record: () => ({ attempts, uninstall: undefined }) };
  }
  if (held.signal.aborted) return {};

  const states = [
    ...(await deleteObjects(cluster, location.storage, inventory.objects)),
    ...(await findCrds(cluster, location.storage, inventory)),
  ];
  const outstanding = states.filter(isOutstanding);
  if (plan.lastAttemptBecause) {
    const objects = await findLeftovers(context.app, location, outstanding);
    const isStored =
      !isPurged && (await outsideDeletedNamespaces(context.app, location, [location.storage])).length > 0;
    if (objects.length === 0 && !isStored) return uninstalled(deletion, states);
    const left = { objects, inventory: isStored ? inventory : undefined };
    return orphaned(deletion, left, plan.lastAttemptBecause, context.app.clock.now());
  }
  // Helm has purged the history, so any error came from a post-delete hook, which cannot be run again.
  if (outstanding.length === 0) return uninstalled(deletion, states, failure && `Helm reported: ${failure.message}`);

  // Terminating objects need no further attempt. The reconcile polls them.
  if (outstanding.every(({ state }) => state === 'terminating')) return { record: () => ({ attempts: undefined }) };
  const attempts = await countFailure(attempt, objectsRemain(deletion, outstanding));
  return { record: () => ({ attempts }) };
}

/** The record names no CRD of a release that Belay adopted, or whose record was lost. */
async function withStoredCrds(cluster: Cluster, history: History, inventory: Inventory): Promise<Inventory> {
  const newest = history.at(-1);
  const crds = inventory.crds || !newest ? [] : await readStoredCrds(cluster.storage, newest);
  return crds.length > 0 ? { ...inventory, crds } : inventory;
}

async function runHelm(
  { context: { app, helm, log }, facts: { deletion }, cluster, held, plan: { hooks } }: Attempt,
  history: History,
  inventory: Inventory,
): Promise<HelmFailure | undefined> {
  const release = deletion.location.storage;
  const newest = await newestReadable(cluster, history);
  try {
    // The inventory starts at the last good revision, so it may lack the objects of an older one.
    const listed = newest && newest !== history.at(-1) ? await objectsOf(cluster, newest) : undefined;
    const items = [...inventory.objects, ...notIn(inventory.objects, listed ?? [])];
    const states = await findObjects(cluster, release, items);
    // An object that could not be read may be kept or taken too. If it is neither, it is pruned after Helm has run.
    const toKeep = states
      .filter((each) => each.state === 'kept' || each.state === 'taken' || hasFailed(each))
      .map(({ ref }) => ref);
    if (newest) await removeFromManifest(cluster, newest, toKeep);
  } catch (error) {
    return { ok: false, aborted: false, message: messageOf(error), cause: causeOfError(error) };
  }
  log.info({ hooks }, 'running helm uninstall');
  const target = await helmTarget(app, cluster, release, held.signal, log);
  const stored = newest && (await readStoredInputs(cluster.storage, newest));
  const result = await helm.uninstall(target, { hooks, timeout: deletion.timeout, stored });
  return result.ok ? undefined : result;
}

/** Helm skips the revisions that it cannot decode, and uninstalls by the newest of the others. */
async function newestReadable({ storage }: Cluster, history: History): Promise<Revision | undefined> {
  for (const revision of history.toReversed()) {
    if ((await readPayload(storage, revision)).state === 'read') return revision;
  }
  return undefined;
}

/** Helm's error rarely names the hook that failed, so that is read from the stored revision. */
async function explainFailure(
  { cluster, held, plan, facts }: Attempt,
  history: History,
  failure: HelmFailure | undefined,
): Promise<Blocker> {
  const denied = failure && asAccessDenied(failure.cause, facts.deletion.release);
  if (denied) return denied;

  const newest = history.at(-1);
  const read = newest && (await readPayload(cluster.storage, newest));
  if (read?.state === 'undecodable') {
    return {
      cause: { type: 'RepairPending' },
      message: `Helm cannot read revision ${newest?.number}: ${sentence(read.cause)}`,
    };
  }
  const stopped = failure?.aborted ? `it was stopped, as ${messageOf(held.signal.reason)}` : undefined;
  const error = sentence(stopped ?? failure?.message ?? "Helm's storage is still there");
  // If this attempt ran no hooks, a failed hook in storage is from an earlier attempt.
  const hook = plan.hooks ? unfinishedHook(read) : undefined;
  return hook ? hookFailed(hook, error) : { cause: { type: 'HelmFailed' }, message: `The uninstall failed: ${error}` };
}

async function countFailure({ context: { app }, facts, cluster }: Attempt, blocker: Blocker): Promise<Attempts> {
  const denied = await permissionToAwait(cluster.client, blocker.cause.permission, facts.permissionGranted);
  const failure: FailedAttempt = { ...blocker, reason: 'UninstallBlocked', denied };
  const timing = { now: app.clock.now(), retryMax: app.settings.retryMax };
  return afterFailure(facts.record?.spec.attempts, facts.deletion.attemptKey, failure, timing);
}
