import type { Inventory } from '@belay/api';
import { deleteRevision, labelRevision, objectId, readHistory, type History } from '@belay/helm';
import { isForbidden } from '@belay/k8s';
import { hasNoRelease, isMadeByBelay, ownsStorage, reachedDeployed, type SpecChange } from '@belay/releases';
import { chartOf, labelOwner, type OperationResult } from '@belay/runtime';
import type { Locked } from '../context';
import { outdatedLabels, pinFor, syncOf } from '../rules/sync';
import { prune, type Pruned } from './prune';

export interface SyncedInventory extends Pruned {
  record: SpecChange;
}

export const NOT_SYNCED: SyncedInventory = { record: () => ({}), kept: [], gone: [] };

/** Brings the owner label, the inventory and the revision's other labels up to date, with no helm run. */
export async function syncRecord(locked: Locked, reason: string): Promise<OperationResult> {
  const { facts, record, cluster, log } = locked;
  const { claim } = facts;
  log.debug({ reason }, 'syncing the record');
  let { history } = facts;
  if (!ownsStorage(claim.ownerHash, history, record)) {
    await labelOwner(cluster, history, claim);
    history = await readHistory(cluster.storage, claim.storage);
  }
  const synced = await syncInventory(locked, history, record.spec.inventory);
  if (syncOf({ ...facts, history }) !== 'in sync') return { record: synced.record };
  const [newest, labels] = [history.at(-1), outdatedLabels(facts)];
  if (newest && labels) await labelRevision(cluster.client, newest, labels);
  return withSynced({ record: () => ({ attempts: undefined }) }, synced);
}

export function withSynced(result: OperationResult, synced: SyncedInventory): OperationResult {
  return { ...result, record: (spec) => ({ ...synced.record(spec), ...result.record?.(spec) }) };
}

/**
 * Follows any change to Helm's storage, ours or not: prunes what Helm did not, and says how the record must change.
 * It derives everything from `history`, so it can be repeated after a crash.
 */
export async function syncInventory(
  locked: Locked,
  history: History,
  before: Inventory | undefined,
  crds: readonly string[] = [],
): Promise<SyncedInventory> {
  const { facts, record, cluster, held } = locked;
  if (hasNoRelease(history)) return { ...NOT_SYNCED, record: () => ({ intent: undefined }) };
  if (!ownsStorage(facts.claim.ownerHash, history, record)) return NOT_SYNCED;

  const { inventory: left, ...pruned } = await prune(locked, history, before);
  if (!held.signal.aborted) await pruneFailedInstalls(locked, history);
  const pin = pinFor(history, facts.desired.inputs);
  const inventory = {
    ...left,
    // Today's inputs may not have made the revision, as after a rollback.
    chartVersion: (pin ?? (await chartOf(cluster, history.findLast(isMadeByBelay))))?.version,
    ...(crds.length > 0 && { crds: [...new Set([...(left.crds ?? []), ...crds])] }),
  };
  const listed = new Set(inventory.objects.map(objectId));
  const change: SpecChange = (spec) => {
    // The removal of Belay orphans a release without waiting for its lock. Its list of leftovers must then stay whole.
    if (spec.phase === 'Orphaned') return { inventory };
    const leftovers = spec.leftovers?.filter((ref) => !listed.has(objectId(ref))) ?? [];
    return {
      inventory,
      chart: pin ?? spec.chart,
      ...(leftovers.length > 0 ? { leftovers } : { leftovers: undefined, orphaned: undefined }),
    };
  };
  return { ...pruned, record: change };
}

/** Only `helm upgrade` prunes history, so an install that keeps failing would fill the namespace. */
async function pruneFailedInstalls({ facts, cluster }: Locked, history: History): Promise<void> {
  const { maxHistory } = facts.release.spec;
  if (maxHistory === 0 || reachedDeployed(history)) return;
  try {
    for (const revision of history.slice(0, -maxHistory)) {
      if (revision.status === 'failed' && isMadeByBelay(revision)) await deleteRevision(cluster.client, revision);
    }
  } catch (error) {
    // A long history does less harm than an inventory that stays pending, which would block every further attempt.
    if (!isForbidden(error)) throw error;
  }
}
