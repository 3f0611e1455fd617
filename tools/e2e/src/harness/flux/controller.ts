import { readFileSync } from 'node:fs';
import { REQUESTED_AT } from '@belay/flux';
import { backoff, Cache, Client, Connection, formatKey, messageOf, parseKey } from '@belay/k8s';
import type { World } from '../world';
import { installLabeller } from './labels';
import { Subjects, type Subject } from './object';
import { REAL_FLUX, startHelmController } from './real';
import { reconcile } from './reconcile';

/** Flux's own back-off. */
const RETRY = { base: 750, max: 15 * 60_000 };

export interface Controller {
  /** What it has logged. */
  output(): string;
  /** As a crash would: a helm run records nothing more. */
  stop(): Promise<void>;
}

/** The real helm-controller if BELAY_TEST_FLUX names its folder, or else the stand-in. */
export function startController(world: World, kubeconfig: string): Promise<Controller> {
  return REAL_FLUX ? startHelmController(world, REAL_FLUX, kubeconfig) : startStandIn(world, kubeconfig);
}

/** Like Flux, it wakes only for a new generation or a new request, and has one pass at a time for each object. */
async function startStandIn({ dir, plane, run }: World, kubeconfig: string): Promise<Controller> {
  const stopping = new AbortController();
  const { signal } = stopping;
  const client = new Client(Connection.load({ kubeconfig }), { fieldManager: 'helm-controller' });
  const kubeconfigText = readFileSync(kubeconfig, 'utf8');
  const rig = { dir, client, kubeconfigText, tls: plane.tls, run, signal, plugins: installLabeller(dir) };
  const passes = new Map<string, Promise<void>>();
  const timers = new Map<string, NodeJS.Timeout>();
  const lines: string[] = [];

  function enqueue(key: string, failures = 0): void {
    const pass = async (): Promise<void> => {
      clearTimeout(timers.get(key));
      if (signal.aborted) return;
      const result = await reconcile(rig, parseKey(key)).catch((error: unknown) => messageOf(error));
      lines.push(`${new Date().toISOString()} ${key}: ${result}`);
      if (result === 'done' || signal.aborted) return;
      timers.set(key, setTimeout(enqueue, backoff(failures + 1, RETRY), key, failures + 1));
    };
    passes.set(key, (passes.get(key) ?? Promise.resolve()).then(pass));
  }

  const trigger = ({ metadata }: Subject): string => `${metadata.generation} ${metadata.annotations?.[REQUESTED_AT]}`;
  const cache = new Cache(client, Subjects, { optional: true });
  cache.onChange((change) => {
    const isNews = change.type === 'updated' ? trigger(change.object) !== trigger(change.previous) : true;
    if (isNews) enqueue(formatKey(change.object.metadata));
  });
  const watching = cache.run(signal);
  await cache.synced;
  return {
    output: () => lines.join('\n'),
    async stop() {
      stopping.abort();
      for (const timer of timers.values()) clearTimeout(timer);
      client.connection.close();
      await Promise.all([watching, ...passes.values()]);
    },
  };
}
