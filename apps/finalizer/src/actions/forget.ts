import { Ownerships, type Ownership } from '@belay/api';
import { placeOf, stampedOwner, survey, withSpec } from '@belay/releases';
import type { Context } from '../context';
import { isLeft, outlasting } from '../endings';

/** Keeps an orphan's list true, and deletes its record once nothing is left. Returns whether it did that. */
export async function forgetWhatIsGone({ app, fleet, log }: Context, record: Ownership): Promise<boolean> {
  const place = placeOf(record);
  const visit = await fleet.visit('live', place);
  if (!visit.ok) return false;

  const findings = await survey(visit.cluster, place.storage, record.spec.leftovers ?? []);
  const left = findings.filter(isLeft).map(({ ref }) => ref);
  const leftovers = await outlasting(app, { place }, left);
  if (leftovers.length === 0 && stampedOwner(visit.history) === undefined) {
    log.info({}, 'nothing is left of the orphan');
    return (await app.client.delete(Ownerships, record.metadata, record.metadata)) !== 'changed';
  }
  await app.client.patch(Ownerships, record, (live) =>
    live.metadata.resourceVersion === record.metadata.resourceVersion ? withSpec(live, { leftovers }) : undefined,
  );
  return false;
}
