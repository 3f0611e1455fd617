import { done } from '@belay/controller';
import { parseKey, type Log, type ReadFrom } from '@belay/k8s';
import { laneOf } from '@belay/runtime';
import type { Plunger } from '../context';
import { RepairMemory, type FluxContext } from './context';
import { checkCache, reconcile } from './reconcile';

/** Repairs the Helm releases that Flux is stuck on. Flux never sees our lock, so every write has a precondition. */
export function startFluxRepairs(plunger: Plunger): void {
  const { flux } = plunger.caches;
  const memories = new Map<string, RepairMemory>();

  async function contextOf(from: ReadFrom, key: string, log: Log): Promise<FluxContext | undefined> {
    const release = await flux.get(from, parseKey(key));
    if (!release) return void memories.delete(key);
    const known = memories.get(key);
    const memory = known?.uid === release.metadata.uid ? known : new RepairMemory(release.metadata.uid);
    memories.set(key, memory);
    return { ...plunger, release, memory, log };
  }

  const queue = plunger.app.queue({
    name: 'helmreleases',
    keys: () => flux.keys(),
    logFields: (key) => flux.logFields(key),
    lane: (key) => {
      const release = flux.helmReleases.cached(parseKey(key));
      return laneOf((release && flux.claimOf(release)?.access) ?? {});
    },
    checkCache: (key, { log }) => contextOf('cached', key, log).then((found) => (found ? checkCache(found) : done)),
    reconcile: (key, { log }) => contextOf('live', key, log).then((found) => (found ? reconcile(found) : done)),
  });
  flux.onChange(queue.add);
}
