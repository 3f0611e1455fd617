import { Ownerships } from '@belay/api';
import { isVacant, survey, takeInventory, toRef, withSpec } from '@belay/releases';
import type { Context } from '../context';
import { isLeft, orphaned, outlasting } from '../endings';
import type { Observation } from '../observe';

/**
 * Records what stays, and touches none of it. It takes no lock: Helm's storage is not changed, and when
 * Belay's namespace is going there is no Lease to hold one with. Returns whether the record says so now.
 */
export async function orphan(
  { app, log }: Context,
  { facts, cluster }: Observation,
  because: string,
): Promise<boolean> {
  const { departure, record, storage, now } = facts;
  let inventory = record?.spec.inventory;
  let objects = inventory?.objects.map(toRef) ?? [];
  if (cluster && storage.ok) {
    const taken = await takeInventory(cluster, storage.history, inventory);
    const findings = await survey(cluster, departure.place.storage, taken.objects);
    objects = findings.filter(isLeft).map(({ ref }) => ref);
    inventory = isVacant(storage.history) ? undefined : taken;
  }
  const ending = orphaned(departure, { objects: await outlasting(app, departure, objects), inventory }, because, now);

  if (record) {
    // Any change to the record, a hand-over for one, may have overtaken the decision.
    const { outcome } = await app.client.patch(Ownerships, record, (live) =>
      live.metadata.resourceVersion === record.metadata.resourceVersion
        ? withSpec(live, ending.record(live.spec))
        : undefined,
    );
    if (outcome !== 'written') return false;
  }
  log.warn({ reason: because }, 'orphaned the release');
  for (const event of ending.events) app.events.publish(event);
  return true;
}
