import * as z from 'zod';
import { metadataSchema } from '../archive/chart';
import { permanent } from '../error';
import { formatSize, limits } from '../limits';

export interface IndexEntry {
  version: string;
  url: string;
  /** The hash of the archive's bytes, in hex. */
  sha256?: string;
}

// Aliases can give every entry the same huge value, so no check here may take time that grows with one.
const entrySchema = metadataSchema.extend({
  // Helm uses only the first URL.
  urls: z.preprocess(
    (urls): unknown => (Array.isArray(urls) ? urls[0] : undefined),
    z.string().refine((url) => url.length > 0 && url.length <= 8192),
  ),
  digest: z.string().nullish(),
});

/** Collects the names, versions, URLs and digests in an index. Its other fields, which make up most of it, are dropped. */
export class IndexEntries {
  readonly charts = new Map<string, IndexEntry[]>();
  /** Roughly how many bytes of memory the entries take. */
  size = 0;
  #count = 0;
  /** An alias repeats one value, and a piece of an index can hold 250,000 of them. */
  readonly #known = new WeakMap<object, IndexEntry | undefined>();

  constructor(private readonly what: string) {}

  /** Skips an invalid entry, as Helm does: one bad upload must not break a whole repository. */
  add(chart: string, value: unknown): void {
    if (++this.#count > limits.versions) throw permanent(`${this.what} lists more than ${limits.versions} versions.`);
    const entry = this.#read(value);
    if (!entry) return;
    const { version, url } = entry;
    const entries = this.charts.get(chart);
    if (entries) entries.push(entry);
    else this.charts.set(detached(chart), [entry]);
    this.size += 160 + version.length + memoryOf(url) + (entries ? 0 : 300 + memoryOf(chart));
    if (this.size > limits.listing) {
      throw permanent(`The names, versions and URLs in ${this.what} take more than ${formatSize(limits.listing)}.`);
    }
  }

  #read(value: unknown): IndexEntry | undefined {
    if (typeof value !== 'object' || value === null || !('urls' in value)) return undefined;
    if (!this.#known.has(value)) this.#known.set(value, parseEntry(value));
    return this.#known.get(value);
  }
}

function parseEntry(value: object): IndexEntry | undefined {
  const parsed = entrySchema.safeParse(value);
  if (!parsed.success) return undefined;
  const { version, urls: url, digest } = parsed.data;
  const sha256 = /^(?:sha256:)?([0-9a-f]{64})$/i.exec(digest ?? '')?.[1]?.toLowerCase();
  return detached({ version, url, sha256 });
}

/** Parsed strings are slices that would keep the text around them in memory. */
function detached<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T;
}

function memoryOf(text: string): number {
  return /[^ -~]/.test(text) ? 2 * text.length : text.length;
}
