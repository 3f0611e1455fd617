import { milliseconds, STORAGE_LABEL, type Rollback } from '@belay/api';
import { amendRevision, labelRevision, readHistory, readStoredInputs, type History, type Revision } from '@belay/helm';
import { isForbidden } from '@belay/k8s';
import { describeRelease, digestOf, isMadeByBelay, sentence, withSpec, type SpecChange } from '@belay/releases';
import { addToManifest, chartOf, helmTarget, type OperationResult } from '@belay/runtime';
import type { Locked } from '../context';
import type { RollBack } from '../decide';
import { unrecordedRollback } from '../rules/remediation';
import { eventSubject } from './outcome';
import { prepare } from './prepare';
import { withPrunedObjects } from './prune';
import { syncInventory, withSynced } from './sync-record';

export async function rollBack(locked: Locked, action: RollBack): Promise<OperationResult> {
  // A rollback takes no labels, so after a crash only the record says which revision it went back to.
  const begun = withRollback({ to: action.to, revision: action.revision, phase: 'Running' });
  await locked.held.update(begun);
  try {
    return await runRollback({ ...locked, record: withSpec(locked.record, begun(locked.record.spec)) }, action);
  } catch (error) {
    if (isForbidden(error)) return failedRollback(locked, action, error.message);
    throw error;
  }
}

async function runRollback(locked: Locked, action: RollBack): Promise<OperationResult> {
  const { deployer, cluster, record, facts, held, log } = locked;
  const { app, helm } = deployer;
  const { claim, release, desired } = facts;
  const read = (): Promise<History> => readHistory(cluster.storage, claim.storage);
  const targetAndFailed = (history: History): Revision[] =>
    history.filter(({ number }) => number === action.to || number === action.revision - 1);

  const prepared = await prepare(locked, targetAndFailed(facts.history));
  const [target, failed] = targetAndFailed(await read());
  if (!target || !failed) throw new Error(`the history of ${describeRelease(claim.storage)} changed under its lock`);
  // Helm 3 refuses to go back to an object that exists and that the newest manifest does not list.
  await addToManifest(cluster, failed, target);
  // The rollback copies the target's labels, and may prune the only revision that names the owner.
  await labelRevision(cluster.client, target, { [STORAGE_LABEL.owner]: claim.ownerHash });

  log.info({ revision: action.revision, to: action.to }, 'running helm rollback');
  const result = await helm.rollback(await helmTarget(app, cluster, claim.storage, held.signal, log), {
    revision: action.to,
    wait: release.spec.wait,
    timeout: milliseconds(release.spec.timeout),
    maxHistory: release.spec.maxHistory,
    secrets: desired.secrets,
    values: desired.inputs?.values,
    stored: await readStoredInputs(cluster.storage, target),
  });

  const history = await read();
  const made = unrecordedRollback(record, history);
  if (made) {
    const outcome = await recordRollback(locked, made);
    const synced = await syncInventory(locked, await read(), prepared.inventory);
    return withSynced(withPrunedObjects(outcome, locked, prepared, synced), synced);
  }
  if (!result.ok && result.aborted) return {};
  // A failed rollback marks the revision before it superseded, which would pass a failed one off as good.
  const left = history.find(({ uid, status }) => uid === failed.uid && status === 'superseded');
  if (left && history.at(-1)?.status === 'failed') await amendRevision(cluster.client, left, { status: failed.status });
  return failedRollback(locked, action, result.ok ? 'it stored no deployed revision' : result.message);
}

/** Makes a finished rollback Belay's own revision. It can be repeated after a crash. */
export async function recordRollback(locked: Locked, made: Revision): Promise<OperationResult> {
  const { deployer, facts, record, cluster } = locked;
  const rollback = record.spec.attempts?.rollback;
  if (!rollback) return {};
  // Helm has copied the target's labels. Its digest is untrue if the target was outdated, or was a person's upgrade.
  const isDigestTrue = isMadeByBelay(made) || digestOf({ ...made, number: rollback.to }) !== undefined;
  await labelRevision(cluster.client, made, {
    ...(!isDigestTrue && { [STORAGE_LABEL.outdated]: String(made.number) }),
    [STORAGE_LABEL.owner]: facts.claim.ownerHash,
    [STORAGE_LABEL.replica]: deployer.app.replicas.self,
    [STORAGE_LABEL.revision]: String(made.number),
  });
  const chartVersion = (await chartOf(cluster, made))?.version;
  const outcome = `It was rolled back to revision ${rollback.to}.`;
  const message = `Rolled ${describeRelease(facts.claim.storage)} back to revision ${rollback.to}, as revision ${made.number}.`;
  return {
    record: withRollback({ ...rollback, phase: 'Succeeded', outcome, chartVersion }),
    events: [
      { type: 'release.repaired', ...eventSubject(locked), revision: made.number, reason: 'RolledBack', message },
    ],
  };
}

function failedRollback(locked: Locked, { to, revision }: RollBack, why: string): OperationResult {
  const message = `The rollback to revision ${to} failed: ${sentence(why)}`;
  return {
    record: withRollback({ to, revision, phase: 'Failed', outcome: message }),
    events: [{ type: 'release.failed', ...eventSubject(locked), reason: 'RollbackFailed', message }],
  };
}

function withRollback(rollback: Rollback): SpecChange {
  return ({ attempts }) => ({ attempts: attempts && { ...attempts, rollback } });
}
