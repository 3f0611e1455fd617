import { Ownerships, type Ownership } from '@belay/api';
import { distinctObjects } from '@belay/helm';
import { unlessChanged } from '@belay/k8s';
import {
  isOfFlux,
  isVacant,
  liveLock,
  placeOf,
  stampedOwner,
  takeInventory,
  targetOf,
  withSpec,
} from '@belay/releases';
import type { Context } from '../context';
import { findLeftovers, findObjects } from '../leftovers';

/** Keeps an orphan's list true, and deletes its record once nothing is left. Returns whether it did that. */
export async function forgetWhatIsGone({ app, fleet, log }: Context, record: Ownership): Promise<boolean> {
  if (await liveLock(app, record)) return false;
  const place = placeOf(record);
  const visit = await fleet.visit('live', place);
  if (!visit.ok) return false;

  // A helm that was still running when the release was orphaned may have made more since.
  const isStored = isOfFlux(record) ? !isVacant(visit.history) : stampedOwner(visit.history) !== undefined;
  const target = targetOf(record);
  const stored = isStored
    ? (await takeInventory(visit.cluster, visit.history, record.spec.inventory, target.namespace)).objects
    : [];
  const items = distinctObjects([...(record.spec.leftovers ?? []), ...stored]);
  const findings = await findObjects(visit.cluster, target, items);
  const leftovers = await findLeftovers(app, place, findings);
  if (leftovers.length === 0 && !isStored) {
    log.info({}, 'nothing is left of the orphan');
    return (await app.client.delete(Ownerships, record.metadata, record.metadata)) !== 'changed';
  }
  await app.client.patch(Ownerships, record, unlessChanged(withSpec(record, { leftovers })));
  return false;
}
