import type { Release } from '@belay/api';
import type { App } from '@belay/controller';
import { CHART_SOURCE_KINDS, type ChartSource } from '@belay/flux';
import { Cache, type ResourceAttributes } from '@belay/k8s';
import { describeSource, sourceOf, type SourceKey } from '@belay/releases';
import { LRUCache } from 'lru-cache';

/**
 * Watches the Flux sources that Releases name. A kind is watched only from the first Release that names it, so a
 * cluster without Flux is asked nothing about them. Its CRD may come and go.
 */
export class SourceWatches {
  private readonly caches = new Map<SourceKey['kind'], Cache<ChartSource>>();
  private readonly usersOf: (source: string) => Release[];
  private readonly listeners: ((releases: Release[]) => void)[] = [];
  private readonly answers: LRUCache<string, boolean>;

  constructor(
    private readonly app: App,
    releases: Cache<Release>,
  ) {
    this.answers = new LRUCache({ max: 10_000, ttl: Math.ceil(app.settings.recheck) });
    this.usersOf = releases.index((release) => {
      const source = sourceOf(release);
      return source ? [describeSource(source)] : [];
    });
    releases.onChange(({ object: { spec } }) => void (spec.chart.sourceRef && this.watch(spec.chart.sourceRef.kind)));
  }

  /** Calls back with the Releases whose source has changed. */
  onChange(listener: (releases: Release[]) => void): void {
    this.listeners.push(listener);
  }

  /** Until the first list is in, the source is read live. That list then enqueues every Release that names one. */
  source(key: SourceKey): Promise<ChartSource | undefined> | ChartSource | undefined {
    const cache = this.watch(key.kind);
    return cache.isSynced ? cache.cached(key) : this.app.client.get(CHART_SOURCE_KINDS[key.kind], key);
  }

  /** No watch tells of a permission, so an answer counts for BELAY_RECHECK. Nothing is deployed on such an answer. */
  async allows(user: string, access: ResourceAttributes): Promise<boolean> {
    const question = JSON.stringify([user, access]);
    const known = this.answers.get(question);
    if (known !== undefined) return known;
    const answer = await this.app.client.allows(user, access);
    this.answers.set(question, answer);
    return answer;
  }

  private watch(kind: SourceKey['kind']): Cache<ChartSource> {
    const known = this.caches.get(kind);
    if (known) return known;
    const { client, log, clock, stopping } = this.app;
    const { apiVersion } = CHART_SOURCE_KINDS[kind];
    const cache = new Cache(client, CHART_SOURCE_KINDS[kind], { optional: true, log, clock });
    this.caches.set(kind, cache);
    cache.onChange(({ object: { metadata } }) => {
      const source = describeSource({ ...metadata, apiVersion, kind });
      for (const listener of this.listeners) listener(this.usersOf(source));
    });
    void cache.run(stopping);
    return cache;
  }
}
