import { Ownerships, type Ownership } from '@belay/api';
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
import { liveLock, markOutdated, takeInventory, type Caches, type Cluster } from '@belay/runtime';
import type { Context } from '../context';
import { findLeftovers, findObjects } from '../leftovers';

/** Keeps an orphan's list true, and deletes its record once nothing is left. Returns whether it did that. */
export async function forgetWhatIsGone({ app, caches, log }: Context, record: Ownership): Promise<boolean> {
  if (await liveLock(app, record)) return false;
  const location = locationOfRecord(record);
  const visit = await caches.history('live', location);
  if (!visit.ok) return false;

  // A helm that was still running when the release was orphaned may have made more since.
  const isStored = isOfFlux(record) ? !hasNoRelease(visit.history) : labelledOwner(visit.history) !== undefined;
  const target = targetOf(record);
  const stored = isStored
    ? (await takeInventory(visit.cluster, visit.history, record.spec.inventory, target.namespace)).objects
    : [];
  const items = distinctObjects([...(record.spec.leftovers ?? []), ...stored]);
  const findings = await findObjects(visit.cluster, target, items);
  const successor = await findSuccessor(caches, record);
  const leftovers = notIn(successor?.spec.inventory?.objects ?? [], await findLeftovers(app, location, findings));
  if (successor) await markHistoryOutdated(visit.cluster, visit.history);
  if (leftovers.length === 0 && (!isStored || successor)) {
    log.info({}, 'nothing is left of the orphan');
    return (await app.client.delete(Ownerships, record.metadata, record.metadata)) !== 'changed';
  }
  await app.client.patch(Ownerships, record, unlessChanged(withSpec(record, { leftovers })));
  return false;
}

/** The record of whoever deploys the orphan's objects now, from a history in another namespace. */
async function findSuccessor(caches: Caches, record: Ownership): Promise<Ownership | undefined> {
  const { release, scope } = record.spec;
  const target = targetOf(record);
  const atTarget = await caches.record('cached', recordName({ release: { ...release, ...target }, scope }));
  for (const cached of [...caches.cachedFluxRecordsOn(target), ...(atTarget ? [atTarget] : [])]) {
    const other = hasMovedTo(record, cached) && (await caches.record('live', cached.metadata.name));
    if (!other || !hasMovedTo(record, other)) continue;
    if (isOfFlux(other)) return other;
    // A Release that is still adopting the orphan needs this record, to copy the history.
    const visit = await caches.history('live', locationOfRecord(other));
    if (visit.ok && ownsStorage(ownerHashOf(other.spec.owner), visit.history)) return other;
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
