import { Ownerships, type Ownership } from '@belay/api';
import { takeInventory } from '@belay/engine';
import { distinctObjects, type History } from '@belay/helm';
import { isForbidden, unlessChanged } from '@belay/k8s';
import {
  hasMovedTo,
  hasNoRelease,
  isMadeByBelay,
  isOfFlux,
  labelledOwner,
  locationOfRecord,
  notIn,
  ownerHashOf,
  ownsStorage,
  recordName,
  targetOf,
  withSpec,
} from '@belay/releases';
import { liveLock, markOutdated, type Caches, type Cluster } from '@belay/runtime';
import type { FinalizerContext } from '../../context';
import { findLeftovers, findObjects } from '../../objects';

/** Updates an orphan's list of leftovers, or deletes its record if nothing is left. Returns whether it deleted it. */
export async function updateOrphan({ app, caches, log }: FinalizerContext, record: Ownership): Promise<boolean> {
  if (await liveLock(app, record)) return false;
  const location = locationOfRecord(record);
  const read = await caches.history('live', location);
  if (!read.ok) return false;

  // A helm that was still running when the release was orphaned may have made more since.
  const isStored = isOfFlux(record) ? !hasNoRelease(read.history) : labelledOwner(read.history) !== undefined;
  const target = targetOf(record);
  const stored = isStored
    ? (await takeInventory(read.cluster, read.history, record.spec.inventory, target.namespace)).objects
    : [];
  const items = distinctObjects([...(record.spec.leftovers ?? []), ...stored]);
  const states = await findObjects(read.cluster, target, items);
  const successor = await findSuccessor(caches, record);
  const leftovers = notIn(successor?.spec.inventory?.objects ?? [], await findLeftovers(app, location, states));
  if (successor) await markHistoryOutdated(read.cluster, read.history);
  if (leftovers.length === 0 && (!isStored || successor)) {
    log.info({}, 'nothing is left of the orphan');
    return (await app.client.delete(Ownerships, record.metadata, record.metadata)) !== 'changed';
  }
  // Only Helm's storage can name the leftovers that did not fit the record, so without it their count stays.
  const change = { leftovers, ...(isStored && { unlistedLeftovers: undefined }) };
  await app.client.patch(Ownerships, record, unlessChanged(withSpec(record, change)));
  return false;
}

/** Finds the record of whoever deploys the orphan's objects now, from a history in another namespace. */
async function findSuccessor(caches: Caches, record: Ownership): Promise<Ownership | undefined> {
  const { release, scope } = record.spec;
  const target = targetOf(record);
  const atTarget = await caches.record('cached', recordName({ release: { ...release, ...target }, scope }));
  for (const cached of [...caches.cachedFluxRecordsOn(target), ...(atTarget ? [atTarget] : [])]) {
    const other = hasMovedTo(record, cached) && (await caches.record('live', cached.metadata.name));
    if (!other || !hasMovedTo(record, other)) continue;
    if (isOfFlux(other)) return other;
    // A Release that is still adopting the orphan needs this record, to copy the history.
    const read = await caches.history('live', locationOfRecord(other));
    if (read.ok && ownsStorage(ownerHashOf(other.spec.owner), read.history)) return other;
  }
  return undefined;
}

/** Flux changes the objects without a revision in this history, so a Release that comes back to it must upgrade. */
async function markHistoryOutdated({ client }: Cluster, history: History): Promise<void> {
  const newest = history.at(-1);
  if (!newest || !isMadeByBelay(newest)) return;
  await markOutdated(client, newest).catch((error: unknown) => {
    // The permissions of a Release's identity often go with the Release.
    if (!isForbidden(error)) throw error;
  });
}
