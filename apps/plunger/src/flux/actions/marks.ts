import {
  HelmReleases,
  withRepairProgress,
  REPAIR_FINALIZER,
  liftSuspension,
  objectsToPruneOf,
  type HelmRelease,
} from '@belay/flux';
import { isTerminating, removeFinalizer, type Edit } from '@belay/k8s';
import { isDeepStrictEqual } from 'node:util';
import type { Context } from '../context';

/**
 * Edits the HelmRelease unless something that the decision rested on has changed: its spec or its deletion, which
 * the generation shows, or its marks. So a replica that fell behind writes nothing. Returns whether it wrote.
 */
export async function mark({ app }: Context, seen: HelmRelease, edit: Edit<HelmRelease>): Promise<boolean> {
  const basis = ({ metadata }: HelmRelease): unknown[] => [metadata.generation, metadata.annotations];
  const { outcome } = await app.client.patch(HelmReleases, seen, (live) =>
    isDeepStrictEqual(basis(live), basis(seen)) ? edit(live) : undefined,
  );
  return outcome === 'written';
}

/** Whatever else has changed, but only if the suspension on the live object is still ours to lift. */
export async function resume({ app }: Context, seen: HelmRelease): Promise<void> {
  await app.client.patch(HelmReleases, seen, (live) =>
    // A deletion that came since may be that of Flux's CRD, which must uninstall nothing.
    isTerminating(live) === isTerminating(seen) ? liftSuspension(live, app.clock.now()) : undefined,
  );
}

/** The note stays while objects are unlisted: it is what calls for their sweep. */
export function letGo(context: Context, seen: HelmRelease): Promise<boolean> {
  return mark(context, seen, (live) =>
    removeFinalizer(objectsToPruneOf(live).length > 0 ? live : withRepairProgress(live, undefined), REPAIR_FINALIZER),
  );
}
