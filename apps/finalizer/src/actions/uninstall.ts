import { UNINSTALL_FINALIZER, type Inventory } from '@belay/api';
import { parseMissingRight, readHistory, readPayload, type Finding, type HelmResult, type History } from '@belay/helm';
import { hasFinalizer, isForbidden, messageOf } from '@belay/k8s';
import {
  afterFailure,
  denial,
  helmTarget,
  isOutstanding,
  isVacant,
  lifeline,
  sentence,
  spare,
  survey,
  sweep,
  takeInventory,
  type Cluster,
  type Conclusion,
  type Failure,
  type Held,
} from '@belay/releases';
import type { Context } from '../context';
import {
  attemptKey,
  deadlineOf,
  decideDeletion,
  explainRemains,
  type DeletionFacts,
  type Uninstall,
} from '../deletion';
import { departureOf } from '../departure';
import { orphaned, outlasting, uninstalled } from '../endings';
import { isNamespaceGoing, type Observation } from '../observe';

type HelmFailure = Extract<HelmResult, { ok: false }>;

/** One attempt: Helm's uninstall, then whatever Helm forgot. `reobserve` reads everything again under the lock. */
export function uninstall(
  context: Context,
  { facts }: Observation,
  reobserve: () => Promise<Observation | undefined>,
): void {
  const { helm, operations, log, nudge } = context;
  if (!facts.record) return;
  operations.start({
    record: facts.record,
    note: { operation: 'uninstall' },
    log,
    gate: (signal, work) => helm.slot(signal, work),
    stopReason: stopReason(context, facts),
    work: async (held) => {
      const { facts: fresh, cluster } = (await reobserve()) ?? {};
      const plan = fresh && decideDeletion(fresh);
      return fresh && cluster && plan?.action === 'uninstall'
        ? attempt({ context, facts: fresh, cluster, held }, plan)
        : undefined;
    },
    onEnd: nudge,
  });
}

function stopReason({ app, fleet }: Context, facts: DeletionFacts): () => Promise<string | undefined> {
  const { departure, isNamespaceGoing: wasGoing } = facts;
  const isClusterLost = lifeline(fleet, departure.place);
  return async () => {
    let now = departure;
    if (!departure.hasVanished) {
      const live = await fleet.release('live', departure.owner);
      if (live?.metadata.uid !== departure.owner.uid || !hasFinalizer(live, UNINSTALL_FINALIZER))
        return 'its finalizer was removed';
      now = departureOf(live, fleet.claimOf(live));
    }
    if (now.edition !== departure.edition) return 'its Release was edited';
    // An attempt that starts after the deadline still gets its turn: it may be the first.
    const isOverdue = app.clock.now() >= deadlineOf({ ...facts, departure: now });
    if (isOverdue && facts.now < deadlineOf(facts)) return 'its time was up';
    if (!wasGoing && (await isNamespaceGoing(app, departure.owner.namespace))) return 'its namespace is being deleted';
    return isClusterLost();
  };
}

interface Attempt {
  context: Context;
  facts: DeletionFacts;
  cluster: Cluster;
  held: Held;
}

async function attempt(job: Attempt, plan: Uninstall): Promise<Conclusion> {
  const { context, facts, cluster, held } = job;
  const { departure, record, storage } = facts;
  const release = departure.place.storage;
  const before = storage.ok ? storage.history : [];
  const inventory = await takeInventory(cluster, before, record?.spec.inventory);

  let failure: HelmFailure | undefined;
  let history = before;
  if (!isVacant(before)) {
    // Record first: Helm is about to purge the only other list of what it made.
    await held.update(() => ({ inventory, uninstall: 'Purging' }));
    failure = await runHelm(job, before, inventory, plan);
    history = await readHistory(cluster.storage, release);
  }
  const isPurged = isVacant(history);
  if (!isPurged && !plan.isLast) return retry(job, await explain(job, history, failure), { uninstall: undefined });
  if (held.signal.aborted) return {};

  const findings = await sweep(cluster, release, inventory.objects);
  const outstanding = findings.filter(isOutstanding);
  if (plan.isLast) return conclude(job, findings, isPurged ? undefined : inventory, plan.isLast);
  // With the history purged, an error of Helm's is a post-delete hook's, and cannot be retried.
  if (outstanding.length === 0) return uninstalled(departure, findings, failure && `Helm reported: ${failure.message}`);
  if (outstanding.every(({ state }) => state === 'terminating')) return { record: () => ({ attempts: undefined }) };

  const refusal = outstanding.find((finding) => finding.state === 'denied');
  const denied = refusal && denial(cluster.access, refusal.message)?.denied;
  context.log.info({ outstanding: outstanding.length }, 'objects are left after the uninstall');
  return retry(job, { reason: 'UninstallBlocked', message: explainRemains(departure, outstanding), denied });
}

