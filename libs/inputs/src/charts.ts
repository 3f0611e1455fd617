import { milliseconds, RETRY_ANNOTATION, type ChartLocation, type Release } from '@belay/api';
import {
  ArtifactOutdated,
  ChartError,
  isExactVersion,
  transient,
  type FetchProgress,
  type ListedChart,
} from '@belay/charts';
import { backoff, formatKey, withDeadline, type Log } from '@belay/k8s';
import { hash, isTrusted } from '@belay/releases';
import { ChartSources, type InputContext, type VersionedReference } from './chart-sources';
import { chartUnavailable, type Desired, type InputProblem } from './desired';
import type { ChartAddress, ChartOrigin } from './origin';
import { chartReference, type InputReader } from './reference';

/** Releases that are applied together share one listing. */
const JUST_NOW = 250;
/** How long callers wait for a fetch before it goes on in the background. Most end sooner, and cost no second reconcile. */
const FOREGROUND_WAIT = 1000;
/** After this long a source counts as down for now, and the Release goes on with the chart that it last had. */
export const SLOW_FETCH = 5000;
const LONGEST_RETRY_AFTER = 3_600_000;

/** For a controller, which must not wait for a slow source. */
export interface Background {
  /** Called with a Release's key when `resolve` would say something new of a fetch that nobody waits for. */
  onProgress(key: string): void;
}

export interface ChartResolution extends Pick<Desired, 'awaited' | 'isFetching'> {
  /** A hash of `spec.chart`. */
  source: string;
  /** The last good answer, which outlasts an outage of the source. */
  listed?: ListedChart;
  /** Why the last attempt failed, or that this one is slow. */
  problem?: InputProblem;
  /** When the source is next asked. */
  nextAt: number;
}

/** What is known of one Release's chart. */
interface Entry {
  /** When this changes, all is forgotten, and the source is asked again at once. */
  identity: string;
  /** A hash of where the chart was looked for, which changes with a CatalogEntry or a Flux source. */
  location: string;
  chart: ChartAddress;
  pinned: VersionedReference | undefined;
  interval: number;
  listed?: ListedChart;
  problem?: InputProblem;
  failures: number;
  nextAt: number;
  /** A deploy is waiting for the archive, so no fetch succeeds without it. */
  needsArchive?: boolean;
  fetch?: Fetch;
  /** What a fetch threw that is no fault of the source's, until a caller has been given it. */
  thrown?: { error: unknown };
}

interface Fetch {
  ending: AbortController;
  /** Resolves when it has ended, or has gone on in the background. */
  waited: Promise<void>;
  phase: 'awaited' | 'in background' | 'slow';
  progress?: FetchProgress;
}

/** Decides when each Release's source is asked for its chart, and remembers the answer in between. */
export class ChartResolver {
  readonly sources: ChartSources;
  private readonly entries = new Map<string, Entry>();

  constructor(
    private readonly context: InputContext,
    private readonly background?: Background,
  ) {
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
    const { clock, settings } = this.context;
    const key = formatKey(metadata);
    const interval = milliseconds(spec.interval);
    if (origin.problem) {
      const entry = this.entries.get(key);
      if (entry?.fetch) this.forget(key);
      // No watch tells of a permission that is granted.
      const wait = origin.problem.cause.type === 'SourceForbidden' ? settings.recheck : interval;
      return { source: hash(spec.chart), problem: origin.problem, nextAt: clock.now() + wait };
    }
    const { chart } = origin;
    const reference = chartReference(chart, origin.namespace);
    const pinned = reference && { reference, version: await reader.version(reference) };
    const location = hash([spec.chart, chart]);
    const identity = hash([metadata.uid, location, pinned?.version, metadata.annotations?.[RETRY_ANNOTATION]]);

    const before = this.entries.get(key);
    const entry =
      before?.identity === identity ? before : { identity, location, chart, pinned, interval, failures: 0, nextAt: 0 };
    if (entry !== before) this.forget(key);
    this.entries.set(key, entry);
    const isEdited = entry !== before || entry.interval !== interval;
    entry.interval = interval;

    // A fetch that is under way may have begun too early for this caller.
    if (entry.fetch) await entry.fetch.waited;
    const now = clock.now();
    const isDue = isEdited || now >= entry.nextAt || (!entry.problem && isListedBefore(entry, notBefore));
    if (isDue && !entry.fetch && !entry.thrown) {
      // An exact version names one chart, so any recent listing will do. A range, or a retry, needs a new listing.
      const needsNewListing = isEdited && (before?.location === location || !isExact(chart));
      const oldest = Math.max(notBefore, now - (needsNewListing ? JUST_NOW : interval - 1));
      await this.start(release, entry, Math.min(oldest, now), log).waited;
    }
    return this.resolution(release, entry, notBefore);
  }

  async loadArchive(release: Release, log: Log): Promise<boolean> {
    const key = formatKey(release.metadata);
    const entry = this.entries.get(key);
    const listed = entry?.listed;
    if (listed && this.sources.hasArchive(listed)) return true;
    if (entry && listed) {
      entry.needsArchive = true;
      await (entry.fetch ?? this.start(release, entry, 0, log)).waited;
      if (entry.listed?.chart.key === listed.chart.key && this.sources.hasArchive(listed)) return true;
    }
    this.background?.onProgress(key);
    return false;
  }

  /** Also ends the Release's fetch, unless another waits for the same. */
  forget(key: string): void {
    const fetch = this.entries.get(key)?.fetch;
    // A reconcile that reads live may be waiting for it, and one that read a stale cache must not take its answer away.
    if (fetch && (fetch.phase !== 'awaited' || !this.background)) fetch.ending.abort();
    this.entries.delete(key);
  }

