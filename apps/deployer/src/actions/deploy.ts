import {
  crdName,
  milliseconds,
  Releases,
  UNINSTALLED_LABEL,
  type Intent,
  type Inventory,
  type Ownership,
} from '@belay/api';
import { ChartError } from '@belay/charts';
import { takeInventory } from '@belay/engine';
import {
  causeOfError,
  crdNamesIn,
  labelRevision,
  readHistory,
  type CrdFile,
  type HelmResult,
  type History,
} from '@belay/helm';
import { chartLabels, optionalValuesLabels } from '@belay/inputs';
import { CustomResourceDefinitions, formatKey, messageOf, metadataOnly } from '@belay/k8s';
import { asAccessDenied, hasNoRelease, storageLabels, type SpecChange } from '@belay/releases';
import { helmTarget, type OperationResult } from '@belay/runtime';
import type { Deployer, Locked } from '../context';
import type { Deploy } from '../decide';
import type { Observed } from '../facts';
import { installCrds } from './install-crds';
import { failedAttempt, outcomeOf } from './outcome';
import { prepare, type Prepared } from './prepare';
import { withPrunedObjects } from './prune';
import { NOT_SYNCED, syncInventory, withSynced } from './sync-record';

/** Well within the five seconds that the deletion of a namespace leaves Helm's storage. */
const SLOW_RUN = 2000;

export async function deploy(locked: Locked, action: Deploy): Promise<OperationResult> {
  const { facts, cluster, log } = locked;
  const { type, revision, inputs } = action;
  let prepared: Prepared;
  try {
    prepared = await prepare(locked, prunedAgainst(facts.history));
    await markUninstalled(locked);
  } catch (error) {
    const denied = asAccessDenied(causeOfError(error), facts.release);
    if (denied) return failedAttempt(locked, inputs.digest, denied);
    throw error;
  }

  log.info({ revision, chartVersion: inputs.chart.version }, `running helm ${type}`);
  const { result, crds } = await whileRecordingObjects(locked, prepared.inventory, runHelm(locked, action));

  // Only storage tells the outcome: helm can fail after it has stored a success, and the reverse.
  const history = await readHistory(cluster.storage, facts.claim.storage);
  const outcome = await outcomeOf(locked, action, result, history);
  // The record can be synced later. The outcome is known only now, and without it a failure would not back off.
  const synced = await syncInventory(locked, history, prepared.inventory, crds).catch((error: unknown) => {
    log.warn({ error: messageOf(error) }, 'cannot record what helm has stored yet');
    return NOT_SYNCED;
  });
  const isStored = history.some(({ number }) => number === revision);
  return withSynced(isStored ? withPrunedObjects(outcome, locked, prepared, synced) : outcome, synced);
}

/** What is written to the record together with the lock of a deploy. */
export function beforeDeploy(revision: number, intent: Intent | undefined): SpecChange {
  return ({ attempts, tests }) => ({
    ...(intent && { intent }),
    // A rollback that never began must not take this revision for its own.
    ...(attempts?.rollback?.phase === 'Running' && { attempts: { ...attempts, rollback: undefined } }),
    // After an uninstall Helm counts from 1 again, so the results of the old revisions must go.
    tests: tests?.filter((result) => result.revision < revision),
  });
}

/** Helm stores the first revision before the Release can get its finalizer. Until then, the intent stands in for that. */
export async function intentFor(
  { app, caches }: Deployer,
  { claim, history }: Observed,
  record: Ownership,
): Promise<Intent | undefined> {
  if (claim.hasFinalizer || !hasNoRelease(history)) return undefined;
  const crd = await app.client.get(metadataOnly(CustomResourceDefinitions), { name: crdName(Releases) });
  // Only a Release that is still there proves that this is its CRD, and not one made anew since it was read.
  const live = await caches.release('live', claim.owner);
  if (!crd || live?.metadata.uid !== claim.owner.uid) return undefined;
  return { recordUid: record.metadata.uid, crdUid: crd.metadata.uid, ...claim.deletion };
}

/** The revision whose manifest Helm compares the new one with, if there is one. */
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
  { deployer, facts, cluster, held, log }: Locked,
  action: Deploy,
): Promise<{ result: HelmResult; crds?: string[] }> {
  const { app, helm } = deployer;
  const { claim, release, desired } = facts;
  const { signal } = held;
  const { type, revision, inputs } = action;
  const { wait, timeout, maxHistory, createNamespace, crds, postRenderers } = release.spec;
  let chart: Buffer;
  try {
    chart = await inputs.chart.archive(signal);
  } catch (error) {
    if (!(error instanceof ChartError)) throw error;
    return { result: { ok: false, aborted: false, message: error.message, cause: { type: 'ChartUnavailable' } } };
  }
  const target = await helmTarget(app, cluster, claim.storage, signal, log);
  const run = { chart, values: inputs.values, secrets: desired.secrets, timeout: milliseconds(timeout) };
  const found = crds === 'Skip' ? ({ ok: true, files: [] as CrdFile[] } as const) : await helm.crds(target, run);
  if (!found.ok) return { result: found };
  const work = { client: cluster.client, release: claim.storage, clock: app.clock, signal };
  const installed = await installCrds(work, found.files, crds);
  if (!installed.ok) return { result: installed };

  const labels = {
    ...storageLabels({ digest: inputs.digest, owner: claim.ownerHash, replica: app.replicas.self, revision }),
    ...chartLabels(inputs.chart.digest),
    ...optionalValuesLabels(desired.optionalSources ?? []),
  };
  const result = await helm.deploy(target, {
    ...run,
    mode: type,
    postRenderers,
    labels,
    wait,
    maxHistory,
    createNamespace,
  });
  return { result, crds: crdNamesIn(found.files) };
}

/** Helm's storage can be deleted under a slow run, and then only the record knows what that run has made. */
async function whileRecordingObjects<T>(
  { deployer, facts, cluster, held, log }: Locked,
  before: Inventory | undefined,
  run: Promise<T>,
): Promise<T> {
  const { owner, storage } = facts.claim;
  const ended = new AbortController();
  const record = async (): Promise<void> => {
    for (;;) {
      await deployer.app.clock.sleep(SLOW_RUN, ended.signal);
      const history = await readHistory(cluster.storage, storage, { signal: ended.signal });
      if (history.at(-1)?.number === facts.history.at(-1)?.number) continue;
      // The status must show the revision even if no cache does.
      const shown = deployer.caches.releases.cached(owner)?.status.revision;
      if (shown !== history.at(-1)?.number) deployer.queue.addLive(formatKey(owner));
      const inventory = await takeInventory(cluster, history, before);
      if (inventory.objects.length === before?.objects.length) return;
      // Nothing has been pruned yet, so the next lock holder must go on from here if this replica dies.
      return held.update(() => ({ inventory: { ...inventory, pending: true } }));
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
