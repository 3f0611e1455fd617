import type { Inventory } from '@belay/api';
import { finishPruning, inventoryAndNewest, takeInventory, withDroppedData } from '@belay/engine';
import { labelRevision, objectId, readHistory, type History } from '@belay/helm';
import { hasNoRelease, isInventoryCurrent, isMadeByBelay, notIn, ownsStorage, type SpecChange } from '@belay/releases';
import { chartOf, labelOwner, type OperationResult } from '@belay/runtime';
import type { Locked } from '../context';
import { withKept } from '../kept';
import { outdatedLabels, pinFor, syncOf } from '../rules/sync';

/** Brings the owner label, the inventory and the revision's other labels up to date, with no new revision. */
export async function syncRecord(locked: Locked, reason: string): Promise<OperationResult> {
  const { facts, record, cluster, log } = locked;
  const { claim } = facts;
  log.debug({ reason }, 'syncing the record');
  let { history } = facts;
  if (!ownsStorage(claim.ownerHash, history, record)) {
    await labelOwner(cluster, history, claim);
    history = await readHistory(cluster.storage, claim.storage);
  }
  const synced = await syncInventory(locked, history);
  if (syncOf({ ...facts, history }) !== 'in sync') return { record: synced };
  const [newest, labels] = [history.at(-1), outdatedLabels(facts)];
  if (newest && labels) await labelRevision(cluster.client, newest, labels);
  return { record: (spec) => ({ ...synced(spec), attempts: undefined, plan: undefined }) };
}

/** Says how the record must follow a change to Helm's storage, ours or not. It can be repeated after a crash. */
export async function syncInventory(locked: Locked, history: History): Promise<SpecChange> {
  const { facts, record, cluster } = locked;
  if (hasNoRelease(history)) return () => ({ intent: undefined });
  if (!ownsStorage(facts.claim.ownerHash, history, record)) return () => ({});

  const pin = pinFor(history, facts.desired.inputs);
  const inventory = {
    ...(await currentInventory(locked, history)),
    // Today's inputs may not have made the revision, as after a rollback.
    chartVersion: (pin ?? (await chartOf(cluster, history.findLast(isMadeByBelay))))?.version,
  };
  const whole =
    inventory.unlisted && record.spec.leftovers ? await takeInventory(cluster, history, inventory) : inventory;
  const listed = new Set(whole.objects.map(objectId));
  return (spec) => {
    // The removal of Belay orphans a release without waiting for its lock. Its list of leftovers must then stay whole.
    if (spec.phase === 'Orphaned') return { inventory };
    const leftovers = spec.leftovers?.filter((ref) => !listed.has(objectId(ref))) ?? [];
    return {
      inventory,
      chart: pin ?? spec.chart,
      ...(leftovers.length > 0
        ? { leftovers }
        : { leftovers: undefined, unlistedLeftovers: undefined, orphaned: undefined }),
    };
  };
}

/** What a failed revision or a person's no longer has stays listed, for the next deploy or the uninstall. */
async function currentInventory({ facts, cluster, engine }: Locked, history: History): Promise<Inventory> {
  const { inventory: known } = engine.state;
  if (known && isInventoryCurrent(known, history)) return known;
  const { inventory: taken, newest: current } = await inventoryAndNewest(cluster, history, known);
  const inventory = { ...taken, objects: withKept(facts.release, taken) };
  const newest = history.at(-1);
  // An unfinished revision has dropped nothing yet, and an unreadable one must not look as if it had dropped everything.
  if (!current || (newest?.status !== 'deployed' && newest?.status !== 'failed')) return inventory;
  const isUnpruned = notIn(current, inventory.objects).some(({ dropped }) => !dropped);
  // The first release of Belay pruned after helm had stored the revision as deployed, and may have been interrupted.
  if (newest.status === 'deployed' && isMadeByBelay(newest) && isUnpruned)
    return finishPruning(engine, newest, inventory);
  return withDroppedData(cluster, inventory, current);
}
