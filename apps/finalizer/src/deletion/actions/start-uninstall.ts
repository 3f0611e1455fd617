import type { Ownership } from '@belay/api';
import { fenced } from '@belay/runtime';
import type { Finalizer, FinalizerContext } from '../../context';
import { deadlineOf, decideDeletion } from '../decide';
import { deletionOf, type Facts } from '../facts';
import { isLosingNamespace, readHeldRelease, type ObservedDeletion } from '../observe';
import { uninstall } from './uninstall';

/** Observes under the lock, given the locked record. It returns undefined if the deletion is over. */
export type ObserveAgain = (record: Ownership) => Promise<ObservedDeletion | undefined>;

/** Starts one attempt in the background. It takes the lock, and then observes and decides again. */
export function startUninstall(context: FinalizerContext, facts: Facts, observeAgain: ObserveAgain): void {
  const { operations, log, enqueue } = context;
  if (!facts.record) return;
  // The wait for its turn can be long, so later changes are compared with the facts on which the work really began.
  let startedOn = facts;

  operations.start({
    record: facts.record,
    lock: { operation: 'uninstall' },
    log,
    stopReason: () => stopReason(context, startedOn),
    work: async (held) => {
      const { facts: fresh, cluster } = (await observeAgain(held.record)) ?? {};
      if (!fresh || !cluster) return undefined;
      startedOn = fresh;
      const plan = decideDeletion(fresh);
      if (plan.action !== 'uninstall') return undefined;
      return uninstall({ context, facts: fresh, cluster: fenced(cluster, held), held, plan });
    },
    onEnd: enqueue,
  });
}

/** Says what has happened since `facts` that must stop the running attempt, if anything has. */
async function stopReason({ app, caches }: Finalizer, facts: Facts): Promise<string | undefined> {
  let { deletion } = facts;
  if (!deletion.hasVanished) {
    const live = await readHeldRelease(caches, deletion.owner);
    if (!live) return 'its finalizer was removed';
    deletion = deletionOf(live, caches.claimOf(live));
  }
  if (deletion.attemptKey !== facts.deletion.attemptKey) return 'its Release was edited';
  // An attempt that started after the deadline may finish, because it may be the first.
  const startedInTime = facts.now < deadlineOf(facts);
  if (startedInTime && app.clock.now() >= deadlineOf({ ...facts, deletion })) return 'its time was up';
  if (!facts.isNamespaceTerminating && (await isLosingNamespace(app, deletion)))
    return 'its namespace is being deleted';
  return undefined;
}
