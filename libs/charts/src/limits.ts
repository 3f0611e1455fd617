const KiB = 1024;
const MiB = 1024 * KiB;

/** docs/charts.md lists these for users. Sizes are in bytes, times in milliseconds. */
export const limits = {
  packedChart: 32 * MiB,
  // Helm itself refuses a chart that is past `unpackedChart` or `chartFile`.
  unpackedChart: 100 * MiB,
  chartFile: 5 * MiB,
  chartYaml: 1 * MiB,
  chartFiles: 20_000,
  subchartDepth: 10,

  index: 128 * MiB,
  /** The longest part of an index that is parsed in one piece, which blocks the process meanwhile. */
  indexPiece: 8 * MiB,
  indexKept: 96 * MiB,
  versions: 250_000,

  registryAnswer: 4 * MiB,
  tagPages: 1000,
  redirects: 10,

  connectTime: 10_000,
  silenceTime: 30_000,
  fetchTime: 300_000,

  cachedArchives: 64 * MiB,
  cachedListings: 128 * MiB,
} as const;

export function formatSize(bytes: number): string {
  return `${bytes / MiB} MiB`;
}
