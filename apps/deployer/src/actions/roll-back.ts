import { milliseconds, STORAGE_LABEL, type Rollback } from '@belay/api';
import {
  amendRevision,
  labelRevision,
  readHistory,
  readPayload,
  readStoredInputs,
  type History,
  type Revision,
} from '@belay/helm';
import { isForbidden } from '@belay/k8s';
import {
  describeRelease,
  helmTarget,
  isMadeByBelay,
  addToManifest,
  OUTDATED,
  sentence,
  withSpec,
  type OperationResult,
  type SpecChange,
} from '@belay/releases';
import { isDeepStrictEqual } from 'node:util';
import { decide } from '../decide';
import { unrecordedRollback, type RollBack } from '../remediation';
import { keepBooks } from './bookkeeping';
import { observeLocked, startHelm, type Job, type Locked } from './job';
import { prepare } from './prepare';
import { tellPruned } from './prune';

export function rollBack(job: Job, plan: RollBack): void {
  const { to, revision } = plan;
  startHelm(job, {
    note: { operation: 'rollback', revision },
    work: async ({ signal, update }) => {
      const locked = await observeLocked(job);
      if (!locked || !isDeepStrictEqual(decide(locked.facts), plan)) return undefined;
      // First on the record: a rollback takes no labels, so after a crash nothing else says where it went.
      await update(noted({ to, revision }));
      const record = withSpec(locked.record, noted({ to, revision })(locked.record.spec));
      return rollBackLocked(job, { ...locked, record }, plan, signal).catch((error: unknown) => {
        if (isForbidden(error)) return concludeFailure(locked, plan, error.message);
        throw error;
      });
    },
  });
}

async function rollBackLocked(job: Job, locked: Locked, plan: RollBack, signal: AbortSignal): Promise<OperationResult> {
  const { app, helm } = job.deployer;
  const { cluster, record, facts } = locked;
  const { claim, release, wanted } = facts;
  const read = (): Promise<History> => readHistory(cluster.storage, claim.storage);
  const ends = (history: History): Revision[] =>
    history.filter(({ number }) => number === plan.to || number === plan.revision - 1);

  const prepared = await prepare(locked, ends(facts.history));
  const [target, failed] = ends(await read());
  if (!target || !failed) throw new Error(`the history of ${describeRelease(claim.storage)} changed under its lock`);
  // Helm 3 refuses to go back to an object that exists and that the newest manifest does not list.
  await addToManifest(cluster, failed, target);
  // The rollback copies this, and may prune the only revision that names the owner.
  await labelRevision(cluster.client, target, { [STORAGE_LABEL.owner]: claim.ownerHash });

  job.log.info({ revision: plan.revision, to: plan.to }, 'running helm rollback');
  const result = await helm.rollback(await helmTarget(app, cluster, claim.storage, signal, job.log), {
    revision: plan.to,
    wait: release.spec.wait,
    timeout: milliseconds(release.spec.timeout),
    maxHistory: release.spec.maxHistory,
    secrets: wanted.secrets,
    values: wanted.inputs?.values,
    stored: await readStoredInputs(cluster.storage, target),
  });

  const history = await read();
  const made = unrecordedRollback(record, history);
  if (made) {
    const conclusion = await recordRollback(job, locked, made);
    const synced = await keepBooks(locked, await read(), prepared.inventory, signal);
    return {
      ...tellPruned(conclusion, locked, prepared, synced),
      record: (spec) => ({ ...synced.record(spec), ...conclusion.record?.(spec) }),
    };
  }
  if (!result.ok && result.aborted) return {};
  // A failed rollback marks the revision before it superseded, which would pass a failed one off as good.
  const left = history.find(({ uid, status }) => uid === failed.uid && status === 'superseded');
  if (left && history.at(-1)?.status === 'failed') await amendRevision(cluster.client, left, { status: failed.status });
  return concludeFailure(locked, plan, result.ok ? 'it stored no deployed revision' : result.message);
}

/** Makes a finished rollback Belay's own revision. It can be repeated after a crash. */
export async function recordRollback({ deployer }: Job, locked: Locked, made: Revision): Promise<OperationResult> {
  const { facts, record, cluster } = locked;
  const rollback = record.spec.attempts?.rollback;
  if (!rollback) return {};
  // The copied digest is true only if the target earned it, and did not inherit it in a person's upgrade.
  const isDigestTrue = isMadeByBelay(made) || made.labels[STORAGE_LABEL.revision] === String(rollback.to);
  await labelRevision(cluster.client, made, {
    ...(!isDigestTrue && { [STORAGE_LABEL.digest]: OUTDATED }),
    [STORAGE_LABEL.owner]: facts.claim.ownerHash,
    [STORAGE_LABEL.replica]: deployer.app.replicas.self,
    [STORAGE_LABEL.revision]: String(made.number),
  });
  const read = await readPayload(cluster.storage, made);
  const chartVersion = read.state === 'read' ? read.payload.chart.version : undefined;
  const message = `Rolled ${describeRelease(facts.claim.storage)} back to revision ${rollback.to}, as revision ${made.number}.`;
  const about = { object: facts.claim.owner, release: record.spec.release, revision: made.number };
  return {
    record: noted({ ...rollback, chartVersion, outcome: `It was rolled back to revision ${rollback.to}.` }),
    events: [{ type: 'release.repaired', ...about, reason: 'RolledBack', message }],
  };
}

function concludeFailure({ facts, record }: Locked, { to, revision }: RollBack, cause: string): OperationResult {
  const message = `The rollback to revision ${to} failed: ${sentence(cause)}`;
  const about = { object: facts.claim.owner, release: record.spec.release };
  return {
    record: noted({ to, revision, outcome: message }),
    events: [{ type: 'release.failed', ...about, reason: 'RollbackFailed', message }],
  };
}

function noted(rollback: Rollback): SpecChange {
  return ({ attempts }) => ({ attempts: attempts && { ...attempts, rollback } });
}
