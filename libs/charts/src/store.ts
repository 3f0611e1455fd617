import { systemClock, type Clock, type Log } from '@belay/k8s';
import { LRUCache } from 'lru-cache';
import { sha256 } from './archive/digest';
import { Archives } from './cache/archives';
import { Listings } from './cache/listings';
import { SharedFetches } from './cache/shared-fetches';
import { permanent, quote } from './error';
import { registryOrigin } from './registry/registry-client';
import { resolveInRegistry } from './registry/resolve';
import { resolveInRepository } from './repository/resolve';
import type { ListedChart, Lookup } from './source';
import { readCredentials, type SourceSecret } from './transport/credentials';
import { HttpClient, isHttp } from './transport/http-client';
import { parseRange } from './versions/range';

export interface RepositoryChart {
  /** An http://, https:// or oci:// URL. */
  repository: string;
  name: string;
  /** A version, or a range in Helm's syntax. */
  version: string;
  /** Speak to registries without TLS. */
  plainHttp?: boolean;
  credentials?: SourceSecret;
}

/**
 * Fetches charts from HTTP repositories and OCI registries. Callers with the same Secret, or with none, share
 * fetches and what is cached; no others do.
 */
export class ChartStore {
  readonly #fetches: SharedFetches;
  readonly #listings: Listings;
  readonly #archives: Archives;
  // An evicted client may still be in use, so it is not closed: its connections end when they fall idle.
  readonly #clients = new LRUCache<string, HttpClient>({ max: 256 });
  readonly #authorizations = new LRUCache<string, string>({ max: 1024 });

  /** `cacheBytes` bounds the archives kept in memory. */
  constructor({ clock = systemClock, ...options }: { clock?: Clock; log?: Log; cacheBytes?: number } = {}) {
    this.#fetches = new SharedFetches(clock);
    this.#listings = new Listings(clock, this.#fetches);
    this.#archives = new Archives(this.#fetches, options);
  }

  /**
   * The chart that `ref` means, or a ChartError. A listing (an index, tags, or what a tag points to) from before
   * `notBefore`, in wall time, is fetched again, as is one that lacks the version.
   */
  async resolve(ref: RepositoryChart, { notBefore }: { notBefore: number }): Promise<ListedChart> {
    const repository = parseRepository(ref.repository);
    if (!/^\w[\w.+/-]{0,249}$/.test(ref.name) || ref.name.includes('/.')) {
      throw permanent(`spec.chart.name ${quote(ref.name)} is not the name of a chart.`);
    }
    const range = parseRange(ref.version.trim());
    if (!range) {
      throw permanent(
        `spec.chart.version ${quote(ref.version)} is neither a version nor a range such as "1.x" or ">=1.2, <2".`,
      );
    }
    const resolve = isHttp(repository) ? resolveInRepository : resolveInRegistry;
    return resolve(this.#lookup(ref, repository, notBefore), repository, ref.name, range);
  }

  /** Ends the fetches that are running. */
  async close(): Promise<void> {
    await this.#fetches.close();
    await Promise.all([...this.#clients.values()].map((client) => client.close()));
    this.#clients.clear();
  }

  #lookup({ credentials, plainHttp = false }: RepositoryChart, repository: URL, notBefore: number): Lookup {
    const origin = isHttp(repository) ? repository.origin : registryOrigin(repository, plainHttp);
    const caller = identify(origin, credentials);
    const http = this.#clients.get(caller) ?? new HttpClient(origin, readCredentials(credentials));
    this.#clients.set(caller, http);
    return {
      http,
      listings: this.#listings,
      archives: this.#archives,
      authorizations: this.#authorizations,
      key: (...parts) => sha256(JSON.stringify([caller, ...parts])),
      notBefore,
      plainHttp,
    };
  }
}

/**
 * Identifies a caller for the caches. The Secret's contents count, so a wrong password does not get what the right one
 * fetched.
 */
function identify(origin: string, secret: SourceSecret | undefined): string {
  const data = Object.entries(secret?.data ?? {}).map(([key, value]) => `${key}=${sha256(value)}`);
  return sha256(JSON.stringify([origin, secret?.scope, data.sort()]));
}

/** Its errors do not quote the URL, which may hold a password. */
function parseRepository(text: string): URL {
  const url = /^(https?|oci):\/\/[^/]/i.test(text) ? URL.parse(text) : null;
  if (!url) throw permanent('spec.chart.repository must be a URL that starts with https://, http:// or oci://.');
  if (url.username || url.password) {
    throw permanent('spec.chart.repository must not hold a user or password. Use spec.chart.secretRef.');
  }
  url.hash = '';
  return url;
}
