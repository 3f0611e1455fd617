import { readChart, type Chart } from '../archive/chart';
import type { UnpackOptions } from '../archive/unpack';
import { ChartError, transient } from '../error';
import { limits } from '../limits';
import type { Download } from './budget';
import { FairCache } from './fair-cache';
import type { Caller, Fetched, SharedFetches } from './shared-fetches';

/** An archive whose bytes never change. Its key covers their hash and the credentials that fetch them. */
export interface ArchiveSource extends Fetched {
  /** The user put the archive there, so a message may name its files. */
  isUsersOwn?: boolean;
  download(download: Download): Promise<Buffer>;
  /** In place of `readChart`, where the chart's archive is made from what was downloaded. */
  read?: (downloaded: Buffer, options: UnpackOptions) => Promise<Chart>;
}

export interface StoredChart extends Chart {
  /** For `ChartStore.cachedArchive`. */
  key: string;
}

export interface ArchiveCaller extends Caller {
  /** The archive must be in memory afterwards, and not only what is known of it. */
  needsArchive?: boolean;
}

type Summary = Omit<Chart, 'archive'>;

interface Loaded {
  summary: Summary;
  archive: Buffer;
}

/**
 * Caches charts. A Release that is up to date needs only its chart's digest, so many summaries are kept. Only a
 * deployment needs the archive, so just the latest few are kept.
 */
export class Archives {
  readonly #summaries = new FairCache<Summary>(limits.cachedSummaries);
  readonly #bytes: FairCache<Buffer>;

  constructor(
    private readonly fetches: SharedFetches,
    cacheBytes: number = limits.cachedArchives,
  ) {
    this.#bytes = new FairCache(cacheBytes);
  }

  async chart(source: ArchiveSource, caller: ArchiveCaller): Promise<StoredChart> {
    const { key } = source;
    const known = caller.needsArchive && !this.cached(key) ? undefined : this.#summaries.get(key);
    const summary = known ?? (await this.#load(source, caller)).summary;
    const { namespace } = caller;
    return { ...summary, key, archive: (signal) => this.#archive(source, summary.digest, { namespace, signal }) };
  }

  cached(key: string): Buffer | undefined {
    return this.#bytes.get(key);
  }

  /** Checks and caches an archive that `download` has brought. */
  async add(source: Omit<ArchiveSource, 'download'>, downloaded: Buffer, download: Download): Promise<Loaded> {
    const { summary, archive } = await download.unpack(() => load(downloaded, source, download.signal));
    this.#summaries.set(source.key, summary, 300 + 2 * JSON.stringify(summary).length, download.namespace);
    this.#bytes.set(source.key, archive, 512 + archive.length, download.namespace);
    return { summary, archive };
  }

  async #archive(source: ArchiveSource, digest: string, caller: Caller): Promise<Buffer> {
    caller.signal?.throwIfAborted();
    const cached = this.cached(source.key);
    if (cached) return cached;
    const { summary, archive } = await this.#load(source, caller);
    // The revision is about to be labelled with `digest`, so no other content may be deployed.
    if (summary.digest !== digest) throw transient(`${source.what} changed while it was being deployed.`);
    return archive;
  }

  #load(source: ArchiveSource, caller: Caller): Promise<Loaded> {
    const fetch = async (download: Download): Promise<Loaded> =>
      this.add(source, await source.download(download), download);
    return this.fetches.run(source, caller, fetch, (loaded) => loaded);
  }
}

async function load(
  downloaded: Buffer,
  { what, isUsersOwn, read = readChart }: Omit<ArchiveSource, 'download'>,
  signal: AbortSignal,
): Promise<Loaded> {
  try {
    const { name, version, appVersion, digest, archive } = await read(downloaded, { hidesNames: !isUsersOwn, signal });
    // A parsed string is a slice that would keep all of Chart.yaml in memory.
    const summary = structuredClone({
      name,
      version,
      digest,
      ...(appVersion && { appVersion: appVersion.slice(0, 256) }),
    });
    return { summary, archive: await archive() };
  } catch (error) {
    signal.throwIfAborted();
    if (!(error instanceof ChartError)) throw error;
    throw new ChartError(isUsersOwn ? `${what}: ${error.message}` : `Cannot use ${what}. ${error.message}`, error);
  }
}
