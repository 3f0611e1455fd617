import { milliseconds, RETRY_ANNOTATION, type ChartLocation, type Release } from '@belay/api';
import { ChartError, isExactVersion } from '@belay/charts';
import type { App } from '@belay/controller';
import { backoff, formatKey, type Log } from '@belay/k8s';
import { chartReference, ChartSources, hash, type Listed, type Pinned, type ReadFrom } from '@belay/releases';
import type { Origin } from './origins';
import type { References } from './references';

/** Releases that are applied together share one listing. */
const JUST_NOW = 250;

export interface Resolution {
  /** A hash of `spec.chart`. */
  source: string;
  /** The last good answer, which outlasts an outage of the source. */
  listed?: Listed;
  /** Why the last attempt failed, if it did. */
  error?: { message: string; permanent: boolean; harmless?: boolean };
  /** When the source is next asked. */
  nextAt: number;
}

interface Memory {
  /** All that makes it worth asking again at once. */
  occasion: string;
  /** A hash of where the chart was looked for, which for a `catalogRef` changes with the entry. */
  location: string;
  failures: number;
  resolution: Resolution;
}

/** Decides when each Release's source is asked for its chart, and remembers the answer in between. */
export class Charts {
  private readonly sources: ChartSources;
  private readonly memories = new Map<string, Memory>();

  constructor(
    private readonly app: App,
    private readonly references: References,
  ) {
    this.sources = new ChartSources(app);
  }

  /** An answer that was listed before `notBefore` is asked for again, unless the source is known to be down. */
  async resolve(from: ReadFrom, release: Release, origin: Origin, log: Log, notBefore = 0): Promise<Resolution> {
    const { metadata, spec } = release;
    if (origin.error) {
      return {
        source: hash(spec.chart),
        error: origin.error,
        nextAt: this.app.clock.now() + milliseconds(spec.interval),
      };
    }
    const { chart } = origin;
    const reference = chartReference(chart, origin.namespace);
    const pinned = reference && { reference, version: await this.references.version(from, reference) };
    const location = hash([spec.chart, chart]);
    const occasion = hash([
      metadata.uid,
      location,
      spec.interval,
      pinned?.version,
      metadata.annotations?.[RETRY_ANNOTATION],
    ]);

    const key = formatKey(metadata);
    const now = this.app.clock.now();
    const before = this.memories.get(key);
    const isSameOccasion = before?.occasion === occasion;
    if (isSameOccasion && now < before.resolution.nextAt) {
      const { error, listed } = before.resolution;
      if (error || !listed || listed.listedAt >= notBefore) return before.resolution;
    }

    // A version names one chart, so any recent listing will do. What a range means, only a new listing can tell.
    const wantsNews = !isSameOccasion && (before?.location === location || !isExactVersion(chart.version ?? ''));
    const oldest = Math.max(notBefore, now - (wantsNews ? JUST_NOW : milliseconds(spec.interval) - 1));
    const memory = {
      occasion,
      location,
      ...(await this.ask(release, chart, pinned, Math.min(oldest, now), isSameOccasion ? before : undefined, log)),
    };
    this.memories.set(key, memory);
    return memory.resolution;
  }

  forget(key: string): void {
    this.memories.delete(key);
  }

  private async ask(
    release: Release,
    chart: ChartLocation,
    pinned: Pinned | undefined,
    notBefore: number,
    before: Memory | undefined,
    log: Log,
  ): Promise<Pick<Memory, 'failures' | 'resolution'>> {
    const { clock, settings } = this.app;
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
      if (failures === 1) log.warn({ error: message }, 'cannot get the chart');
      return {
        failures,
        resolution: { source, listed: before?.resolution.listed, error: { message, permanent, harmless }, nextAt },
      };
    }
  }
}
