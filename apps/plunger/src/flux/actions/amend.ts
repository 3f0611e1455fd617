import { requestReconcile, withRepairProgress } from '@belay/flux';
import { repair, type Problem } from '@belay/helm';
import { ApiError, isTerminating, messageOf, type Key } from '@belay/k8s';
import type { StorageContext } from '../context';
import { patchIfUnchanged, progressAt } from './patch';

/** The API server answers with one of these if a write can never succeed, as to an immutable Secret. */
const REFUSALS = [400, 413, 422];

export async function amend(context: StorageContext, problems: readonly Problem[]): Promise<void> {
  const { app, repairs, memory, log, facts, claim, cluster, id } = context;
  const backups: Key[] = [];
  try {
    await repair(cluster.client, problems, {
      backups: context.backupStore,
      onRepaired: (repaired) => {
        const event = repairs.countAndDescribe(claim.owner, id, repaired);
        const wasDeployedTwice = repaired.problems.some(({ type }) => type === 'deployed twice');
        const { name, namespace } = claim.owner;
        const advice = ` To apply the newer one again, run: flux reconcile helmrelease ${name} -n ${namespace} --force`;
        app.events.publish({ ...event, message: event.message + (wasDeployedTwice ? advice : '') }, log);
        backups.push(repaired.backup);
      },
    });
    memory.repairSucceeded();
    // The request only cuts Flux's back-off short: Flux retries the uninstall of a terminating HelmRelease by itself.
    if (isTerminating(facts.release))
      await patchIfUnchanged(context, (live) => requestReconcile(live, app.clock.now()));
  } catch (error) {
    const unfinished = problems.find(({ type }) => type === 'unfinished');
    // The unfinished revision is amended last, and a refusal for an earlier one says nothing about it.
    const isLast = new Set(problems.map(({ revision }) => revision.uid)).size === backups.length + 1;
    if (!unfinished || !isLast || !(error instanceof ApiError && REFUSALS.includes(error.status))) throw error;
    log.warn({ error: messageOf(error) }, 'the revision cannot be amended');
    await patchIfUnchanged(context, (live) =>
      withRepairProgress(live, progressAt(context, 'refused', unfinished.revision)),
    );
  }
  await repairs.pruneBackups(backups);
}
