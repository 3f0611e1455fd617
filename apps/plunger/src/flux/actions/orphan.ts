import { inventoryOf, objectsToPruneOf, ownerRefOf, repairProgressOf } from '@belay/flux';
import { ApiError, Unreachable } from '@belay/k8s';
import { sentence } from '@belay/releases';
import { recordOrphan } from '@belay/runtime';
import type { FluxContext } from '../context';
import type { StorageObservation } from '../observe';
import { removeRepairFinalizer } from './patch';

/** The orphan is recorded before the finalizer is removed, so that a crash between the two loses nothing. */
export async function orphan(
  context: FluxContext,
  { facts, claim, cluster }: StorageObservation,
  because: string,
): Promise<void> {
  const { app, log } = context;
  const { release, storage } = facts;
  if (claim) {
    const known = [...inventoryOf(release), ...objectsToPruneOf(release)];
    const clusterId = claim.cluster ?? repairProgressOf(release)?.cluster;
    const withoutStorage = { claim: { ...claim, cluster: clusterId }, known, because };
    const stored = cluster && storage.ok ? { cluster, history: storage.history } : undefined;
    await recordOrphan(app, { ...withoutStorage, stored }, log).catch((error: unknown) => {
      // An object that cannot be read must not keep the deletion from ending.
      if (stored && (error instanceof ApiError || error instanceof Unreachable))
        return recordOrphan(app, withoutStorage, log);
      throw error;
    });
  } else {
    // A HelmRelease that may not have this storage must not be named on its record, so it gets only an event.
    const message = `Its Helm release may be orphaned: ${sentence(because)} ${storage.ok ? '' : storage.message}`;
    app.events.publish({ type: 'release.orphaned', object: ownerRefOf(release), reason: 'Orphaned', message }, log);
  }
  await removeRepairFinalizer(context);
}
