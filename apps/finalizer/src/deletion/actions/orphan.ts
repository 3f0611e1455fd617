import { Ownerships } from '@belay/api';
import type { App } from '@belay/controller';
import { takeInventory } from '@belay/engine';
import { ApiError, unlessChanged } from '@belay/k8s';
import { hasNoRelease, toRef, withSpec } from '@belay/releases';
import type { FinalizerContext } from '../../context';
import { findLeftovers, findObjects, outsideDeletedNamespaces } from '../../objects';
import type { ObservedDeletion } from '../observe';
import { orphaned, type LeftBehind } from './outcome';

/**
 * Records what stays, and touches none of it. It takes no lock: Helm's storage is not changed, and when
 * Belay's namespace is going there is no Lease to hold one with. Returns false if the record changed meanwhile.
 */
export async function orphan(
  { app, log }: FinalizerContext,
  observed: ObservedDeletion,
  because: string,
): Promise<boolean> {
  const { deletion, record, now } = observed.facts;
  const orphaning = orphaned(deletion, await whatStays(app, observed), because, now);

  if (record) {
    // Any change to the record, such as a hand-over, may have made the decision wrong.
    const change = unlessChanged(withSpec(record, orphaning.record(record.spec)));
    const { outcome } = await app.client.patch(Ownerships, record, change);
    if (outcome !== 'written') return false;
  }
  log.warn({ reason: because }, 'orphaned the release');
  for (const event of orphaning.events) app.events.publish(event, log);
  return true;
}

/** If the cluster cannot be asked, every object that the record lists is taken to stay. */
async function whatStays(
  app: App,
  { facts: { deletion, record, storage }, cluster }: ObservedDeletion,
): Promise<LeftBehind> {
  const { location } = deletion;
  const known = record?.spec.inventory;
  const inventory = cluster && storage.ok && (await takeInventory(cluster, storage.history, known).catch(ifRefused));
  if (!inventory) {
    return {
      objects: await outsideDeletedNamespaces(app, location, known?.objects.map(toRef) ?? []),
      inventory: known,
    };
  }
  const objects = await findLeftovers(app, location, await findObjects(cluster, location.storage, inventory.objects));
  return { objects, inventory: hasNoRelease(storage.history) ? undefined : inventory };
}

/** Orphaning is the way out of every other failure, so no error from the API server may stop it. */
function ifRefused(error: unknown): undefined {
  if (!(error instanceof ApiError)) throw error;
  return undefined;
}