  private resolution({ spec }: Release, entry: Entry, notBefore: number): ChartResolution {
    const { listed, fetch, thrown } = entry;
    entry.thrown = undefined;
    if (thrown) throw thrown.error;
    const source = hash(spec.chart);
    const lacksArchive = entry.needsArchive && listed && !this.sources.hasArchive(listed);
    if (!fetch && (listed ?? entry.problem)) {
      const { problem, nextAt } = entry;
      return { source, listed, problem, awaited: lacksArchive ? problem : undefined, nextAt };
    }

    const message = namingEntry(spec, describeFetch(fetch?.progress));
    const fetching = { reason: 'Progressing', cause: { type: 'ChartSlow' }, message, permanent: false } as const;
    // The last failure stands while the source is tried again, or the status would flap.
    const problem = entry.problem ?? (fetch?.phase === 'slow' ? fetching : undefined);
    const isAwaited = lacksArchive || (!problem && isListedBefore(entry, notBefore));
    const nextAt = this.context.clock.now() + entry.interval;
    return {
      source,
      listed,
      problem,
      awaited: isAwaited ? (problem ?? fetching) : undefined,
      isFetching: true,
      nextAt,
    };
  }

  private start(release: Release, entry: Entry, notBefore: number, log: Log): Fetch {
    const { background } = this;
    const { clock } = this.context;
    const key = formatKey(release.metadata);
    let stopWaiting = (): void => {};
    const waited = new Promise<void>((resolve) => (stopWaiting = resolve));
    const fetch: Fetch = { ending: new AbortController(), waited, phase: 'awaited' };
    entry.fetch = fetch;
    const timers = background && [
      clock.timer(FOREGROUND_WAIT, () => {
        fetch.phase = 'in background';
        if (this.entries.get(key) !== entry) fetch.ending.abort();
        stopWaiting();
      }),
      clock.timer(SLOW_FETCH, () => {
        fetch.phase = 'slow';
        background.onProgress(key);
      }),
    ];
    void this.ask(release, entry, fetch, notBefore, log).then(() => {
      for (const cancel of timers ?? []) cancel();
      entry.fetch = undefined;
      stopWaiting();
      if (fetch.phase !== 'awaited') background?.onProgress(key);
    });
    return fetch;
  }

  /** Puts the answer in the entry, and never rejects. */
  private async ask(
    { metadata, spec }: Release,
    entry: Entry,
    fetch: Fetch,
    notBefore: number,
    log: Log,
  ): Promise<void> {
    const { clock, settings } = this.context;
    const { chart, pinned, needsArchive } = entry;
    const { signal } = fetch.ending;
    try {
      const listed = await this.sources.fetch(chart, pinned, {
        namespace: metadata.namespace,
        // An administrator named the chart of a CatalogEntry.
        isTrusted: spec.chart.catalogRef !== undefined || isTrusted(metadata.namespace, settings),
        notBefore,
        needsArchive,
        signal,
        onFetch: (progress) => (fetch.progress = progress),
      });
      // A source that takes longer than the interval must not be asked without a pause.
      const nextAt = (fetch.phase === 'awaited' ? listed.listedAt : clock.now()) + entry.interval;
      Object.assign(entry, {
        listed: this.withArchiveDeadline(listed),
        problem: undefined,
        failures: 0,
        nextAt,
        needsArchive: false,
      });
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof ChartError)) {
        entry.thrown = { error };
        return;
      }
      const { permanent, retryAfter = 0 } = error;
      const wait = backoff(++entry.failures, { base: 2000, max: Math.min(entry.interval, settings.retryMax) });
      const message = namingEntry(spec, error.message);
      entry.nextAt = clock.now() + Math.max(wait, Math.min(retryAfter, LONGEST_RETRY_AFTER));
      const isOutdated = error instanceof ArtifactOutdated;
      entry.problem = chartUnavailable(message, { permanent, harmless: !permanent && isExact(chart), isOutdated });
      if (entry.failures === 1) log.warn({ error: message }, 'cannot get the chart');
    }
  }

  /** An archive can still leave the cache just after `loadArchive`. Its deploy then holds a helm slot, and cannot wait. */
  private withArchiveDeadline({ chart, listedAt }: ListedChart): ListedChart {
    if (!this.background) return { chart, listedAt };
    const error = (): Error =>
      transient('The archive of the chart has left the cache, and is slow to be fetched again.');
    const deadline = { clock: this.context.clock, after: SLOW_FETCH, error };
    const archive = (signal?: AbortSignal): Promise<Buffer> => withDeadline({ ...deadline, signal }, chart.archive);
    return { chart: { ...chart, archive }, listedAt };
  }
}

/** It holds no count of bytes or seconds, which would rewrite the status each time. */
export function describeFetch(progress: FetchProgress | undefined): string {
  const what = progress?.what ?? 'the chart';
  return progress?.isQueued
    ? `Waiting to fetch ${what}: other downloads are using this namespace's share of Belay's budget.`
    : `Still fetching ${what}: its source is slow.`;
}

function isListedBefore({ listed }: Entry, time: number): boolean {
  return !listed || listed.listedAt < time;
}

function isExact({ version = '', digest }: ChartLocation): boolean {
  return digest !== undefined || isExactVersion(version);
}

function namingEntry({ chart }: Release['spec'], message: string): string {
  return chart.catalogRef ? `CatalogEntry ${chart.catalogRef.name}: ${message}` : message;
}
