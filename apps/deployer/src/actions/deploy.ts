import { crdName, milliseconds, Releases, UNINSTALLED_LABEL, type Intent, type Inventory } from '@belay/api';
import { ChartError } from '@belay/charts';
import { crdNamesIn, labelRevision, readHistory, type CrdFile, type History } from '@belay/helm';
import { CustomResourceDefinitions, isForbidden, messageOf, metadataOnly } from '@belay/k8s';
import {
  denial,
  helmTarget,
  hasNoRelease,
  storageLabels,
  takeInventory,
  type OperationResult,
  type HeldLock,
} from '@belay/releases';
import { decide, type Deploy } from '../decide';
import { chartLabels, optionalValuesLabels } from '../inputs/labels';
import { keepBooks, NOT_SYNCED } from './bookkeeping';
import { installCrds } from './crds';
import { observeLocked, startHelm, type Job, type Locked } from './job';
import { conclude, concludeFailure, type RunResult } from './outcome';
import { prepare, type Prepared } from './prepare';
import { tellPruned } from './prune';

/** Well within the five seconds that the deletion of a namespace leaves Helm's storage. */
const SLOW_RUN = 2000;

export async function deploy(job: Job, plan: Deploy, history: History): Promise<void> {
  if (job.deployer.operations.isRunning(job.record.metadata.name)) return;
  const intent = await intentFor(job, history);
  startHelm(job, {
    note: { operation: plan.mode, digest: plan.inputs.digest, revision: plan.revision },
    onLock: ({ attempts, tests }) => ({
      ...(intent && { intent }),
      // A rollback that never began must not take this revision for its own.
      ...(attempts?.rollback && !attempts.rollback.outcome && { attempts: { ...attempts, rollback: undefined } }),
      // After an uninstall Helm counts from 1 again.
      tests: tests?.filter(({ revision }) => revision < plan.revision),
    }),
    work: (held) => deployLocked(job, plan, held),
  });
}

/** Helm's first write comes before the finalizer can. Until that is on, the intent stands in for it. */
async function intentFor({ deployer, facts: { claim }, record }: Job, history: History): Promise<Intent | undefined> {
  if (claim.hasFinalizer || !hasNoRelease(history)) return undefined;
  const crd = await deployer.app.client.get(metadataOnly(CustomResourceDefinitions), { name: crdName(Releases) });
  // Only a Release that is still there proves that this is its CRD, and not one made anew since it was read.
  const live = await deployer.caches.release('live', claim.owner);
  if (!crd || live?.metadata.uid !== claim.owner.uid) return undefined;
  return { recordUid: record.metadata.uid, crdUid: crd.metadata.uid, ...claim.terms };
}

async function deployLocked(job: Job, plan: Deploy, held: HeldLock): Promise<OperationResult | undefined> {
  const locked = await observeLocked(job);
  if (!locked || !isSamePlan(decide(locked.facts), plan)) return undefined;

  let prepared: Prepared;
  try {
    prepared = await prepare(locked, prunedAgainst(locked.facts.history));
    await markUninstalled(locked);
  } catch (error) {
    const denied = isForbidden(error) && denial(locked.cluster.access, error.message, locked.facts.release);
    if (denied) return concludeFailure(job, locked, plan.inputs.digest, denied);
    throw error;
  }

  job.log.info({ revision: plan.revision, chartVersion: plan.inputs.chart.version }, `running helm ${plan.mode}`);
  const { inventory } = prepared;
  const { result, crds } = await whileRecording(locked, job, inventory, held, runHelm(job, locked, plan, held.signal));

  // Helm's word counts for nothing: it can fail after storing success, and the reverse.
  const history = await readHistory(locked.cluster.storage, locked.facts.claim.storage);
  const conclusion = await conclude(job, locked, plan, result, history);
  // The record can be synced later. The outcome is known only now, and without it a failure would not back off.
  const synced = await keepBooks(locked, history, inventory, held.signal, crds).catch((error: unknown) => {
    job.log.warn({ error: messageOf(error) }, 'cannot record what helm has stored yet');
    return NOT_SYNCED;
  });
  const isStored = history.some(({ number }) => number === plan.revision);
  return {
    ...(isStored ? tellPruned(conclusion, locked, prepared, synced) : conclusion),
    record: (spec) => ({ ...synced.record(spec), ...conclusion.record?.(spec) }),
  };
}

