import type { Clock } from '@belay/k8s';
import { LRUCache } from 'lru-cache';
import { ChartError } from '../error';
import { limits } from '../limits';
import type { SharedFetches } from './shared-fetches';

/** An answer from a source that may change: an index, a list of tags, or what a tag points to. */
export interface ListingSource<T> {
  /** The cache key, which covers the credentials that fetch it. One key must always stand for one type of value. */
  key: string;
  /** Names it in messages. */
  what: string;
  fetch(previous: T | undefined, signal: AbortSignal): Promise<T>;
  /** Roughly how many bytes a value keeps in memory, if that can be more than a few. */
  sizeOf?(value: T): number;
}

export interface Timestamped<T> {
  value: T;
  /** Wall time at which the source was asked. */
  listedAt: number;
}

export class Listings {
  readonly #cache = new LRUCache<string, Timestamped<unknown> & { expired?: boolean }>({
    maxSize: limits.cachedListings,
  });

  constructor(
    private readonly clock: Clock,
    private readonly fetches: SharedFetches,
  ) {}

  async get<T>(listing: ListingSource<T>, notBefore: number): Promise<Timestamped<T>> {
    return this.#cached(listing, notBefore) ?? this.#refresh(listing, notBefore);
  }

  /**
   * Picks a value from a listing. If a cached listing lacks what is `wanted`, it is fetched again before this throws.
   */
  async find<T, Found>(
    listing: ListingSource<T>,
    notBefore: number,
    wanted: string,
    pick: (value: T) => Found | ChartError,
  ): Promise<Timestamped<Found>> {
    const cached = this.#cached(listing, notBefore);
    if (cached) {
      const value = pick(cached.value);
      if (!(value instanceof ChartError)) return { value, listedAt: cached.listedAt };
    }

    const missKey = JSON.stringify([listing.key, wanted]);
    this.fetches.throwIfJustFailed(missKey);
    const fresh = await this.#refresh(listing, notBefore);
    const value = pick(fresh.value);
    if (!(value instanceof ChartError)) return { value, listedAt: fresh.listedAt };
    this.fetches.noteFailure(missKey, value);
    throw value;
  }

  /** Makes the next caller fetch a listing again, because the source has contradicted it. */
  expire({ key }: { key: string }): void {
    const cached = this.#cache.peek(key);
    if (cached) cached.expired = true;
  }

  #cached<T>(listing: ListingSource<T>, notBefore: number): Timestamped<T> | undefined {
    const cached = this.#cache.get(listing.key);
    return cached && !cached.expired && cached.listedAt >= notBefore ? (cached as Timestamped<T>) : undefined;
  }

  async #refresh<T>(listing: ListingSource<T>, notBefore: number): Promise<Timestamped<T>> {
    const oldestAllowed = Math.min(notBefore, this.clock.now());
    const listed = await this.#fetch(listing);
    // The fetch that we joined may have begun before the change that this caller is looking for.
    return listed.listedAt >= oldestAllowed ? listed : this.#fetch(listing);
  }

  #fetch<T>(listing: ListingSource<T>): Promise<Timestamped<T>> {
    return this.fetches.run(listing.key, listing.what, async (signal) => {
      const listedAt = this.clock.now();
      const value = await listing.fetch(this.#cache.get(listing.key)?.value as T | undefined, signal);
      this.#cache.set(listing.key, { value, listedAt }, { size: 4096 + (listing.sizeOf?.(value) ?? 0) });
      return { value, listedAt };
    });
  }
}
