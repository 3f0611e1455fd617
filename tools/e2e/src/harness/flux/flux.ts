import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { HelmReleases, type HelmRelease } from '@belay/flux';
import { ignoring, isNotFound, withMetadata, type Key } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { privateHome } from '@belay/sandbox';
import { execa } from 'execa';
import { afterAll, afterEach, beforeAll } from 'vitest';
import { testChart, type PackagedChart } from '../charts';
import type { TestCluster } from '../cluster';
import { startProxy, type ApiProxy } from '../proxy/proxy';
import { startChartRepository, type ChartRepository } from '../repository';
import { createStrictly } from '../test-object';
import type { World } from '../world';
import { startController } from './controller';
import { HelmCharts, HelmRepositories, installFluxCrds } from './crds';
import { TestHelmRelease } from './helm-release';
import { REAL_FLUX, startSourceController, type FluxController } from './real';

const LOG_LINES_ON_FAILURE = 40;

export interface HelmReleaseOptions {
  /** `testChart()` by default. */
  chart?: PackagedChart;
  spec?: object;
  /** Names the chart in `spec.chart`, so that Flux makes and deletes the HelmChart. By default `spec.chartRef` does. */
  template?: boolean;
  /** The cluster that `spec.kubeConfig` reaches. */
  cluster?: TestCluster;
}

/** Flux's CRDs and controllers, real or played by the stand-in, for a whole test file. */
export interface Flux {
  /** Carries the controller's requests to the local cluster, and those of its helm. */
  proxy: ApiProxy;
  /** Installs the CRDs and starts the controller, as far as that has yet to be done. */
  start(): Promise<void>;
  /** Kills helm-controller, and with it the install or uninstall that it is running. */
  stop(): Promise<void>;
  /** Creates a HelmRelease that does not wait for its workloads, with an interval of an hour. */
  create(metadata: Required<Key> & Record<string, unknown>, options?: HelmReleaseOptions): Promise<TestHelmRelease>;
  /** Serves a chart, and returns the `spec.chartRef` that names it. */
  publish(chart: PackagedChart, namespace: string): Promise<{ kind: string; name: string }>;
  /** Removes every HelmRelease, and uninstalls nothing. */
  removeAll(): Promise<void>;
  /** Runs the real `flux` CLI as the administrator. */
  cli(...args: string[]): Promise<string>;
}

/**
 * Call it after `useWorld`. The controller is running at the start of each test, unless `start` is false. After each
 * test every HelmRelease is removed, with nothing uninstalled, unless `keep` is true, as concurrent tests need.
 */
export function useFlux(world: World, { start = true, keep = false } = {}): Flux {
  let repository: ChartRepository;
  let controller: FluxController | undefined;
  let sources: FluxController | undefined;
  const home = (): NodeJS.ProcessEnv => ({
    ...privateHome(join(world.dir, 'flux')),
    KUBECONFIG: world.plane.kubeconfig,
  });

  /** Each chart has a HelmRepository of its own, so that no index is out of date. Returns the spec of its HelmChart. */
  async function serve(chart: PackagedChart, namespace: string): Promise<{ chart: string; [field: string]: unknown }> {
    const name = `${chart.name}-${createHash('sha256').update(chart.archive).digest('hex').slice(0, 8)}`;
    repository.publish({ ...chart, name });
    const spec = { interval: '1h', url: repository.url };
    await world.client.apply(HelmRepositories, { metadata: { namespace, name }, spec });
    return { interval: '1h', chart: name, version: chart.version, sourceRef: { kind: HelmRepositories.kind, name } };
  }

  const flux: Omit<Flux, 'proxy'> & Partial<Flux> = {
    async start() {
      const isInstalled = await world.client.discover(HelmReleases.apiVersion, HelmReleases.kind, { live: true });
      if (!isInstalled) {
        await sources?.stop();
        await installFluxCrds(world.client, home());
        sources = REAL_FLUX ? await startSourceController(world, REAL_FLUX) : undefined;
      }
      controller ??= await startController(world, (flux as Flux).proxy.kubeconfig);
    },
    async stop() {
      await controller?.stop();
      controller = undefined;
    },
    async create(metadata, { chart: given, spec, cluster, template } = {}) {
      const chart = given ?? (await testChart());
      const source = template
        ? { chart: { spec: await serve(chart, metadata.namespace) } }
        : { chartRef: await flux.publish(chart, metadata.namespace) };
      const noWait = { disableWait: true };
      const defaults = { interval: '1h', ...source, install: noWait, upgrade: noWait, uninstall: noWait };
      const object = { metadata, spec: { ...defaults, ...spec } };
      const created = await createStrictly(world.client, HelmReleases, object, { fieldManager: 'test' });
      return new TestHelmRelease(world, HelmReleases.schema.parse(created), cluster);
    },
    async publish(chart, namespace) {
      const spec = await serve(chart, namespace);
      await world.client.apply(HelmCharts, { metadata: { namespace, name: spec.chart }, spec });
      return { kind: HelmCharts.kind, name: spec.chart };
    },
    removeAll: () => removeHelmReleases(world),
    async cli(...args) {
      const programs = await ensurePrograms(['flux']);
      return (await execa(programs.flux, args, { extendEnv: false, env: home(), all: true })).all;
    },
  };

  beforeAll(async () => {
    repository = await startChartRepository();
    flux.proxy = await startProxy(world.plane);
    if (start) await flux.start();
  });
  afterEach(async ({ task }) => {
    const log = controller?.output().trimEnd().split('\n').slice(-LOG_LINES_ON_FAILURE) ?? [];
    if (task.result?.state === 'fail') console.error(['The log of helm-controller ends with:', ...log].join('\n'));
    if (keep) return;
    await world.plane.startApiServer();
    await removeHelmReleases(world);
    flux.proxy?.releaseAll();
    if (start) await flux.start();
  });
  afterAll(async () => {
    await flux.stop();
    await Promise.all([sources?.stop(), flux.proxy?.stop(), repository.stop()]);
  });
  return flux as Flux;
}

async function removeHelmReleases({ client }: World): Promise<void> {
  const list = async (): Promise<HelmRelease[]> => (await client.list(HelmReleases).catch(ignoring(isNotFound))) ?? [];
  // Each is suspended first, so that Flux uninstalls nothing. No finalizer can be added once it is terminating.
  for (const release of await list()) {
    await client.patch(HelmReleases, release, (live) => ({ ...live, spec: { ...live.spec, suspend: true } }));
    await client.delete(HelmReleases, release.metadata);
  }
  for (const release of await list()) {
    await client.patch(HelmReleases, release, (live) => withMetadata(live, { finalizers: [] }));
  }
}