function isSamePlan(now: ReturnType<typeof decide>, plan: Deploy): boolean {
  if (now.action !== 'deploy') return false;
  return now.mode === plan.mode && now.revision === plan.revision && now.inputs.digest === plan.inputs.digest;
}

function prunedAgainst(history: History): History {
  const base = history.findLast(({ status }) => status === 'deployed') ?? history.at(-1);
  return base && !hasNoRelease(history) ? [base] : [];
}

/** An install marks an uninstalled revision superseded. If it then failed, it would be retried as an upgrade. */
async function markUninstalled({ facts, cluster }: Locked): Promise<void> {
  const newest = facts.history.at(-1);
  if (newest?.status !== 'uninstalled') return;
  await labelRevision(cluster.client, newest, { [UNINSTALLED_LABEL]: String(newest.number) });
}

async function runHelm(
  job: Job,
  { facts, cluster }: Locked,
  plan: Deploy,
  signal: AbortSignal,
): Promise<{ result: RunResult; crds?: string[] }> {
  const { app, helm } = job.deployer;
  const { claim, release } = facts;
  const { mode, revision, inputs } = plan;
  const { wait, timeout, maxHistory, createNamespace, crds, postRenderers } = release.spec;
  let chart: Buffer;
  try {
    chart = await inputs.chart.archive(signal);
  } catch (error) {
    if (!(error instanceof ChartError)) throw error;
    return { result: { ok: false, aborted: false, message: error.message, chartLost: true } };
  }
  const target = await helmTarget(app, cluster, claim.storage, signal, job.log);
  const run = { chart, values: inputs.values, secrets: facts.wanted.secrets, timeout: milliseconds(timeout) };
  const found = crds === 'Skip' ? ({ ok: true, files: [] as CrdFile[] } as const) : await helm.crds(target, run);
  if (!found.ok) return { result: found };
  const work = { client: cluster.client, release: claim.storage, clock: app.clock, signal };
  const installed = await installCrds(work, found.files, crds);
  if (!installed.ok) return { result: installed };
  const result = await helm.deploy(target, {
    ...run,
    mode,
    postRenderers,
    labels: {
      ...storageLabels({ digest: inputs.digest, owner: claim.ownerHash, replica: app.replicas.self, revision }),
      ...chartLabels(inputs.chart.digest),
      ...optionalValuesLabels(facts.wanted.optionalSources ?? []),
    },
    wait,
    maxHistory,
    createNamespace,
  });
  return { result, crds: crdNamesIn(found.files) };
}

/** Helm's storage can be deleted under a slow run, and then only the record knows what that run has made. */
async function whileRecording<T>(
  { facts, cluster }: Locked,
  { deployer, key, log }: Job,
  before: Inventory | undefined,
  held: HeldLock,
  run: Promise<T>,
): Promise<T> {
  const ended = new AbortController();
  const record = async (): Promise<void> => {
    for (;;) {
      await deployer.app.clock.sleep(SLOW_RUN, ended.signal);
      const history = await readHistory(cluster.storage, facts.claim.storage, { signal: ended.signal });
      if (history.at(-1)?.number === facts.history.at(-1)?.number) continue;
      // The status must show the revision even if no cache does.
      const shown = deployer.caches.releases.cached(facts.claim.owner)?.status.revision;
      if (shown !== history.at(-1)?.number) deployer.loop.nudge(key);
      const inventory = await takeInventory(cluster, history, before);
      if (inventory.objects.length === before?.objects.length) return;
      // Under the old revision number, so that the books still count as open if this replica dies.
      return held.update(() => ({ inventory: { ...inventory, revision: before?.revision ?? 0 } }));
    }
  };
  const recording = record().catch((error: unknown) => {
    if (!ended.signal.aborted) log.warn({ error: messageOf(error) }, 'cannot record the objects of a running helm');
  });
  try {
    return await run;
  } finally {
    ended.abort();
    await recording;
  }
}
