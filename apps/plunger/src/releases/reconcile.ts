import { done, requeueAfter, type ReconcileContext, type Result } from '@belay/controller';
import { fenced } from '@belay/runtime';
import { repairStorage } from './actions/repair';
import { decide, isSuspect } from './decide';
import { observe, observeOwner, type ReleaseRepairContext } from './observe';

/** Ends the reconcile unless the caches show a sign of trouble, so a healthy release costs no request. */
export async function checkCache(context: ReleaseRepairContext, key: string): Promise<Result | undefined> {
  const found = await observeOwner(context, 'cached', key);
  if (!found) return done;
  const { release, owner } = found;
  const { claim, record } = owner;
  if (claim.access.kubeConfig) {
    // A remote cluster's storage is not watched, so what the other apps report of it stands in for its labels.
    const cause = release.status.cause?.type;
    if (cause === 'RepairPending' || cause === 'HookRunning' || record.spec.attempts || record.spec.lock)
      return undefined;
  } else {
    const storage = await context.caches.history('cached', claim);
    if (storage.ok && isSuspect(owner, storage.history)) return undefined;
  }
  context.suspects.delete(key);
  return done;
}

export async function reconcile(
  context: ReleaseRepairContext,
  key: string,
  { log, signal }: ReconcileContext,
): Promise<Result> {
  const { app, operations, queue } = context;
  const { recheck } = app.settings;
  const observed = await observe(context, key, signal);
  if (observed.state === 'not suspect') return done;
  if (observed.state === 'unreadable') return requeueAfter(recheck);

  const decision = decide(observed.facts);
  if (decision.action !== 'repair') {
    log.debug({ reason: decision.reason }, 'not repairing');
    return decision.action === 'wait' ? requeueAfter(Math.min(decision.for, recheck)) : done;
  }
  const { record } = observed.facts;
  operations.start({
    record,
    lock: { operation: 'repair' },
    log,
    // Storage may have changed while we waited for the lock, so the repair rests on a new observation.
    work: async (held) => {
      const locked = await observe(context, key, held.signal, { holdingLock: true });
      if (locked.state !== 'examined') return undefined;
      const plan = decide(locked.facts);
      if (plan.action !== 'repair') return undefined;
      return repairStorage({ ...context, ...locked, cluster: fenced(locked.cluster, held), held, log }, plan);
    },
    onEnd: () => queue.addLive(key),
  });
  // A previous owner's repair may still be running, and its end enqueues only that owner.
  return operations.isRunningFor(record.metadata.name, record.spec.owner.uid) ? done : requeueAfter(recheck);
}
