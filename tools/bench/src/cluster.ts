import { mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { Client, Connection, type Key } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import {
  createNamespace,
  makeTenant,
  privateHome,
  startControlPlane,
  startWorkloads,
  type ControlPlane,
} from '@belay/sandbox';
import { execa } from 'execa';
import { samplesOf, type MetricSample } from './metrics';

/** Helm processes, or a user's requests, at once. It is Belay's default. */
export const PARALLEL = 8;
/** Helm itself reads every Secret of a namespace to find a release's. */
const PER_NAMESPACE = 20;

const CHART = fileURLToPath(new URL('../chart', import.meta.url));

export type BenchKey = Required<Key>;

/** A cluster, the chart, and the programs to deploy it with. */
export interface BenchCluster {
  dir: string;
  client: Client;
  programs: Record<'helm4', string>;
  /** For any of the programs: this cluster, and a home of its own. */
  env: Record<string, string>;
  chart: { file: string; archive: Buffer };
}

export async function openCluster(dir: string, plane: ControlPlane): Promise<BenchCluster> {
  const programs = await ensurePrograms(['helm4']);
  const env = { ...privateHome(join(dir, 'home')), KUBECONFIG: plane.kubeconfig, PATH: process.env.PATH ?? '' };
  const client = new Client(Connection.load({ kubeconfig: plane.kubeconfig }), { fieldManager: 'bench' });
  return { dir, client, programs, env, chart: await packageFolder({ dir, programs, env }, CHART) };
}

/** Starts a cluster where no app of Belay's spends CPU on watching. */
export async function startCluster(
  dir: string,
  flags?: string[],
): Promise<{ cluster: BenchCluster; stop: () => Promise<void> }> {
  const plane = await startControlPlane({ dir, flags });
  const workloads = startWorkloads(plane);
  const cluster = await openCluster(dir, plane);
  const stop = async (): Promise<void> => {
    cluster.client.connection.close();
    await workloads.stop();
    await plane.stop();
  };
  return { cluster, stop };
}

export async function packageFolder(
  { dir, programs, env }: Pick<BenchCluster, 'dir' | 'programs' | 'env'>,
  folder: string,
): Promise<BenchCluster['chart']> {
  const destination = mkdtempSync(join(dir, 'chart-'));
  await execa(programs.helm4, ['package', folder, `--destination=${destination}`], { env, extendEnv: false });
  const file = join(destination, readdirSync(destination)[0] ?? '');
  return { file, archive: readFileSync(file) };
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
export async function requestsSoFar({ client }: Pick<BenchCluster, 'client'>): Promise<MetricSample[]> {
  const request = { method: 'GET', path: '/metrics', headers: {}, signal: AbortSignal.timeout(30_000) };
  return samplesOf(await text(await client.connection.send(request)), 'apiserver_request_total');
}
