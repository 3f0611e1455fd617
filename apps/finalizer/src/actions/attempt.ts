import type { Attempts, Inventory } from '@belay/api';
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
  objectsOf,
  permissionToAwait,
  removeFromManifest,
  takeInventory,
  type Cluster,
  type HeldLock,
  type OperationResult,
} from '@belay/runtime';
import type { Context } from '../context';
import { attemptKey, type DeletionFacts, type Uninstall } from '../deletion';
import { orphaned, uninstalled } from '../endings';
import { findCrds, findLeftovers, findObjects, outlasting, removeWhatCanGo } from '../leftovers';
import { unfinishedHook } from '../observe';
import { hookFailed, objectsRemain, type Blocker } from '../remains';

interface Attempt {
  context: Context;
  facts: DeletionFacts;
  cluster: Cluster;
  held: HeldLock;
  plan: Uninstall;
}

/** Helm's uninstall, then whatever Helm forgot. The caller holds the lock. */
export async function attempt(job: Attempt): Promise<OperationResult> {
  const { context, facts, cluster, held, plan } = job;
  const { departure, record, storage } = facts;
  const { location } = departure;
  let history = storage.ok ? storage.history : [];
  let inventory: Inventory;
  try {
    inventory = await takeInventory(cluster, history, record?.spec.inventory);
  } catch (error) {
    // An aggregated API can be down for good. Only a failure on record shows in the status, and runs out of time.
    if (!(error instanceof ApiError)) throw error;
    const attempts = await failed(job, {
      cause: causeOfError(error),
      message: `The release's objects cannot be listed: ${sentence(error.message)}`,
    });
    if (!plan.isLast) return { record: () => ({ attempts }) };
    inventory = record?.spec.inventory ?? { everDeployed: true, objects: [] };
  }

  let failure: HelmFailure | undefined;
  if (!hasNoRelease(history)) {
    inventory = await withStoredCrds(cluster, history, inventory);
    // Record first: Helm is about to purge the only other list of what it made.
    await held.update(() => ({ inventory, uninstall: 'Purging' }));
    failure = await runHelm(job, history, inventory);
    const before = history;
    history = await readHistory(cluster.storage, location.storage);
    // Helm purges only what it can decode. The rest is the plunger's to delete, and must not look like someone else's.
    const skipped = history.filter(({ uid }) => before.some((revision) => revision.uid === uid));
    await keepOwnerLabel(cluster.client, before, skipped);
  }
  const isPurged = hasNoRelease(history);
  if (!isPurged && !plan.isLast) {
    const attempts = await failed(job, await explain(job, history, failure));
    return { record: () => ({ attempts, uninstall: undefined }) };
  }
  if (held.signal.aborted) return {};

  const findings = [
    ...(await removeWhatCanGo(cluster, location.storage, inventory.objects)),
    ...(await findCrds(cluster, location.storage, inventory)),
  ];
  const outstanding = findings.filter(isOutstanding);
  if (plan.isLast) {
    const objects = await findLeftovers(context.app, location, outstanding);
    const isStored = !isPurged && (await outlasting(context.app, location, [location.storage])).length > 0;
    if (objects.length === 0 && !isStored) return uninstalled(departure, findings);
    const left = { objects, inventory: isStored ? inventory : undefined };
    return orphaned(departure, left, plan.isLast, context.app.clock.now());
  }
  // With the history purged, an error of Helm's is a post-delete hook's, and cannot be retried.
  if (outstanding.length === 0) return uninstalled(departure, findings, failure && `Helm reported: ${failure.message}`);

  // What is terminating needs no further attempt, only watching.
  if (outstanding.every(({ state }) => state === 'terminating')) return { record: () => ({ attempts: undefined }) };
  const attempts = await failed(job, objectsRemain(departure, outstanding));
  return { record: () => ({ attempts }) };
}

/** The record names no CRD of a release that Belay adopted, or whose record was lost. */
async function withStoredCrds(cluster: Cluster, history: History, inventory: Inventory): Promise<Inventory> {
  const newest = history.at(-1);
  const crds = inventory.crds || !newest ? [] : await readStoredCrds(cluster.storage, newest);
  return crds.length > 0 ? { ...inventory, crds } : inventory;
}

async function runHelm(
  { context: { app, helm, log }, facts: { departure }, cluster, held, plan: { hooks } }: Attempt,
  history: History,
  inventory: Inventory,
): Promise<HelmFailure | undefined> {
  const release = departure.location.storage;
  const newest = await newestReadable(cluster, history);
  try {
    // The inventory starts at the last good revision, so it may lack the objects of an older one.
    const listed = newest && newest !== history.at(-1) ? await objectsOf(cluster, newest) : undefined;
    const items = [...inventory.objects, ...notIn(inventory.objects, listed ?? [])];
    const findings = await findObjects(cluster, release, items);
    // One that could not be looked at may be kept or taken too. If it is not, the sweep gets it.
    const spared = findings
      .filter((each) => each.state === 'kept' || each.state === 'taken' || hasFailed(each))
      .map(({ ref }) => ref);
    if (newest) await removeFromManifest(cluster, newest, spared);
  } catch (error) {
    return { ok: false, aborted: false, message: messageOf(error), cause: causeOfError(error) };
  }
  log.info({ hooks }, 'running helm uninstall');
  const target = await helmTarget(app, cluster, release, held.signal, log);
  const stored = newest && (await readStoredInputs(cluster.storage, newest));
  const result = await helm.uninstall(target, { hooks, timeout: departure.timeout, stored });
  return result.ok ? undefined : result;
}

/** Helm skips the revisions that it cannot decode, and uninstalls by the newest of the others. */
async function newestReadable({ storage }: Cluster, history: History): Promise<Revision | undefined> {
  for (const revision of history.toReversed()) {
    if ((await readPayload(storage, revision)).state === 'read') return revision;
  }
  return undefined;
}

/** Helm's own words rarely name the hook, so that comes from what it stored. */
async function explain(
  { cluster, held, plan, facts }: Attempt,
  history: History,
  failure: HelmFailure | undefined,
): Promise<Blocker> {
  const denied = failure && asAccessDenied(failure.cause, facts.departure.release);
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
  const cause = sentence(stopped ?? failure?.message ?? "Helm's storage is still there");
  // Without hooks, a failed one in storage is an earlier attempt's.
  const hook = plan.hooks ? unfinishedHook(read) : undefined;
  return hook ? hookFailed(hook, cause) : { cause: { type: 'HelmFailed' }, message: `The uninstall failed: ${cause}` };
}

async function failed({ context: { app }, facts, cluster }: Attempt, blocked: Blocker): Promise<Attempts> {
  const denied = await permissionToAwait(cluster.client, blocked.cause.permission, facts.permissionGranted);
  const failure: FailedAttempt = { ...blocked, reason: 'UninstallBlocked', denied };
  const timing = { now: app.clock.now(), retryMax: app.settings.retryMax };
  return afterFailure(facts.record?.spec.attempts, attemptKey(facts.departure), failure, timing);
}
