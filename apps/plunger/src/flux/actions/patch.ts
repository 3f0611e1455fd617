import { isDeepStrictEqual } from 'node:util';
import {
  HelmReleases,
  liftSuspension,
  objectsToPruneOf,
  REPAIR_FINALIZER,
  withRepairProgress,
  type HelmRelease,
  type RepairProgress,
} from '@belay/flux';
import type { Revision } from '@belay/helm';
import { isTerminating, removeFinalizer, type Edit } from '@belay/k8s';
import type { FluxContext, StorageContext } from '../context';

/**
 * Edits the HelmRelease unless its generation (its spec or its deletion) or its annotations have changed since the
 * decision, so a replica that fell behind writes nothing. Returns whether it wrote.
 */
export async function patchIfUnchanged({ app, release }: FluxContext, edit: Edit<HelmRelease>): Promise<boolean> {
  const basis = ({ metadata }: HelmRelease): unknown[] => [metadata.generation, metadata.annotations];
  const { outcome } = await app.client.patch(HelmReleases, release, (live) =>
    isDeepStrictEqual(basis(live), basis(release)) ? edit(live) : undefined,
  );
  return outcome === 'written';
}

/** Lifts the suspension if it is still ours on the live object, whatever else has changed. */
export async function resume({ app, release }: FluxContext): Promise<void> {
  await app.client.patch(HelmReleases, release, (live) =>
    // A deletion that came since may be that of Flux's CRD, which must uninstall nothing.
    isTerminating(live) === isTerminating(release) ? liftSuspension(live, app.clock.now()) : undefined,
  );
}

/** The progress annotation stays while there are objects to prune, because they are pruned only if it is there. */
export function removeRepairFinalizer(context: FluxContext): Promise<boolean> {
  return patchIfUnchanged(context, (live) =>
    removeFinalizer(objectsToPruneOf(live).length > 0 ? live : withRepairProgress(live, undefined), REPAIR_FINALIZER),
  );
}

export function progressAt({ id }: StorageContext, step: RepairProgress['step'], revision: Revision): RepairProgress {
  return { step, revision: revision.number, version: revision.resourceVersion, cluster: id.cluster };
}
