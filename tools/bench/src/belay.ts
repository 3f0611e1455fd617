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
import { makePlaces, namespacesOf, openSite, PARALLEL, type Place, type Site } from './site';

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
    readonly site: Site,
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
    const site = await openSite(dir, sandbox.plane);
    const releases = new Cache(site.client, Releases);
    const stopping = new AbortController();
    void releases.run(stopping.signal);
    await releases.synced;
    return new Belay(site, sandbox, releases, stopping);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    this.site.client.connection.close();
    await this.sandbox.stop();
  }

  /** Namespaces that have the chart, with room for `count` Releases. */
  async makePlaces(prefix: string, count: number): Promise<Place[]> {
    const { client, chart } = this.site;
    const places = await makePlaces(this.site, prefix, count);
    const binaryData = { 'chart.tgz': chart.archive.toString('base64') };
    for (const namespace of namespacesOf(places)) {
      await client.create(ConfigMaps, { metadata: { namespace, name: 'web-chart' }, binaryData });
    }
    return places;
  }

  readonly deploy: Contender = (places, round) =>
    Promise.resolve(async () => {
      const limit = pLimit(PARALLEL);
      const deploy = async (place: Place): Promise<void> =>
        this.ready(place, await limit(() => this.apply(place, round)));
      await Promise.all(places.map(deploy));
    });

  /** Resolves with the generation. Like its peers, it does not wait for workloads unless `spec` says so. */
  async apply(metadata: Place, round: number, spec: object = {}): Promise<number> {
    const chart = { configMapRef: { name: 'web-chart', key: 'chart.tgz' } };
    const release = { metadata, spec: { chart, values: { round }, wait: false, ...spec } };
    const applied = await this.site.client.apply({ ...Releases, schema: anyObjectSchema }, release, { force: true });
    return applied.metadata.generation ?? 0;
  }

  /** Ready at that generation, and protected by its finalizer. */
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
        const says = (release && readyCondition(release)?.message) ?? 'nothing';
        end(() => reject(new Error(`Release ${id} has stopped moving. Its status says: ${says}`)));
      }, STALLED_AFTER / 4);
      const look = (): void => void (check(this.releases.cached(key)) && end(resolve));
      this.waiting.set(id, look);
      look();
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
