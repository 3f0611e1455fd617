import { done } from '@belay/controller';
import type { HelmRelease } from '@belay/flux';
import { formatKey, parseKey, type Log } from '@belay/k8s';
import { laneOf } from '@belay/runtime';
import type { Plunger } from '../context';
import type { Context } from './context';
import { Memory } from './memory';
import { glance, look } from './passes';

/** Repairs what Flux cannot. Flux never sees our lock, so every write rests on a precondition instead. */
export function followHelmReleases(plunger: Plunger): void {
  const { app, caches } = plunger;
  const { flux } = caches;
  const memories = new Map<string, Memory>();

  function contextFor({ metadata }: HelmRelease, log: Log): Context {
    const known = memories.get(formatKey(metadata));
    const memory = known?.uid === metadata.uid ? known : new Memory(metadata.uid);
    memories.set(formatKey(metadata), memory);
    return { ...plunger, flux, memory, log };
  }

  const queue = app.queue({
    name: 'helmreleases',
    keys: () => flux.keys(),
    logFields: (key) => flux.logFields(key),
    lane: (key) => {
      const release = flux.helmReleases.cached(parseKey(key));
      return laneOf((release && flux.claimOf(release)?.access) ?? {});
    },
    checkCache: async (key, { log }) => {
      const release = await flux.get('cached', parseKey(key));
      if (release) return glance(contextFor(release, log), release);
      memories.delete(key);
      return done;
    },
    reconcile: async (key, { log }) => {
      const release = await flux.get('live', parseKey(key));
      if (release) return look(contextFor(release, log), release);
      memories.delete(key);
      return done;
    },
  });
  flux.onChange(queue.add);
}
