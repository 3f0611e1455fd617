import type { Inventory } from '@belay/api';
import { deleteRevision, objectId, readPayload, type History } from '@belay/helm';
import { isForbidden } from '@belay/k8s';
import {
  holdsStorage,
  isOurs,
  isOutstanding,
  isVacant,
  objectsOf,
  reachedDeployed,
  sweep,
  takeInventory,
  type SpecChange,
} from '@belay/releases';
import { pinFor } from '../decide';
import type { Locked } from './job';

/**
 * What follows any change to Helm's storage, ours or not: removes what Helm forgot, and says how the record
 * must change. It derives everything from `history`, so it can be repeated after a crash.
 */
export async function keepBooks(
  locked: Locked,
  history: History,
  before: Inventory | undefined,
  signal: AbortSignal,
): Promise<SpecChange> {
  const { facts, record, cluster } = locked;
  if (isVacant(history)) return () => ({ intent: undefined });
  if (!holdsStorage(facts.claim.stamp, history, record)) return () => ({});

  const books =
    (await removeStrays(locked, history, before, signal)) ?? (await takeInventory(cluster, history, before));
  if (!signal.aborted) await pruneFailedInstalls(locked, history);
  const pin = pinFor(history, facts.wanted.inputs);
  const inventory = { ...books, chartVersion: pin?.version ?? (await storedVersion(locked, history)) };
  const listed = new Set(inventory.objects.map(objectId));
  return (spec) => {
    // Removing Belay orphans a release without waiting for its lock, and that list is not ours to shorten.
    if (spec.phase === 'Orphaned') return { inventory };
    const leftovers = spec.leftovers?.filter((ref) => !listed.has(objectId(ref))) ?? [];
    return {
      inventory,
      chart: pin ?? spec.chart,
      ...(leftovers.length > 0 ? { leftovers } : { leftovers: undefined, orphaned: undefined }),
    };
  };
}

/** For a revision that today's inputs did not make: a rollback, or an upgrade that they have overtaken. */
async function storedVersion({ cluster }: Locked, history: History): Promise<string | undefined> {
  const newest = history.findLast(isOurs);
  const read = newest && (await readPayload(cluster.storage, newest));
  return read?.state === 'read' ? read.payload.chart.version : undefined;
}

/**
 * Once a revision of ours is deployed, whatever else the release ever made has no business being there.
 * Returns the inventory that is left, or undefined if there is no such revision to go by.
 */
async function removeStrays(
  { facts, cluster }: Locked,
  history: History,
  before: Inventory | undefined,
  signal: AbortSignal,
): Promise<Inventory | undefined> {
  const newest = history.at(-1);
  if (newest?.status !== 'deployed' || !isOurs(newest)) return undefined;
  const current = await objectsOf(cluster, newest);
  // An unreadable revision lists nothing, and that must not make strays of everything.
  if (!current) return undefined;
  const wanted = new Set(current.map(objectId));
  const strays = before?.objects.filter((item) => !wanted.has(objectId(item))) ?? [];
  if (signal.aborted && strays.length > 0) {
    // Under an older revision number the books stay open, so whoever comes next removes them.
    return { revision: newest.number - 1, everDeployed: true, objects: [...current, ...strays] };
  }
  const findings = await sweep(cluster, facts.claim.storage, strays);
  // What would not go stays listed, for the next upgrade or the uninstall.
  const staying = new Set(findings.filter(isOutstanding).map(({ ref }) => objectId(ref)));
  const objects = [...current, ...strays.filter((item) => staying.has(objectId(item)))];
  return { revision: newest.number, everDeployed: true, objects };
}

/** Only `helm upgrade` prunes history, so an install that keeps failing would fill the namespace. */
async function pruneFailedInstalls({ facts, cluster }: Locked, history: History): Promise<void> {
  const { maxHistory } = facts.release.spec;
  if (maxHistory === 0 || reachedDeployed(history)) return;
  try {
    for (const revision of history.slice(0, -maxHistory)) {
      if (revision.status === 'failed' && isOurs(revision)) await deleteRevision(cluster.client, revision);
    }
  } catch (error) {
    // A long history does less harm than books that never close, and so allow no further attempt.
    if (!isForbidden(error)) throw error;
  }
}