async function runHelm(
  { context: { app, helm, log }, facts: { departure }, cluster, held }: Attempt,
  history: History,
  inventory: Inventory,
  { hooks }: Uninstall,
): Promise<HelmFailure | undefined> {
  const release = departure.place.storage;
  const findings = await survey(cluster, release, inventory.objects);
  const spared = findings.filter(({ state }) => state === 'kept' || state === 'taken').map(({ ref }) => ref);
  const newest = history.at(-1);
  try {
    if (newest) await spare(cluster, newest, spared);
  } catch (error) {
    if (!isForbidden(error)) throw error;
    return { ok: false, aborted: false, message: messageOf(error), denied: parseMissingRight(messageOf(error)) };
  }
  log.info({ hooks }, 'running helm uninstall');
  const target = await helmTarget(app, cluster, release, held.signal);
  const result = await helm.uninstall(target, { hooks, timeout: departure.timeout });
  return result.ok ? undefined : result;
}

/** Helm's own words rarely name the hook, so that comes from what it stored. */
async function explain(
  { cluster, held }: Attempt,
  history: History,
  failure: HelmFailure | undefined,
): Promise<Failure> {
  const reason = 'UninstallBlocked';
  const denied = failure && denial(cluster.access, failure);
  if (denied) return { ...denied, reason };

  const cause = failure?.aborted ? `it was stopped, as ${messageOf(held.signal.reason)}` : failure?.message;
  const newest = history.at(-1);
  const read = newest && (await readPayload(cluster.storage, newest));
  if (read?.state === 'undecodable') {
    return { reason, message: `Helm cannot read revision ${newest?.number}: ${sentence(read.cause)}` };
  }
  const hooks = read?.state === 'read' ? read.payload.hooks : [];
  const hook = hooks.find(
    ({ events, phase }) => events.includes('pre-delete') && ['Running', 'Failed'].includes(phase),
  );
  const message = hook
    ? `The pre-delete hook ${hook.kind} ${hook.name} did not succeed: ${sentence(cause ?? 'it is still running')} To go without it, set spec.deletion.skipHooks.`
    : `The uninstall failed: ${sentence(cause ?? "Helm's storage is still there")}`;
  return { reason, message };
}

function retry({ context, facts }: Attempt, failure: Failure, also = {}): Conclusion {
  const { clock, settings } = context.app;
  const timing = { now: clock.now(), retryMax: settings.retryMax };
  return {
    record: (spec) => ({
      ...also,
      attempts: afterFailure(spec.attempts, attemptKey(facts.departure), failure, timing),
    }),
  };
}

/** No further attempt follows: what could be removed is gone, and the rest goes on record. */
async function conclude(
  { context: { app }, facts: { departure } }: Attempt,
  findings: Finding[],
  stillStored: Inventory | undefined,
  because: string,
): Promise<Conclusion> {
  const outstanding = findings.filter(isOutstanding).map(({ ref }) => ref);
  const objects = await outlasting(app, departure, outstanding);
  const storage = { apiVersion: 'v1', kind: 'Secret', ...departure.place.storage };
  const inventory = (await outlasting(app, departure, [storage])).length > 0 ? stillStored : undefined;
  if (objects.length === 0 && !inventory) return uninstalled(departure, findings);
  return orphaned(departure, { objects, inventory }, because, app.clock.now());
}
