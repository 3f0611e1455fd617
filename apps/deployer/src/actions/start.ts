import { isDeepStrictEqual } from 'node:util';
import { offloadUnlessSmall, quotableValues } from '@belay/helm';
import { formatKey, type Log } from '@belay/k8s';
import { isRollout } from '@belay/releases';
import { fenced, lockedRelease, releaseContext, type HeldLock, type OperationResult } from '@belay/runtime';
import type { Deployer, Locked, Planned } from '../context';
import { decide, lockFor, underOwnLock, type Action } from '../decide';
import type { Observed } from '../facts';
import { observe } from '../observe';
import { copyFluxHistory } from './copy-history';
import { correctDrift } from './correct-drift';
import { beforeDeploy, deploy, intentFor } from './deploy';
import { moveHistory } from './move-history';
import { recordOutcome, resume } from './resume';
import { recordRollback, rollBack } from './roll-back';
import { runTests } from './run-tests';
import { abandonIfDeleted, stopReasonFor } from './stop';
import { syncRecord } from './sync-record';
import { updateCrds } from './update-crds';

/** Runs the action in the background, under the lock. One that may run helm waits for a helm slot first. */
export async function startAction(deployer: Deployer, facts: Observed, action: Action, log: Log): Promise<void> {
  const { operations, helmSlots, queue } = deployer;
  const { claim, record, permissionGranted, hasOperation } = facts;
  // The end of an operation that was under way when the facts were read enqueues the Release again.
  if (!record || hasOperation) return;
  if ('inputs' in action && !(await deployer.inputs.loadArchive(facts.release, log))) return;
  const lock = lockFor(action);
  const isDeploy = action.type === 'install' || action.type === 'upgrade';
  const intent = isDeploy ? await intentFor(deployer, facts, record) : undefined;
  // Thousands of operations may wait for a slot, so one keeps only what is not read again under the lock.
  const planned: Planned = { claim, lock, permissionGranted };
  operations.start({
    record,
    lock,
    log,
    onLock: isDeploy ? beforeDeploy(action.revision, intent) : undefined,
    slots: isDeploy || action.type === 'update CRDs' ? helmSlots : undefined,
    stopReason: isRollout(lock) || action.type === 'update CRDs' ? stopReasonFor(deployer, planned, log) : undefined,
    work: (held) => runLocked(deployer, planned, held, log),
    onEnd: () => queue.addLive(formatKey(claim.owner)),
  });
}

/** Observes and decides again, and acts only if the decision is still the one that the lock was taken for. */
async function runLocked(
  deployer: Deployer,
  planned: Planned,
  held: HeldLock,
  log: Log,
): Promise<OperationResult | undefined> {
  const { facts: seen, cluster: opened } = (await observe(deployer, 'live', formatKey(planned.claim.owner), log)) ?? {};
  if (!seen?.record || seen.accessError || !opened) return undefined;
  // The Release may have been replaced, or the lock lost, since the lock was taken.
  if (seen.claim.owner.uid !== planned.claim.owner.uid || seen.lock?.replica !== deployer.app.replicas.self)
    return undefined;

  const facts = { ...underOwnLock(seen), permissionGranted: planned.permissionGranted };
  const { action } = decide(facts);
  if (!facts.record || !action || !isDeepStrictEqual(lockFor(action), planned.lock)) return undefined;
  // The archive may have left the cache during the wait for a helm slot.
  if ('inputs' in action && !(await deployer.inputs.loadArchive(facts.release, log))) return undefined;
  planned.release = facts.release;
  const { record, claim } = facts;
  const cluster = fenced(opened, held);
  const key = formatKey(claim.owner);
  const clear = await quotable(deployer, facts, held.signal);
  const context = { ...releaseContext(deployer, cluster, claim.storage, held.signal), clear };
  const engine = lockedRelease(context, held, record, (wait) => {
    if (wait) deployer.waits.set(key, wait);
    else deployer.waits.delete(key);
    if (wait) deployer.queue.add(key);
  });
  const locked = { deployer, facts, record, cluster, held, engine, log };
  planned.restoreState = () => held.update(({ journal }) => (journal || !planned.restoreState ? {} : engine.state));
  try {
    return await act(locked, action);
  } catch (error) {
    if (held.signal.aborted) await abandonIfDeleted(locked);
    throw error;
  } finally {
    planned.restoreState = undefined;
  }
}

async function quotable(
  { workers }: Deployer,
  { desired, claim }: Observed,
  signal: AbortSignal,
): Promise<Set<string>> {
  const sources = (await desired.inputs?.values()) ?? [];
  const offload = offloadUnlessSmall(sources, workers.for(claim.owner.namespace, signal));
  return new Set(await offload(quotableValues, sources));
}

function act(locked: Locked, action: Action): Promise<OperationResult> {
  switch (action.type) {
    case 'install':
    case 'upgrade':
      return deploy(locked, action);
    case 'resume':
      return resume(locked, action);
    case 'roll back':
      return rollBack(locked, action);
    case 'test':
      return runTests(locked, action);
    case 'correct drift':
      return correctDrift(locked);
    case 'update CRDs':
      return updateCrds(locked, action.inputs);
    case 'copy history':
      return copyFluxHistory(locked, action.from);
    case 'move history':
      return moveHistory(locked, action.revisions);
    case 'record outcome':
      return recordOutcome(locked, action);
    case 'record rollback':
      return recordRollback(locked, action.revision);
    case 'sync record':
      return syncRecord(locked, action.reason);
  }
}
