import { STORAGE_LABEL, type Rollback } from '@belay/api';
import { rollBack as engineRollBack, type EngineResult, type Rollout } from '@belay/engine';
import { labelRevision, type Revision } from '@belay/helm';
import {
  asAccessDenied,
  describeRelease,
  digestOf,
  isMadeByBelay,
  requestedRollback,
  rollbackLabel,
  rollbackRequestOf,
  sentence,
  withSpec,
  type SpecChange,
} from '@belay/releases';
import { chartOf, engineOptions, type OperationResult } from '@belay/runtime';
import type { Locked } from '../context';
import type { RollBack } from '../decide';
import { eventSubject, failedAttempt, syncAfter, warnOfUndone, withChange, withPruned } from './outcome';

export async function rollBack(locked: Locked, { to, revision, request }: RollBack): Promise<OperationResult> {
  const { facts, record, held, engine, log } = locked;
  const begun = request ? () => ({}) : withRollback({ to, revision, phase: 'Running' });
  if (!request) await held.update(begun);
  log.info({ revision, to }, 'starting the rollback');
  const target = facts.history.find(({ number }) => number === to);
  const labels = {
    ...rollbackLabels(locked, revision, target !== undefined && digestOf(target) !== undefined),
    ...(request && rollbackLabel(request, revision)),
  };
  const result = await engineRollBack(engine, to, {
    ...engineOptions(facts.release, revision - 1, 'rollback'),
    labels,
  });
  return concludeRollback({ ...locked, record: withSpec(record, begun(record.spec)) }, revision, result, request);
}

/** `request` is the id of the `belay rollback` that asked for it, if one did. */
export async function concludeRollback(
  locked: Locked,
  revision: number,
  result: EngineResult<Rollout>,
  request: string | undefined,
): Promise<OperationResult> {
  const { history, record } = await syncAfter(locked, result);
  const made = history.find(({ number }) => number === revision);
  if (request) return withChange(await concludeRequested(locked, request, result), record);
  if (result.ok) return withChange(await succeeded(locked, made, result), record);
  const rollback = rollbackOf(locked, revision);
  const message = `The rollback${rollback ? ` to revision ${rollback.to}` : ''} failed: ${sentence(result.message)}`;
  const events = [{ type: 'release.failed', ...eventSubject(locked), reason: 'RollbackFailed', message } as const];
  return withChange(
    { record: rollback && withRollback({ ...rollback, phase: 'Failed', outcome: message }), events },
    record,
  );
}

async function concludeRequested(
  locked: Locked,
  request: string,
  result: EngineResult<Rollout>,
): Promise<OperationResult> {
  const { release, claim, history } = locked.facts;
  const asked = requestedRollback(release, history);
  const to = asked?.id === request ? ` to revision ${asked.to}` : '';
  const subject = describeRelease(claim.storage);
  if (!result.ok) {
    const { cause, revision } = result;
    const message = `The rollback of ${subject}${to} failed: ${sentence(result.message)}`;
    return failedAttempt(
      locked,
      request,
      asAccessDenied(cause, release) ?? { reason: 'RollbackFailed', cause, message },
      revision,
    );
  }
  const { revision } = result;
  const message = withPruned(locked, `Rolled ${subject} back${to} on request, as revision ${revision}.`, result);
  const isRepeated = history.some((each) => each.number < revision && rollbackRequestOf(each) === request);
  return {
    record: () => ({ attempts: undefined, plan: undefined }),
    events: [
      ...(isRepeated ? warnOfUndone(locked, revision) : []),
      { type: 'release.repaired', ...eventSubject(locked), revision, reason: 'RolledBack', message },
    ],
  };
}

/** For a finished rollback with no journal. The first release's has only the labels that Helm copied from its target. */
export async function recordRollback(locked: Locked, made: Revision): Promise<OperationResult> {
  const to = rollbackOf(locked, made.number)?.to ?? 0;
  const isDigestTrue = isMadeByBelay(made) || digestOf({ ...made, number: to }) !== undefined;
  await labelRevision(locked.cluster.client, made, rollbackLabels(locked, made.number, isDigestTrue));
  return succeeded(locked, made, { revision: made.number, deleted: [], kept: [] });
}

/** A rollback inherits its target's digest, which is untrue if the target was outdated, or was a person's upgrade. */
function rollbackLabels({ deployer, facts }: Locked, revision: number, isDigestTrue: boolean): Record<string, string> {
  return {
    ...(!isDigestTrue && { [STORAGE_LABEL.outdated]: String(revision) }),
    [STORAGE_LABEL.owner]: facts.claim.ownerHash,
    [STORAGE_LABEL.replica]: deployer.app.replicas.self,
    [STORAGE_LABEL.revision]: String(revision),
  };
}

async function succeeded(locked: Locked, made: Revision | undefined, rollout: Rollout): Promise<OperationResult> {
  const { revision } = rollout;
  const rollback = rollbackOf(locked, revision);
  const to = rollback ? ` to revision ${rollback.to}` : '';
  const chartVersion = (await chartOf(locked.cluster, made))?.version;
  const what = `Rolled ${describeRelease(locked.facts.claim.storage)} back${to}, as revision ${revision}.`;
  const message = withPruned(locked, what, rollout);
  return {
    record:
      rollback && withRollback({ ...rollback, phase: 'Succeeded', outcome: `It was rolled back${to}.`, chartVersion }),
    events: [{ type: 'release.repaired', ...eventSubject(locked), revision, reason: 'RolledBack', message }],
  };
}

/** The record no longer has it if other inputs have failed since the rollback began, or the owner has changed. */
function rollbackOf({ record }: Locked, revision: number): Rollback | undefined {
  const rollback = record.spec.attempts?.rollback;
  return rollback?.revision === revision ? rollback : undefined;
}

function withRollback(rollback: Rollback): SpecChange {
  return ({ attempts }) => ({ attempts: attempts && { ...attempts, rollback } });
}
