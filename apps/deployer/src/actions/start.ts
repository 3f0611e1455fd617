import { isDeepStrictEqual } from 'node:util';
import { formatKey, isTerminating, type Log } from '@belay/k8s';
import { isRollout, withSpec, type Claim } from '@belay/releases';
import { clusterProbe, type HeldLock, type Operation, type OperationResult } from '@belay/runtime';
import type { Deployer } from '../context';
import { decide, lockFor, type Action } from '../decide';
import type { Observed } from '../facts';
import { observe } from '../observe';
import { copyFluxHistory } from './copy-history';
import { correctDrift } from './correct-drift';
import { beforeDeploy, deploy, intentFor } from './deploy';
import { recordRollback, rollBack } from './roll-back';
import { runTests } from './run-tests';
import { syncRecord } from './sync-record';

/** Runs the action in the background, under the lock. One that runs helm waits for a slot first. */
export async function startAction(deployer: Deployer, facts: Observed, action: Action, log: Log): Promise<void> {
  const { operations, helm, queue } = deployer;
  const { claim, record, permissionGranted, hasOperation } = facts;
  // The end of an operation that was under way when the facts were read enqueues the Release again.
  if (!record || hasOperation) return;
  const lock = lockFor(action);
  const isDeploy = action.type === 'install' || action.type === 'upgrade';
  const intent = isDeploy ? await intentFor(deployer, facts, record) : undefined;
  // Thousands of operations may wait for a slot, so one keeps only what is not read again under the lock.
  const planned = { claim, lock, permissionGranted };
  operations.start({
    record,
    lock,
    log,
    onLock: isDeploy ? beforeDeploy(action.revision, intent) : undefined,
    ...(isRollout(lock) && {
      gate: (signal, work) => helm.slot(signal, work),
      stopReason: stopReasonFor(deployer, claim),
    }),
    work: (held) => runLocked(deployer, planned, held, log),
    onEnd: () => queue.addLive(formatKey(claim.owner)),
  });
}

interface Planned extends Pick<Observed, 'claim' | 'permissionGranted'> {
  lock: Operation['lock'];
}

/** Observes and decides again, and acts only if the decision is still the one that the lock was taken for. */
async function runLocked(
  deployer: Deployer,
  planned: Planned,
  held: HeldLock,
  log: Log,
): Promise<OperationResult | undefined> {
  const { facts: seen, cluster } = (await observe(deployer, 'live', formatKey(planned.claim.owner), log)) ?? {};
  if (!seen?.record || seen.accessError || !cluster) return undefined;
  // The Release may have been replaced, or the lock lost, since the lock was taken.
  if (seen.claim.owner.uid !== planned.claim.owner.uid || seen.lock?.replica !== deployer.app.replicas.self)
    return undefined;

  // The lock is our own, so the decision must not wait for it.
  const record = withSpec(seen.record, { lock: undefined });
  const facts = { ...seen, record, lock: undefined, permissionGranted: planned.permissionGranted };
  const { action } = decide(facts);
  if (!action || !isDeepStrictEqual(lockFor(action), planned.lock)) return undefined;

  const locked = { deployer, facts, record, cluster, held, log };
  switch (action.type) {
    case 'install':
    case 'upgrade':
      return deploy(locked, action);
    case 'roll back':
      return rollBack(locked, action);
    case 'test':
      return runTests(locked, action);
    case 'correct drift':
      return correctDrift(locked);
    case 'copy history':
      return copyFluxHistory(locked, action.from);
    case 'record rollback':
      return recordRollback(locked, action.revision);
    case 'sync record':
      return syncRecord(locked, action.reason);
  }
}

/** Helm is stopped when its Release is deleted, or its cluster no longer answers. */
function stopReasonFor({ caches }: Deployer, claim: Claim): Operation['stopReason'] {
  const probe = clusterProbe(caches, claim);
  return async () => {
    const live = await caches.release('live', claim.owner);
    const isDeleted = live?.metadata.uid !== claim.owner.uid || isTerminating(live);
    return isDeleted ? 'its Release is being deleted' : probe();
  };
}
