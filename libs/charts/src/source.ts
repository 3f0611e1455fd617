import type { Chart } from './archive/chart';
import type { Archives } from './cache/archives';
import type { Listings } from './cache/listings';
import type { HttpClient } from './transport/http-client';

/** What one call to `resolve` works with, whichever kind of source it asks. */
export interface Lookup {
  http: HttpClient;
  listings: Listings;
  archives: Archives;
  /** Bearer tokens and other answers to a registry's challenge, by cache key. */
  authorizations: { get(key: string): string | undefined; set(key: string, authorization: string): unknown };
  /** A cache key that only callers with the same repository origin and the same Secret can make. */
  key(...parts: string[]): string;
  notBefore: number;
  plainHttp: boolean;
}

export interface ListedChart {
  chart: Chart;
  /** The wall time of the oldest listing that was used to find the chart. */
  listedAt: number;
}
