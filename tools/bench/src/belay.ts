import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { APP_NAMES, Releases, UNINSTALL_FINALIZER, type Release } from '@belay/api';
import { anyObjectSchema, Cache, ConfigMaps, formatKey, hasFinalizer, type Key } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { readyCondition } from '@belay/releases';
import { startSandbox, type Sandbox } from '@belay/sandbox';
import pLimit from 'p-limit';
import { samplesOf, total } from './metrics';
import type { Contender } from './peers';
import { prepareKeys, namespacesOf, openCluster, PARALLEL, type BenchKey, type BenchCluster } from './cluster';

export const APPS_DIR = fileURLToPath(new URL('../../../dist/apps', import.meta.url));
/** A third of the default, so that a recovery can be measured several times. */
export const LEASE = 10_000;
/** With no change to any Release for this long, the run has failed. */
const STALLED_AFTER = 120_000;

/** Every app of Belay, one replica each, on a cluster of their own. */
export class Belay {
  private readonly waiting = new Map<string, () => void>();
  private lastChange = performance.now();

  private constructor(
    readonly cluster: BenchCluster,
    readonly sandbox: Sandbox,
    private readonly releases: Cache<Release>,
    private readonly stopping: AbortController,
  ) {
    releases.onChange(({ object }) => {
      this.lastChange = performance.now();
      this.waiting.get(formatKey(object.metadata))?.();
    });
  }

  static async start(dir: string): Promise<Belay> {
    const settings = { BELAY_HELM: (await ensurePrograms(['helm4'])).helm4, BELAY_LEASE: `${LEASE}ms` };
    const sandbox = await startSandbox({ dir: join(dir, 'cluster'), appsDir: APPS_DIR, settings });
    const cluster = await openCluster(dir, sandbox.plane);
    const releases = new Cache(cluster.client, Releases);
    const stopping = new AbortController();
    void releases.run(stopping.signal);
    await releases.synced;
    return new Belay(cluster, sandbox, releases, stopping);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    this.cluster.client.connection.close();
    await this.sandbox.stop();
  }

  /** Namespaces that have the chart, with room for `count` Releases. */
  async prepareKeys(prefix: string, count: number): Promise<BenchKey[]> {
    const { client, chart } = this.cluster;
    const keys = await prepareKeys(this.cluster, prefix, count);
    const binaryData = { 'chart.tgz': chart.archive.toString('base64') };
    for (const namespace of namespacesOf(keys)) {
      await client.create(ConfigMaps, { metadata: { namespace, name: 'web-chart' }, binaryData });
    }
    return keys;
  }

  readonly deploy: Contender = (keys, round) =>
    Promise.resolve(async () => {
      const limit = pLimit(PARALLEL);
      const deploy = async (key: BenchKey): Promise<void> => this.ready(key, await limit(() => this.apply(key, round)));
      await Promise.all(keys.map(deploy));
    });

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
    const id = formatKey(key);
    this.lastChange = performance.now();
    return new Promise((resolve, reject) => {
      const end = (settle: () => void): void => {
        clearInterval(watchdog);
        this.waiting.delete(id);
        settle();
      };
      const watchdog = setInterval(() => {
        if (performance.now() - this.lastChange < STALLED_AFTER) return;
        const release = this.releases.cached(key);
        const message = (release && readyCondition(release)?.message) ?? 'nothing';
        end(() => reject(new Error(`Release ${id} has stopped moving. Its status says: ${message}`)));
      }, STALLED_AFTER / 4);
      const recheck = (): void => void (check(this.releases.cached(key)) && end(resolve));
      this.waiting.set(id, recheck);
      recheck();
    });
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
