import type { Inventory } from '@belay/api';
import { deleteRevision, objectId, readPayload, type History } from '@belay/helm';
import { isForbidden } from '@belay/k8s';
import { holdsStorage, isMadeByBelay, hasNoRelease, reachedDeployed, type SpecChange } from '@belay/releases';
import { pinFor } from '../decide';
import type { Locked } from './job';
import { prune, type Pruned } from './prune';

export interface Synced extends Pruned {
  record: SpecChange;
}

export const NOT_SYNCED: Synced = { record: () => ({}), kept: [], gone: [] };

/**
 * What follows any change to Helm's storage, ours or not: removes what Helm forgot, and says how the record
 * must change. It derives everything from `history`, so it can be repeated after a crash.
 */
export async function keepBooks(
  locked: Locked,
  history: History,
  before: Inventory | undefined,
  signal: AbortSignal,
  crds: readonly string[] = [],
): Promise<Synced> {
  const { facts, record } = locked;
  if (hasNoRelease(history)) return { ...NOT_SYNCED, record: () => ({ intent: undefined }) };
  if (!holdsStorage(facts.claim.ownerHash, history, record)) return NOT_SYNCED;

  const { inventory: left, ...pruned } = await prune(locked, history, before, signal);
  if (!signal.aborted) await pruneFailedInstalls(locked, history);
  const pin = pinFor(history, facts.wanted.inputs);
  const inventory = {
    ...left,
    chartVersion: pin?.version ?? (await storedVersion(locked, history)),
    ...(crds.length > 0 && { crds: [...new Set([...(left.crds ?? []), ...crds])] }),
  };
  const listed = new Set(inventory.objects.map(objectId));
  const change: SpecChange = (spec) => {
    // Removing Belay orphans a release without waiting for its lock, and that list is not ours to shorten.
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

/** For a revision that today's inputs did not make: a rollback, or an upgrade that they have overtaken. */
async function storedVersion({ cluster }: Locked, history: History): Promise<string | undefined> {
  const newest = history.findLast(isMadeByBelay);
  const read = newest && (await readPayload(cluster.storage, newest));
  return read?.state === 'read' ? read.payload.chart.version : undefined;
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
    // A long history does less harm than books that never close, and so allow no further attempt.
    if (!isForbidden(error)) throw error;
  }
}
