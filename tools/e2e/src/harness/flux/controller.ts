import { readFileSync } from 'node:fs';
import { REQUESTED_AT } from '@belay/flux';
import { backoff, Cache, Client, Connection, formatKey, messageOf, parseKey } from '@belay/k8s';
import type { World } from '../world';
import { installLabeller } from './labels';
import { ManagedHelmReleases, type ManagedHelmRelease } from './object';
import { REAL_FLUX, startHelmController, type FluxController } from './real';
import { reconcile } from './reconcile';

/** Flux's own back-off. */
const RETRY = { base: 750, max: 15 * 60_000 };

/** The real helm-controller if BELAY_TEST_FLUX names its folder, or else the stand-in. */
export function startController(world: World, kubeconfig: string): Promise<FluxController> {
  return REAL_FLUX ? startHelmController(world, REAL_FLUX, kubeconfig) : startStandIn(world, kubeconfig);
}

/**
 * Like Flux, the stand-in enqueues only a new generation or request, and runs one reconcile at a time for each object.
 */
async function startStandIn({ dir, plane, run }: World, kubeconfig: string): Promise<FluxController> {
  const stopping = new AbortController();
  const { signal } = stopping;
  const client = new Client(Connection.load({ kubeconfig }), { fieldManager: 'helm-controller' });
  const kubeconfigText = readFileSync(kubeconfig, 'utf8');
  const context = { dir, client, kubeconfigText, tls: plane.tls, run, signal, plugins: installLabeller(dir) };
  const reconciles = new Map<string, Promise<void>>();
  const timers = new Map<string, NodeJS.Timeout>();
  const lines: string[] = [];

  function enqueue(key: string, failures = 0): void {
    const reconcileKey = async (): Promise<void> => {
      clearTimeout(timers.get(key));
      if (signal.aborted) return;
      const result = await reconcile(context, parseKey(key)).catch((error: unknown) => messageOf(error));
      lines.push(`${new Date().toISOString()} ${key}: ${result}`);
      if (result === 'done' || signal.aborted) return;
      timers.set(key, setTimeout(enqueue, backoff(failures + 1, RETRY), key, failures + 1));
    };
    reconciles.set(key, (reconciles.get(key) ?? Promise.resolve()).then(reconcileKey));
  }

  const trigger = ({ metadata }: ManagedHelmRelease): string =>
    `${metadata.generation} ${metadata.annotations?.[REQUESTED_AT]}`;
  const cache = new Cache(client, ManagedHelmReleases, { optional: true });
  cache.onChange((change) => {
    const isTriggered = change.type === 'updated' ? trigger(change.object) !== trigger(change.previous) : true;
    if (isTriggered) enqueue(formatKey(change.object.metadata));
  });
  const watching = cache.run(signal);
  await cache.synced;
  return {
    output: () => lines.join('\n'),
    async stop() {
      stopping.abort();
      for (const timer of timers.values()) clearTimeout(timer);
      client.connection.close();
      await Promise.all([watching, ...reconciles.values()]);
    },
  };
}
