import { STORAGE_LABEL } from '@belay/api';
import { lastRollout, resume as engineResume, type EngineResult, type Rollout } from '@belay/engine';
import { labelRevision } from '@belay/helm';
import { digestOf, rollbackRequestOf } from '@belay/releases';
import { engineOptions, type OperationResult } from '@belay/runtime';
import type { Locked } from '../context';
import type { Resume } from '../decide';
import { concludeRollout, failIfUndecodable } from './outcome';
import { concludeRollback } from './roll-back';

/** Carries on a revision that was interrupted, or tries a failed one again. It needs neither the chart nor helm. */
export async function resume(locked: Locked, action: Resume): Promise<OperationResult> {
  const { deployer, facts, cluster, held, engine, log } = locked;
  const { operation, revision } = action;
  const reason = operation === 'install' ? 'InstallFailed' : 'UpgradeFailed';
  // The plunger reads a pending revision in any case.
  const damaged = revision.status === 'failed' && (await failIfUndecodable(locked, revision, reason));
  if (damaged) return damaged;
  log.info({ revision: revision.number }, `resuming the ${operation}`);
  // A hand-over waits for the owner label, and a lost record is rebuilt with the lock of the replica in the other.
  const labels = { [STORAGE_LABEL.owner]: facts.claim.ownerHash, [STORAGE_LABEL.replica]: deployer.app.replicas.self };
  held.assertHeld();
  await labelRevision(cluster.client, revision, labels, { signal: held.signal });
  return conclude(
    locked,
    action,
    await engineResume(engine, engineOptions(facts.release, revision.number - 1, operation)),
  );
}

export async function recordOutcome(locked: Locked, action: Omit<Resume, 'type'>): Promise<OperationResult> {
  const result = lastRollout(locked.facts.history, locked.engine.state);
  return result ? conclude(locked, action, result) : {};
}

function conclude(
  locked: Locked,
  { operation, revision }: Omit<Resume, 'type'>,
  result: EngineResult<Rollout>,
): Promise<OperationResult> {
  return operation === 'rollback'
    ? concludeRollback(locked, revision.number, result, rollbackRequestOf(revision))
    : concludeRollout(locked, { operation, digest: digestOf(revision) ?? '' }, result);
}
