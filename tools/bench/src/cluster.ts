import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { Client, Connection, type Key } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { createNamespace, makeTenant, privateHome, type ControlPlane } from '@belay/sandbox';
import { execa } from 'execa';
import { samplesOf, type MetricSample } from './metrics';

/** Helm processes at once, for every contender. It is Belay's default. */
export const PARALLEL = 8;
/** Helm itself reads every Secret of a namespace to find a release's. */
export const PER_NAMESPACE = 20;

const CHART = fileURLToPath(new URL('../chart', import.meta.url));

export type BenchKey = Required<Key>;

/** A cluster, the chart, and the programs to deploy it with. */
export interface BenchCluster {
  dir: string;
  client: Client;
  programs: Record<'helm4' | 'helmfile', string>;
  /** For any of the programs: this cluster, and a home of its own. */
  env: Record<string, string>;
  chart: { file: string; archive: Buffer };
}

export async function openCluster(dir: string, plane: ControlPlane): Promise<BenchCluster> {
  const programs = await ensurePrograms(['helm4', 'helmfile']);
  const env = { ...privateHome(join(dir, 'home')), KUBECONFIG: plane.kubeconfig, PATH: process.env.PATH ?? '' };
  await execa(programs.helm4, ['package', CHART, `--destination=${dir}`], { env, extendEnv: false });
  const file = join(dir, 'web-1.0.0.tgz');
  const client = new Client(Connection.load({ kubeconfig: plane.kubeconfig }), { fieldManager: 'bench' });
  return { dir, client, programs, env, chart: { file, archive: readFileSync(file) } };
}

/** Creates tenants' namespaces for `count` releases, and returns the keys of those releases. */
export async function prepareKeys({ client }: BenchCluster, prefix: string, count: number): Promise<BenchKey[]> {
  const keys = Array.from({ length: count }, (_, index) => ({
    namespace: `${prefix}-${Math.floor(index / PER_NAMESPACE)}`,
    name: `web-${index}`,
  }));
  await Promise.all(
    namespacesOf(keys).map(async (namespace) => {
      await createNamespace(client, namespace);
      await makeTenant(client, namespace, 'default');
    }),
  );
  return keys;
}

export function namespacesOf(keys: readonly BenchKey[]): string[] {
  return [...new Set(keys.map(({ namespace }) => namespace))];
}

/** Every request that the API server has answered, by its own count. */
export async function requestsSoFar({ client }: BenchCluster): Promise<MetricSample[]> {
  const request = { method: 'GET', path: '/metrics', headers: {}, signal: AbortSignal.timeout(30_000) };
  return samplesOf(await text(await client.connection.send(request)), 'apiserver_request_total');
}
