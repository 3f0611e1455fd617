import { AddressGuard, systemClock, type Clock } from '@belay/k8s';
import { LRUCache } from 'lru-cache';
import { sha256 } from './archive/digest';
import { Archives, type ArchiveCaller, type StoredChart } from './cache/archives';
import type { Download } from './cache/budget';
import { Listings } from './cache/listings';
import { SharedFetches } from './cache/shared-fetches';
import { describeUrl, permanent, quote } from './error';
import { artifactArchive, parseArtifactUrl, type Artifact, type ArtifactRelay } from './flux/artifact';
import { limits } from './limits';
import { registryOrigin } from './registry/registry-client';
import { resolveInRegistry, resolveReference } from './registry/resolve';
import { resolveInRepository } from './repository/resolve';
import { notThePinned, type ListedChart, type Lookup } from './source';
import { readCredentials, type SourceSecret } from './transport/credentials';
import { statusFailure } from './transport/failures';
import { HttpClient, isHttp } from './transport/http-client';
import { parseRange } from './versions/range';

export interface RepositoryChart {
  /** An http://, https:// or oci:// URL. */
  repository: string;
  name: string;
  /** A version, or a range in Helm's syntax. */
  version: string;
  /** `sha256:` and the hash of an OCI manifest or of an archive. */
  digest?: string;
  ignoreIndexDigest?: boolean;
  /** Speak to registries without TLS. */
  plainHttp?: boolean;
  credentials?: SourceSecret;
}

/** An archive that a user has put in the cluster. */
export interface PackagedChart {
  /** Changes whenever the archive may have. */
  key: string;
  /** Names it in messages. */
  what: string;
  digest?: string;
  read: (signal: AbortSignal) => Promise<Buffer>;
}

export interface ChartRequest extends ArchiveCaller {
  /** A listing (an index, tags, or what a tag points to) from before this wall time is fetched again. */
  notBefore: number;
  /** Whoever named the chart may reach link-local addresses, and the artifacts of any namespace. */
  isTrusted: boolean;
}

export interface ChartStoreOptions {
  clock?: Clock;
  /** Bounds the archives kept in memory. */
  cacheBytes?: number;
  /** Checks where the requests of untrusted callers lead. */
  guard?: AddressGuard;
}

/**
 * Fetches charts from HTTP repositories and OCI registries, within one budget. Callers with the same trust and the same
 * Secret, or none, share fetches, connections and what is cached; no others do.
 */
