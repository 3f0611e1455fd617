import { milliseconds, RETRY_ANNOTATION, type ChartLocation, type Release } from '@belay/api';
import { ChartError, isExactVersion, type ListedChart } from '@belay/charts';
import { backoff, formatKey, type Log } from '@belay/k8s';
import { hash } from '@belay/releases';
import { ChartSources, type InputContext, type VersionedReference } from './chart-sources';
import { chartUnavailable, type InputProblem } from './desired';
import type { ChartOrigin } from './origin';
import { chartReference, type InputReader } from './reference';

/** Releases that are applied together share one listing. */
const JUST_NOW = 250;

export interface ChartResolution {
  /** A hash of `spec.chart`. */
  source: string;
  /** The last good answer, which outlasts an outage of the source. */
  listed?: ListedChart;
  /** Why the last attempt failed, if it did. */
  problem?: InputProblem;
  /** When the source is next asked. */
  nextAt: number;
}

interface CacheEntry {
  /** When this changes, the source is asked again at once. */
  cacheKey: string;
  /** A hash of where the chart was looked for, which for a `catalogRef` changes with the entry. */
  location: string;
  failures: number;
  resolution: ChartResolution;
}

/** Decides when each Release's source is asked for its chart, and remembers the answer in between. */
export class ChartResolver {
  private readonly sources: ChartSources;
  private readonly cache = new Map<string, CacheEntry>();

  constructor(private readonly context: InputContext) {
    this.sources = new ChartSources(context);
  }

  /** An answer that was listed before `notBefore` is asked for again, unless the source is known to be down. */
  async resolve(
    reader: InputReader,
    release: Release,
    origin: ChartOrigin,
    log: Log,
    notBefore = 0,
  ): Promise<ChartResolution> {
    const { metadata, spec } = release;
    if (origin.problem) {
      return {
        source: hash(spec.chart),
        problem: origin.problem,
        nextAt: this.context.clock.now() + milliseconds(spec.interval),
      };
    }
    const { chart } = origin;
    const reference = chartReference(chart, origin.namespace);
    const pinned = reference && { reference, version: await reader.version(reference) };
    const location = hash([spec.chart, chart]);
    const cacheKey = hash([
      metadata.uid,
      location,
      spec.interval,
      pinned?.version,
      metadata.annotations?.[RETRY_ANNOTATION],
    ]);

    const key = formatKey(metadata);
    const now = this.context.clock.now();
    const before = this.cache.get(key);
    const isSameKey = before?.cacheKey === cacheKey;
    if (isSameKey && now < before.resolution.nextAt) {
      const { problem, listed } = before.resolution;
      if (problem || !listed || listed.listedAt >= notBefore) return before.resolution;
    }

    // An exact version names one chart, so any recent listing will do. A range, or a retry, needs a new listing.
    const needsNewListing = !isSameKey && (before?.location === location || !isExactVersion(chart.version ?? ''));
    const oldest = Math.max(notBefore, now - (needsNewListing ? JUST_NOW : milliseconds(spec.interval) - 1));
    const entry = {
      cacheKey,
      location,
      ...(await this.ask(release, chart, pinned, Math.min(oldest, now), isSameKey ? before : undefined, log)),
    };
    this.cache.set(key, entry);
    return entry.resolution;
  }

  forget(key: string): void {
    this.cache.delete(key);
  }

  private async ask(
    release: Release,
    chart: ChartLocation,
    pinned: VersionedReference | undefined,
    notBefore: number,
    before: CacheEntry | undefined,
    log: Log,
  ): Promise<Pick<CacheEntry, 'failures' | 'resolution'>> {
    const { clock, settings } = this.context;
    const source = hash(release.spec.chart);
    const interval = milliseconds(release.spec.interval);
    try {
      const listed = await this.sources.fetch(chart, pinned, notBefore);
      return { failures: 0, resolution: { source, listed, nextAt: listed.listedAt + interval } };
    } catch (error) {
      if (!(error instanceof ChartError)) throw error;
      const failures = (before?.failures ?? 0) + 1;
      const nextAt = clock.now() + backoff(failures, { base: 2000, max: Math.min(interval, settings.retryMax) });
      const { permanent } = error;
      const entry = release.spec.chart.catalogRef?.name;
      const message = entry ? `CatalogEntry ${entry}: ${error.message}` : error.message;
      const harmless = !permanent && isExactVersion(chart.version ?? '');
      const problem = chartUnavailable(message, { permanent, harmless });
      if (failures === 1) log.warn({ error: message }, 'cannot get the chart');
      return {
        failures,
        resolution: { source, listed: before?.resolution.listed, problem, nextAt },
      };
    }
  }
}
