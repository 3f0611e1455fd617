import { Ownerships } from '@belay/api';
import type { App } from '@belay/controller';
import { ApiError, unlessChanged } from '@belay/k8s';
import { hasNoRelease, toRef, withSpec } from '@belay/releases';
import { takeInventory } from '@belay/runtime';
import type { Context } from '../context';
import { orphaned, type Left } from '../endings';
import { findLeftovers, findObjects, outlasting } from '../leftovers';
import type { Observation } from '../observe';

/**
 * Records what stays, and touches none of it. It takes no lock: Helm's storage is not changed, and when
 * Belay's namespace is going there is no Lease to hold one with. Returns whether the record says so now.
 */
export async function orphan({ app, log }: Context, observation: Observation, because: string): Promise<boolean> {
  const { departure, record, now } = observation.facts;
  const ending = orphaned(departure, await whatStays(app, observation), because, now);

  if (record) {
    // Any change to the record, a hand-over for one, may have overtaken the decision.
    const change = unlessChanged(withSpec(record, ending.record(record.spec)));
    const { outcome } = await app.client.patch(Ownerships, record, change);
    if (outcome !== 'written') return false;
  }
  log.warn({ reason: because }, 'orphaned the release');
  for (const event of ending.events) app.events.publish(event, log);
  return true;
}

/** Of a cluster that cannot be asked, all that the record knows of. */
async function whatStays(app: App, { facts: { departure, record, storage }, cluster }: Observation): Promise<Left> {
  const { location } = departure;
  const known = record?.spec.inventory;
  const inventory = cluster && storage.ok && (await takeInventory(cluster, storage.history, known).catch(ifRefused));
  if (!inventory) {
    return { objects: await outlasting(app, location, known?.objects.map(toRef) ?? []), inventory: known };
  }
  const objects = await findLeftovers(app, location, await findObjects(cluster, location.storage, inventory.objects));
  return { objects, inventory: hasNoRelease(storage.history) ? undefined : inventory };
}

/** Orphaning is the way out of every other failure, so no answer of the cluster's may stop it. */
function ifRefused(error: unknown): undefined {
  if (!(error instanceof ApiError)) throw error;
  return undefined;
}
