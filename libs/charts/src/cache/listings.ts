import type { Clock } from '@belay/k8s';
import { ChartError } from '../error';
import { limits } from '../limits';
import type { Download } from './budget';
import { FairCache } from './fair-cache';
import type { Caller, Fetched, SharedFetches } from './shared-fetches';

/** An answer from a source that may change: an index, a list of tags, or what a tag points to. */
export interface ListingSource<T> extends Fetched {
  /** What `previous` returns must not be held during a wait: it may leave the cache, and nothing else counts it. */
  fetch(previous: () => T | undefined, download: Download): Promise<T>;
  /** Roughly how many bytes a value keeps in memory, if that can be more than a few. */
  sizeOf?(value: T): number;
}

export interface Timestamped<T> {
  value: T;
  /** Wall time at which the source was asked. */
  listedAt: number;
}

export interface Search<T, Found> {
  caller: Caller;
  /** A listing from before this wall time is fetched again. */
  notBefore: number;
  /** Tells this search from others in the same listing. */
  wanted: string;
  pick: (value: T) => Found | ChartError;
}

/** Searching a larger listing takes long enough for hundreds of searches in a row to hold up the process. */
const SMALL = 64 * 1024;
const NEVER = new AbortController().signal;

export class Listings {
  readonly #cache = new FairCache<Timestamped<unknown> & { expired?: boolean }>(limits.cachedListings);

  constructor(
    private readonly clock: Clock,
    private readonly fetches: SharedFetches,
  ) {}

  /** Picks a value from a listing. If a cached listing lacks what is wanted, it is fetched again before this throws. */
  async find<T, Found>(listing: ListingSource<T>, search: Search<T, Found>): Promise<Timestamped<Found>> {
    const { caller, notBefore, wanted, pick } = search;
    const cached = await this.#inTurn(this.#cache.sizeOf(listing.key), caller, () => {
      const entry = this.#cache.get(listing.key);
      if (!entry || entry.expired || entry.listedAt < notBefore) return undefined;
      return { value: pick(entry.value as T), listedAt: entry.listedAt };
    });
    if (cached && !(cached.value instanceof ChartError)) return { ...cached, value: cached.value };

    const missKey = JSON.stringify([listing.key, wanted]);
    this.fetches.throwIfJustFailed(missKey);
    const oldestAllowed = Math.min(notBefore, this.clock.now());
    const first = await this.#fetch(listing, search);
    // The fetch that we joined may have begun before the change that this caller is looking for.
    const { value, listedAt } = first.listedAt >= oldestAllowed ? first : await this.#fetch(listing, search);
    if (!(value instanceof ChartError)) return { value, listedAt };
    this.fetches.noteFailure(missKey, value);
    throw value;
  }

  /** Makes the next caller fetch a listing again, because the source has contradicted it. */
  expire({ key }: { key: string }): void {
    const cached = this.#cache.get(key);
    if (cached) cached.expired = true;
  }

  #fetch<T, Found>(
    listing: ListingSource<T>,
    { caller, pick }: Search<T, Found>,
  ): Promise<Timestamped<Found | ChartError>> {
    const fetch = async (download: Download): Promise<Timestamped<T> & { size: number }> => {
      const listedAt = this.clock.now();
      const value = await listing.fetch(() => this.#cache.get(listing.key)?.value as T | undefined, download);
      const size = 1024 + (listing.sizeOf?.(value) ?? 0);
      this.#cache.set(listing.key, { value, listedAt }, size, download.namespace);
      return { value, listedAt, size };
    };
    return this.fetches.run(listing, caller, fetch, ({ value, listedAt, size }) =>
      this.#inTurn(size, caller, () => ({ value: pick(value), listedAt })),
    );
  }

  /** Gives each search of a large listing its own turn of the event loop. */
  async #inTurn<T>(size: number, { namespace, signal = NEVER }: Caller, search: () => T): Promise<T> {
    return size <= SMALL ? search() : this.fetches.budget.inTurn(namespace, signal, search);
  }
}
