import type { ArchiveCaller, Archives, StoredChart } from './cache/archives';
import type { Listings } from './cache/listings';
import { permanent, type ChartError } from './error';
import type { HttpClient } from './transport/http-client';

/** What one call to `resolve` works with, whichever kind of source it asks. */
export interface Lookup {
  /** Call it for each request, so that a caller that waits keeps no client outside the cache. */
  http(): HttpClient;
  /** The repository's host. */
  host: string;
  caller: ArchiveCaller;
  listings: Listings;
  archives: Archives;
  /** Bearer tokens and other answers to a registry's challenge, by cache key. */
  authorizations: {
    get(key: string): string | undefined;
    set(key: string, authorization: string): unknown;
    delete(key: string): unknown;
  };
  /** A cache key that only callers with the same repository origin, Secret and trust can make. */
  key(...parts: string[]): string;
  notBefore: number;
  plainHttp: boolean;
  /** The hex of `spec.chart.digest`. */
  pin: string | undefined;
  ignoreIndexDigest: boolean;
}

export interface ListedChart {
  chart: StoredChart;
  /** The wall time of the oldest listing that was used to find the chart. */
  listedAt: number;
  /** In a registry: the digest of the manifest. */
  manifest?: string;
}

export const IGNORING_INDEX = 'If this lasts, rebuild the index, or set spec.chart.ignoreIndexDigest to true.';

export function notThePinned(what: string): ChartError {
  return permanent(`Cannot use ${what}: it does not have the digest in spec.chart.digest.`);
}
