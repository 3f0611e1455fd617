import { isTerminating, parseKey } from '@belay/k8s';
import type { FluxCaches } from '@belay/runtime';
import type { Facts } from './decide';

/** Returns undefined if the HelmRelease is gone, terminating, in the mode `off`, or in a cluster out of reach. */
export async function observe(flux: FluxCaches, key: string): Promise<Facts | undefined> {
  const release = await flux.get('cached', parseKey(key));
  if (!release || isTerminating(release) || (await flux.modeOf('cached', release)) === 'off') return undefined;
  const claim = flux.claimOf(release);
  return claim && { release, claim, sharers: await flux.sharersOf(release) };
}
