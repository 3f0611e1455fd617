import { inventoryOf, objectsToPruneOf } from '@belay/flux';
import { readHistory } from '@belay/helm';
import { hasNoRelease } from '@belay/releases';
import { recordOrphan } from '@belay/runtime';
import type { StorageContext } from '../context';
import { removeRepairFinalizer } from './patch';
import { deleteObjects } from './prune';

/** Ends a deletion once Helm's storage is gone: deletes the objects to prune, and records the rest as an orphan. */
export async function finish(context: StorageContext, mayPrune: boolean): Promise<void> {
  const { facts, claim, cluster } = context;
  const [toPrune, inventory] = [objectsToPruneOf(facts.release), inventoryOf(facts.release)];
  const known = await (mayPrune
    ? deleteObjects(context, toPrune, inventory)
    : deleteObjects(context, [], [...toPrune, ...inventory]));
  if (known.length > 0) {
    // Flux may have been installing when the deletion came, and then goes on to uninstall.
    const stored = { cluster, history: await readHistory(cluster.storage, claim.storage) };
    if (!hasNoRelease(stored.history)) return;
    const because = 'no stored revision listed these objects';
    await recordOrphan(context.app, { claim, stored, known, because }, context.log);
  }
  await removeRepairFinalizer(context);
}
