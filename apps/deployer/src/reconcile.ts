import { done, requeueAfter, type Result } from '@belay/controller';
import { formatKey, type Log } from '@belay/k8s';
import { requestedRollback } from '@belay/releases';
import { startAction } from './actions/start';
import type { Deployer } from './context';
import { decide } from './decide';
import { isDriftCheckDue } from './drifts';
import type { Facts } from './facts';
import { observeCached, observeLive } from './observe';
import { isPermissionCheckDue } from './permissions';
import { untilStatusIsDue, updateStatus } from './status';

/** Ends the reconcile if the caches show no action to start and no status to write. */
export async function checkCache(deployer: Deployer, key: string, log: Log): Promise<Result | undefined> {
  const facts = await observeCached(deployer, key, log);
  if (!facts) return done;
  if (!facts.accessError && (isDriftCheckDue(facts) || isPermissionCheckDue(deployer, facts))) return undefined;
  reviewOperation(deployer, facts);
  const { action, status } = decide(facts);
  // An operation that waits for a helm slot reads everything again when it gets one.
  if (action && !facts.accessError && !facts.hasOperation) return undefined;
  const wait = untilStatusIsDue(deployer, facts, status);
  return wait === 0 ? undefined : noLaterThan(wait, status.result);
}

export async function reconcile(deployer: Deployer, key: string, log: Log): Promise<Result> {
  const facts = await observeLive(deployer, key, log);
  if (!facts) return done;
  reviewOperation(deployer, facts);
  const { action, status } = decide(facts);
  if (action && !facts.accessError) await startAction(deployer, facts, action, log);

  const wait = untilStatusIsDue(deployer, facts, status);
  if (wait > 0) return noLaterThan(wait, status.result);
  if (!(await updateStatus(deployer, facts, status, log))) return requeueAfter(100);
  // The owner may have left during this reconcile, and its event may be used up. A conflict must never be final.
  return status.cause?.type === 'OwnedByAnother' ? requeueAfter(0) : status.result;
}

/** A fix must not wait behind the rollout that it fixes, and a rollback needs no helm, so it waits for no render. */
function reviewOperation({ operations, renders }: Deployer, facts: Facts): void {
  if (facts.accessError) return;
  const { release, history, record, wait } = facts;
  const isRollingBack = requestedRollback(release, history) !== undefined;
  if (isRollingBack) operations.withdraw(record?.metadata.name);
  if (wait || (isRollingBack && renders.has(formatKey(release.metadata)))) operations.review(record?.metadata.name);
}

function noLaterThan(wait: number, result: Result): Result {
  return result.next === 'done' ? result : { ...result, after: Math.min(result.after, wait) };
}
