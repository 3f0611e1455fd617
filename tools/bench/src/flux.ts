import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { conditionOf, HelmReleases, isObserved } from '@belay/flux';
import { anyObjectSchema, type Key } from '@belay/k8s';
import { Child, LOOPBACK, onFreePort, privateHome } from '@belay/sandbox';
import * as z from 'zod';
import { namespacesOf, prepareKeys, startCluster, type BenchCluster, type BenchKey } from './cluster';
import { forEach, type Contender } from './contender';
import { eventually, HelmCharts, HelmRepositories, installFluxCrds, REAL_FLUX, startChartRepository } from './harness';
import { cpuOf } from './processes';
import { Watched } from './watched';

/** The tuned one has `disableOpenAPIValidation`. */
export const FLUX = { shipped: 'Flux', tuned: 'tuned Flux' } as const;

const FLAGS = [
  // By default both controllers listen on every interface.
  `--metrics-addr=${LOOPBACK}:0`,
  `--health-addr=${LOOPBACK}:0`,
  // Flux lifts its own rate limit on a server with API Priority and Fairness, which real clusters have and ours has not.
  '--kube-api-qps=-1',
];
/** This is Belay's default. Flux has none. */
const INTERVAL = '10m';

const withArtifact = z.object({ status: z.object({ artifact: z.object({}) }) });

/** The real helm-controller and source-controller, on a cluster without Belay. */
export async function startFlux(dir: string, setup: keyof typeof FLUX): Promise<Contender> {
  const { cluster, stop } = await startCluster(dir);
  const { client, chart } = cluster;
  await installFluxCrds(client, cluster.env);
  const repository = await startChartRepository();
  const { name, version } = repository.publish({ name: 'web', version: '1.0.0', archive: chart.archive });
  const source = await onFreePort((port) =>
    startController(cluster, 'source-controller', [
      `--storage-path=${mkdtempSync(join(dir, 'artifacts-'))}`,
      `--storage-addr=${LOOPBACK}:${port}`,
      `--storage-adv-addr=${LOOPBACK}:${port}`,
    ]),
  );
  const helm = await startController(cluster, 'helm-controller');
  const releases = new Watched(client, HelmReleases, (release) => conditionOf(release, 'Ready')?.message);

  // As with Belay, the releases of a namespace share a chart that is there before the clock starts.
  const addChart = async (namespace: string): Promise<void> => {
    const metadata = { namespace, name };
    await client.create(HelmRepositories, { metadata, spec: { url: repository.url, interval: INTERVAL } });
    await eventually(async () => withArtifact.parse(await client.get(HelmRepositories, metadata)));
    const sourceRef = { kind: HelmRepositories.kind, name };
    await client.create(HelmCharts, { metadata, spec: { chart: name, version, sourceRef, interval: INTERVAL } });
    await eventually(async () => withArtifact.parse(await client.get(HelmCharts, metadata)));
  };
  const apply = async (metadata: BenchKey, round: number): Promise<number | undefined> => {
    const action = { disableWait: true, ...(setup === 'tuned' && { disableOpenAPIValidation: true }) };
    const spec = {
      interval: INTERVAL,
      chartRef: { kind: HelmCharts.kind, name },
      values: { round },
      install: action,
      upgrade: action,
      uninstall: { disableWait: true },
    };
    const applied = await client.apply({ ...HelmReleases, schema: anyObjectSchema }, { metadata, spec });
    return applied.metadata.generation;
  };
  const ready = (key: Key, generation: number | undefined): Promise<void> =>
    releases.until(key, (release) => {
      if (!release || release.metadata.generation !== generation) return false;
      return isObserved(release) && conditionOf(release, 'Ready')?.status === 'True';
    });
  const gone = (key: Key): Promise<void> => releases.until(key, (release) => !release);

  return {
    name: FLUX[setup],
    cluster,
    async prepareKeys(prefix, count) {
      const keys = await prepareKeys(cluster, prefix, count);
      await Promise.all(namespacesOf(keys).map(addChart));
      return keys;
    },
    deploy: (keys, round) => Promise.resolve(() => forEach(keys, (key) => apply(key, round), ready)),
    remove: (keys) => forEach(keys, (key) => client.delete(HelmReleases, key), gone),
    cpu: () => ({ 'helm-controller': cpuOf(helm.pid).own, 'source-controller': cpuOf(source.pid).own }),
    pids: () => [helm.pid, source.pid],
    async stop() {
      releases.stop();
      await Promise.all([helm.kill(), source.kill(), repository.stop()]);
      await stop();
    },
  };
}

async function startController({ dir, env }: BenchCluster, name: string, args: string[] = []): Promise<Child> {
  if (!REAL_FLUX) throw new Error("Set BELAY_TEST_FLUX to the folder with Flux's programs.");
  const child = new Child({
    name,
    command: join(REAL_FLUX, name),
    args: [...FLAGS, ...args],
    env: { ...env, ...privateHome(join(dir, name)) },
    logFile: join(dir, `${name}.log`),
  });
  await child.waitUntil(() => child.output().includes('Starting workers'));
  return child;
}
