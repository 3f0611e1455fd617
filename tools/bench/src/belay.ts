import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { APP_NAMES, Releases, UNINSTALL_FINALIZER, type Release } from '@belay/api';
import { anyObjectSchema, ConfigMaps, hasFinalizer, type Key } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { readyCondition } from '@belay/releases';
import { startSandbox, type Sandbox, type SandboxOptions } from '@belay/sandbox';
import { namespacesOf, openCluster, prepareKeys, type BenchCluster, type BenchKey } from './cluster';
import { forEach, type Contender } from './contender';
import { samplesOf, total } from './metrics';
import { childrenRunning, cpuOf } from './processes';
import { Watched } from './watched';

export const APPS_DIR = fileURLToPath(new URL('../../../dist/apps', import.meta.url));

/** Every app of Belay, one replica each, on a cluster of their own. */
export class Belay implements Contender {
  readonly name = 'Belay';
  private readonly releases: Watched<Release>;

  private constructor(
    readonly cluster: BenchCluster,
    readonly sandbox: Sandbox,
  ) {
    this.releases = new Watched(cluster.client, Releases, (release) => readyCondition(release)?.message);
  }

  static async start(dir: string, options: Pick<SandboxOptions, 'singleProcess' | 'flags'> = {}): Promise<Belay> {
    const settings = { BELAY_HELM: (await ensurePrograms(['helm4'])).helm4 };
    const sandbox = await startSandbox({ ...options, dir: join(dir, 'cluster'), appsDir: APPS_DIR, settings });
    return new Belay(await openCluster(dir, sandbox.plane), sandbox);
  }

  async stop(): Promise<void> {
    this.releases.stop();
    this.cluster.client.connection.close();
    await this.sandbox.stop();
  }

  async prepareKeys(prefix: string, count: number): Promise<BenchKey[]> {
    const { client, chart } = this.cluster;
    const keys = await prepareKeys(this.cluster, prefix, count);
    const binaryData = { 'chart.tgz': chart.archive.toString('base64') };
    for (const namespace of namespacesOf(keys)) {
      await client.create(ConfigMaps, { metadata: { namespace, name: 'web-chart' }, binaryData });
    }
    return keys;
  }

  deploy(keys: BenchKey[], round: number): Promise<() => Promise<unknown>> {
    return Promise.resolve(() => forEach(keys, (key) => this.apply(key, round), this.ready.bind(this)));
  }

  remove(keys: BenchKey[]): Promise<unknown> {
    const gone = (key: Key): Promise<void> => this.until(key, (release) => !release);
    return forEach(keys, (key) => this.cluster.client.delete(Releases, key), gone);
  }

  /** Resolves with the generation. Like its peers, it does not wait for workloads unless `spec` says so. */
  async apply(metadata: BenchKey, round: number, spec: object = {}): Promise<number> {
    const chart = { configMapRef: { name: 'web-chart', key: 'chart.tgz' } };
    const release = { metadata, spec: { chart, values: { round }, wait: false, ...spec } };
    const applied = await this.cluster.client.apply({ ...Releases, schema: anyObjectSchema }, release, { force: true });
    return applied.metadata.generation ?? 0;
  }

  /** Waits until the Release is Ready at that generation and has its finalizer. */
  ready(key: Key, generation: number): Promise<void> {
    return this.until(key, (release) => {
      const ready = release && readyCondition(release);
      const isReady = ready?.status === 'True' && release?.status.observedGeneration === generation;
      return isReady && hasFinalizer(release, UNINSTALL_FINALIZER);
    });
  }

  until(key: Key, check: (release: Release | undefined) => boolean): Promise<void> {
    return this.releases.until(key, check);
  }

  cpu(): Record<string, number> {
    const apps = APP_NAMES.map((name) => [name, cpuOf(this.sandbox.app(name).pid)] as const);
    const helm = apps.reduce((sum, [, { children }]) => sum + children, 0);
    return { helm, ...Object.fromEntries(apps.map(([name, { own }]) => [name, own])) };
  }

  pids(): (number | undefined)[] {
    return [...new Set(APP_NAMES.map((name) => this.sandbox.app(name).pid)), ...childrenRunning('nats-server')];
  }

  /** The sum of a metric over the apps' present processes. */
  async metric(name: string): Promise<number> {
    const scrape = async (url: string | undefined): Promise<string> => (await fetch(new URL('/metrics', url))).text();
    const texts = await Promise.all(APP_NAMES.map((app) => scrape(this.sandbox.app(app).url)));
    return total(texts.flatMap((text) => samplesOf(text, name)));
  }

  helmRuns(): Promise<number> {
    return this.metric('belay_helm_duration_seconds_count');
  }
}