export class ChartStore {
  readonly #fetches: SharedFetches;
  readonly #listings: Listings;
  readonly #archives: Archives;
  readonly #guard: AddressGuard;
  // An evicted client may still be in use, so it is not closed: its connections end when they fall idle.
  readonly #clients = new LRUCache<string, HttpClient>({ maxSize: limits.cachedClients });
  readonly #authorizations = new LRUCache<string, string>({
    maxSize: limits.cachedTokens,
    sizeCalculation: (authorization) => 256 + authorization.length,
  });

  constructor({ clock = systemClock, guard = new AddressGuard(), cacheBytes }: ChartStoreOptions = {}) {
    this.#fetches = new SharedFetches(clock);
    this.#listings = new Listings(clock, this.#fetches);
    this.#archives = new Archives(this.#fetches, cacheBytes);
    this.#guard = guard;
  }

  /** The chart that `ref` means, or a ChartError. A cached listing that lacks the version is fetched again. */
  async resolve(ref: RepositoryChart, request: ChartRequest): Promise<ListedChart> {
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
    return resolve(this.#lookup(ref, repository, request), repository, ref.name, range);
  }

  /** The chart at `repository`, an oci:// URL that includes its name, with a tag that need be no version, or a digest. */
  async pull(
    ref: Pick<RepositoryChart, 'repository' | 'plainHttp' | 'credentials'>,
    reference: string,
    request: ChartRequest,
  ): Promise<ListedChart> {
    const url = parseRepository(ref.repository);
    if (isHttp(url) || !/^(\w[\w.-]{0,127}|sha256:[0-9a-f]{64})$/.test(reference))
      throw permanent(`${describeUrl(url)} with ${quote(reference)} is no reference to a chart in a registry.`);
    return resolveReference(this.#lookup(ref, url, request), url, reference);
  }

  /** The chart in the artifact of a Flux source. `request.isTrusted` is about the namespace of that source. */
  async openArtifact(artifact: Artifact, request: ChartRequest, relay?: ArtifactRelay): Promise<StoredChart> {
    const url = parseArtifactUrl(artifact);
    return this.#archives.chart(artifactArchive(this.#lookup({}, url, request), artifact, url, relay), request);
  }

  /** Reads an archive from elsewhere within the same budget and caches. */
  async open({ key, what, digest, read }: PackagedChart, caller: ArchiveCaller): Promise<StoredChart> {
    const pin = parsePin(digest);
    const download = async ({ signal }: { signal: AbortSignal }): Promise<Buffer> => {
      const archive = await read(signal);
      if (pin && sha256(archive) !== pin) throw notThePinned(what);
      return archive;
    };
    return this.#archives.chart(
      { key: JSON.stringify([key, pin]), what, host: '', isUsersOwn: true, download },
      caller,
    );
  }

  /** Fetches what a chart's schema refers to, with no credentials and within the same budget. It is not cached. */
  async fetchSchema(url: URL, limit: number, caller: Omit<ChartRequest, 'notBefore'>): Promise<Buffer> {
    const what = 'it';
    const lookup = this.#lookup({}, url, { ...caller, notBefore: 0 });
    const fetched = { key: lookup.key('schema', url.href), what, host: url.origin };
    const fetch = (download: Download): Promise<Buffer> =>
      lookup.http().fetch({ url, what, download }, (response) => {
        if (response.status !== 200) throw statusFailure(what, response.status);
        return lookup.http().bodyOf(response, limit);
      });
    return this.#fetches.run(fetched, caller, fetch, (body) => body);
  }

  /** The archive of a chart with this `key`, if it is in memory. */
  cachedArchive(key: string): Buffer | undefined {
    return this.#archives.cached(key);
  }

  /** Ends the fetches that are running. */
  async close(): Promise<void> {
    await this.#fetches.close();
    await Promise.all([...this.#clients.values()].map((client) => client.close()));
    this.#clients.clear();
  }

  #lookup(ref: Partial<RepositoryChart>, repository: URL, request: ChartRequest): Lookup {
    const { credentials, plainHttp = false, ignoreIndexDigest = false } = ref;
    const { notBefore, isTrusted } = request;
    const origin = isHttp(repository) ? repository.origin : registryOrigin(repository, plainHttp);
    const identity = identify(origin, credentials, isTrusted);
    const http = (): HttpClient => {
      const known = this.#clients.get(identity);
      if (known) return known;
      const client = new HttpClient(origin, readCredentials(credentials), isTrusted ? undefined : this.#guard);
      // A parsed certificate or Docker config takes a few times its text.
      const size = Object.values(credentials?.data ?? {}).reduce((sum, { length }) => sum + 4 * length, 32 * 1024);
      this.#clients.set(identity, client, { size });
      return client;
    };
    // A Secret that is not valid is refused before any wait.
    http();
    return {
      http,
      host: origin,
      caller: request,
      listings: this.#listings,
      archives: this.#archives,
      authorizations: this.#authorizations,
      key: (...parts) => sha256(JSON.stringify([identity, ...parts])),
      notBefore,
      plainHttp,
      pin: parsePin(ref.digest),
      ignoreIndexDigest,
    };
  }
}

function parsePin(digest: string | undefined): string | undefined {
  if (digest === undefined || /^sha256:[0-9a-f]{64}$/.test(digest)) return digest?.slice('sha256:'.length);
  throw permanent('spec.chart.digest must be "sha256:" and 64 hexadecimal digits.');
}

/**
 * Identifies a caller for the caches. The Secret's contents count, so a wrong password does not get what the right one
 * fetched.
 */
function identify(origin: string, secret: SourceSecret | undefined, isTrusted: boolean): string {
  const data = Object.entries(secret?.data ?? {}).map(([key, value]) => `${key}=${sha256(value)}`);
  return sha256(JSON.stringify([origin, isTrusted, secret?.scope, data.sort()]));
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
