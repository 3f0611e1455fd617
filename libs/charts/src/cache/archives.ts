import { abortable, type Log } from '@belay/k8s';
import { LRUCache } from 'lru-cache';
import { readChart, type Chart } from '../archive/chart';
import { ChartError, transient } from '../error';
import { limits } from '../limits';
import type { SharedFetches } from './shared-fetches';

/** An archive whose bytes never change. */
export interface ArchiveSource {
  /** The cache key, which covers the hash of the archive and the credentials that fetch it. */
  key: string;
  /** Names it in messages. */
  what: string;
  download(signal: AbortSignal): Promise<Buffer>;
}

type Summary = Omit<Chart, 'archive'>;

/**
 * Caches charts. A Release that is up to date needs only its chart's digest, so many summaries are kept. Only a
 * deployment needs the archive, so just the latest few are kept.
 */
export class Archives {
  readonly #summaries = new LRUCache<string, Summary>({ max: 20_000 });
  readonly #bytes: LRUCache<string, Buffer>;

  constructor(
    private readonly fetches: SharedFetches,
    private readonly options: { log?: Log; cacheBytes?: number },
  ) {
    this.#bytes = new LRUCache({
      maxSize: options.cacheBytes ?? limits.cachedArchives,
      sizeCalculation: (archive) => archive.length,
    });
  }

  async chart(source: ArchiveSource): Promise<Chart> {
    const summary = this.#summaries.get(source.key) ?? (await this.#load(source)).summary;
    return { ...summary, archive: (signal) => this.#archive(source, summary.digest, signal) };
  }

  /** An abort ends only this caller's wait, as others share the fetch. */
  async #archive(source: ArchiveSource, digest: string, signal?: AbortSignal): Promise<Buffer> {
    signal?.throwIfAborted();
    const cached = this.#bytes.get(source.key);
    if (cached) return cached;
    const { summary, archive } = await abortable(this.#load(source), signal);
    // The revision is about to be labelled with `digest`, so no other content may be deployed.
    if (summary.digest !== digest) throw transient(`${source.what} changed while it was being deployed.`);
    return archive;
  }

  #load(source: ArchiveSource): Promise<{ summary: Summary; archive: Buffer }> {
    return this.fetches.run(source.key, source.what, async (signal) => {
      const archive = await source.download(signal);
      const summary = await summarize(archive, source.what);
      this.#summaries.set(source.key, summary);
      this.#bytes.set(source.key, archive);
      this.options.log?.debug({ source: source.what, ...summary, bytes: archive.length }, 'Fetched a chart');
      return { summary, archive };
    });
  }
}

async function summarize(archive: Buffer, what: string): Promise<Summary> {
  try {
    const { archive: _, ...summary } = await readChart(archive);
    // A parsed string is a slice that would keep all of Chart.yaml in memory.
    return structuredClone(summary);
  } catch (error) {
    throw error instanceof ChartError ? new ChartError(`Cannot use ${what}. ${error.message}`, error) : error;
  }
}
