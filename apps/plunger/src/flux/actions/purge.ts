import { inventoryOf, objectsToPruneOf, requestReconcile } from '@belay/flux';
import { repair } from '@belay/helm';
import type { StorageContext } from '../context';
import { patchIfUnchanged } from './patch';
import { deleteObjects } from './prune';

/** Helm cannot uninstall a revision that it cannot decode, so this deletes the objects, and then the Secrets. */
export async function purge(context: StorageContext): Promise<void> {
  const { app, repairs, log, facts, claim, cluster, id } = context;
  // The objects go first: once the Secrets have, Flux removes its finalizer, and ours may not be there.
  await deleteObjects(context, [...objectsToPruneOf(facts.release), ...inventoryOf(facts.release)], []);
  const problems = facts.storage.problems.filter(({ type }) => type === 'undecodable');
  await repair(cluster.client, problems, {
    backups: context.backupStore,
    onRepaired: (repaired) => app.events.publish(repairs.countAndDescribe(claim.owner, id, repaired), log),
  });
  await patchIfUnchanged(context, (live) => requestReconcile(live, app.clock.now()));
}
