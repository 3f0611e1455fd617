const KiB = 1024;
const MiB = 1024 * KiB;

/** docs/reference/limits.md lists these for users. Sizes are in bytes, times in milliseconds. */
export const limits = {
  packedChart: 32 * MiB,
  // Helm itself refuses a chart that is past `unpackedChart`, `chartFile` or `tarHeader`.
  unpackedChart: 100 * MiB,
  chartFile: 5 * MiB,
  tarHeader: 1 * MiB,
  chartYaml: 1 * MiB,
  chartFiles: 20_000,
  path: 4 * KiB,
  allPaths: 3 * MiB,
  subchartDepth: 10,
  /** A packed subchart together with those that it is packed in, which are all in memory at once. */
  nestedSubcharts: 8 * MiB,

  index: 128 * MiB,
  /** The longest part of an index that is parsed in one piece, which blocks the process meanwhile. */
  indexPiece: 2 * MiB,
  yamlNodes: 400_000,
  /** Roughly the characters that the aliases of one piece may stand for. */
  yamlAliases: 16 * MiB,
  /** The memory that is kept of one index or list of tags. */
  listing: 30 * MiB,
  versions: 250_000,
  registryAnswer: 4 * MiB,
  tokenAnswer: 128 * KiB,
  tagPages: 1000,
  /** The manifests that are read below one image index. */
  manifests: 32,
  redirects: 10,
  retries: 5,

  connectTime: 10_000,
  silenceTime: 30_000,
  /** A longer Retry-After ends the fetch, and delays the next one. */
  retryAfter: 30_000,
  /** How long a download that has begun may wait for a place in a larger class. */
  budgetWait: 60_000,
  fetchTime: 300_000,

  /** How many downloads of each size may be in flight. */
  downloads: [
    { bytes: 1 * MiB, count: 32 },
    { bytes: 6 * MiB, count: 5 },
    { bytes: 34 * MiB, count: 2 },
  ],
  /** Of one namespace from one host. */
  downloadsPerHost: 8,
  unpacking: 2,

  cachedArchives: 40 * MiB,
  cachedListings: 36 * MiB,
  cachedSummaries: 5 * MiB,
  cachedClients: 6 * MiB,
  cachedTokens: 2 * MiB,
} as const;

export function formatSize(bytes: number): string {
  return bytes < MiB ? `${bytes / KiB} KiB` : `${bytes / MiB} MiB`;
}
