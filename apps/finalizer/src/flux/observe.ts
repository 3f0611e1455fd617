import type { App } from '@belay/controller';
import { FLUX_FINALIZER, hasLostFinalizer, hasRestoredFinalizer, type HelmRelease } from '@belay/flux';
import { hasFinalizer, isTerminating, parseKey, type ReadFrom } from '@belay/k8s';
import type { FluxCaches } from '@belay/runtime';
import type { Facts } from './decide';

export interface FluxFinalizers {
  app: App;
  flux: FluxCaches;
  /** The UID of each HelmRelease whose missing finalizer was reported, by key, until it has the finalizer again. */
  reported: Map<string, string>;
}

export async function observeHelmRelease(
  { flux, reported }: FluxFinalizers,
  from: ReadFrom,
  key: string,
): Promise<(Facts & { release: HelmRelease }) | undefined> {
  const release = await flux.get(from, parseKey(key));
  if (release && hasLostFinalizer(release)) {
    const mode = await flux.modeOf(from, release);
    return { release, finalizer: 'lost', mode, wasReported: reported.get(key) === release.metadata.uid };
  }
  reported.delete(key);
  const isHeld = release && isTerminating(release) && hasFinalizer(release, FLUX_FINALIZER);
  if (!isHeld || !hasRestoredFinalizer(release)) return undefined;
  return { release, finalizer: 'restored', isFluxBeingRemoved: from === 'live' && (await flux.isBeingRemoved()) };
}
