import { unescape } from 'node:querystring';
import type { AddressGuard } from '@belay/k8s';
import { request } from 'undici';
import type { Download } from '../cache/budget';
import { ChartError, permanent } from '../error';
import { artifactNamespaceOf } from '../flux/storage-path';
import { formatSize, limits } from '../limits';
import { Agents } from './agents';
import { basic, dockerLoginFor, type Login, type SourceCredentials } from './credentials';
import { connectionFailure, statusFailure } from './failures';

export interface HttpRequest {
  url: URL;
  /** Names it in messages. A URL that a server gave must not be part of it. */
  what: string;
  method?: 'GET' | 'HEAD' | 'POST';
  headers?: Record<string, string>;
  /** Sent to the origin of `url`, and to no other that it redirects to. So is `form`. */
  authorization?: string;
  form?: URLSearchParams;
  /** Also repeat it after a timeout or a server error that gives no Retry-After, as Helm does for a registry. */
  retriesServerErrors?: boolean;
  /** It is for the artifact of a Flux source in this namespace. No other guarded request may lead to an artifact. */
  sourceNamespace?: string;
  download: Download;
}

export interface HttpResponse {
  request: HttpRequest;
  status: number;
  /** A redirect led to another origin, which got no credentials and must get none. */
  isCrossOrigin: boolean;
  header(name: string): string | undefined;
  body: AsyncIterable<Buffer>;
}

const REDIRECTS = [301, 302, 303, 307, 308];

export function isHttp(url: URL): boolean {
  return url.protocol === 'https:' || url.protocol === 'http:';
}

/** Whether what is meant for `from` may go to `to`: the same origin, or the same host that has moved to HTTPS. */
export function isSameServer(from: URL, to: URL): boolean {
  const isUpgrade = from.protocol === 'http:' && to.protocol === 'https:' && from.hostname === to.hostname;
  return isUpgrade || from.origin === to.origin;
}

/** An HTTP client for one repository and one Secret. It sends the Secret's contents to no other origin. */
export class HttpClient {
  readonly #origin: URL;
  readonly #credentials: SourceCredentials;
  readonly #isGuarded: boolean;
  readonly #anonymous: Agents;
  readonly #withCertificate: Agents;

  constructor(origin: string, credentials: SourceCredentials, guard: AddressGuard | undefined) {
    this.#origin = new URL(origin);
    this.#credentials = credentials;
    this.#isGuarded = guard !== undefined;
    this.#anonymous = new Agents(credentials.tls, guard);
    this.#withCertificate = credentials.clientTls ? new Agents(credentials.clientTls, guard) : this.#anonymous;
  }

  /** The Authorization header that the Secret holds for a repository or an archive at `url`. */
  login(url: URL): string | undefined {
    return url.origin === this.#origin.origin ? this.registryLogin(url)?.basic : undefined;
  }

  /** A Docker config names its hosts, so it also serves a registry that an index points to. */
  registryLogin({ origin, host, pathname }: URL): Login | undefined {
    const { login, dockerLogins } = this.#credentials;
    if (login && origin === this.#origin.origin) return { basic: login };
    return dockerLoginFor(dockerLogins.get(host), pathname.replace(/^\/v2\//, '/'));
  }

  /** Follows redirects, waits out a rate limit, and hands the last response to `read`. What that leaves is dropped. */
  async fetch<T>(options: HttpRequest, read: (response: HttpResponse) => T | Promise<T>): Promise<T> {
    for (let retries = 0; ; retries++) {
      const outcome = await this.#follow(options, async (response) => {
        const wait = retries < limits.retries ? waitBeforeRetry(response, retries) : undefined;
        return wait === undefined ? { result: await read(response) } : { wait };
      });
      if (outcome.wait === undefined) return outcome.result;
      await options.download.sleep(outcome.wait);
    }
  }

  /** The body of a response that must be a 200, and within the limit. The download holds `held` bytes beside it. */
  async bodyOf(response: HttpResponse, limit: number, held = 0): Promise<Buffer> {
    if (response.status !== 200) throw this.errorFor(response);
    const { what, download } = response.request;
    const announced = Number(response.header('content-length') ?? 0) || 0;
    // One buffer takes all chunks, because a server can make them so small that each costs more than it holds.
    let body = Buffer.alloc(0);
    let size = 0;
    const makeRoom = async (needed: number): Promise<void> => {
      if (needed > limit) throw permanent(`Cannot fetch ${what}: it is larger than ${formatSize(limit)}.`);
      const allowed = (await download.reserve(held + needed)) - held;
      const larger = Buffer.allocUnsafeSlow(needed === announced ? needed : Math.max(needed, Math.min(limit, allowed)));
      body.copy(larger, 0, 0, size);
      body = larger;
    };
    await makeRoom(announced);
    for await (const chunk of response.body) {
      if (size + chunk.length > body.length) await makeRoom(size + chunk.length);
      size += chunk.copy(body, size);
    }
    return size === body.length ? body : Buffer.from(body.subarray(0, size));
  }

  /** The error for a response with an unexpected status. */
  errorFor(response: HttpResponse, advice?: string): ChartError {
    const { request, status } = response;
    const isDenied = status === 401 || status === 403;
    return statusFailure(
      request.what,
      status,
      isDenied ? this.#adviseOnAccess(response) : advice,
      retryAfter(response),
    );
  }

  async close(): Promise<void> {
    await Promise.all([this.#anonymous.close(), this.#withCertificate.close()]);
  }

  async #follow<T>(options: HttpRequest, read: (response: HttpResponse) => Promise<T>): Promise<T> {
    const { what, method = 'GET', form } = options;
    const { signal } = options.download;
    let [url, home] = [options.url, options.url];
    let isCrossOrigin = false;
    try {
      for (let redirects = 0; redirects <= limits.redirects; redirects++) {
        // After a redirect to another origin, every later request is anonymous, even one back to the first origin.
        // Otherwise that other server could choose what is fetched with the credentials.
        isCrossOrigin ||= !isSameServer(home, url);
        home = url;
        if (isCrossOrigin && form) throw permanent(`Cannot fetch ${what}: it redirects to another origin.`);
        if (this.#isGuarded) checkArtifactPath(url, options);
        const isOwn = options.url.origin === this.#origin.origin && !isCrossOrigin;
        const authorization = (isCrossOrigin ? undefined : options.authorization) ?? loginInUrl(url);
        const { statusCode, headers, body } = await request(url, {
          method,
          signal,
          body: form?.toString(),
          headers: {
            'user-agent': 'belay',
            ...options.headers,
            ...(form && { 'content-type': 'application/x-www-form-urlencoded' }),
            ...(authorization && { authorization }),
          },
          dispatcher: await (isOwn ? this.#withCertificate : this.#anonymous).for(url, signal),
        });
        // The connection can fail while the download waits for the budget, before anything reads the body.
        body.on('error', () => undefined);
        const header = (name: string): string | undefined => [headers[name] ?? []].flat().join(', ') || undefined;
        try {
          const location = REDIRECTS.includes(statusCode) ? header('location') : undefined;
          if (!location) return await read({ request: options, status: statusCode, isCrossOrigin, header, body });
          const next = URL.parse(location, url.href);
          if (!next || !isHttp(next)) throw permanent(`Cannot fetch ${what}: it redirects to a URL that is not HTTP.`);
          url = next;
        } finally {
          body.destroy();
        }
      }
    } catch (error) {
      signal.throwIfAborted();
      throw error instanceof ChartError ? error : connectionFailure(what, error, options.sourceNamespace !== undefined);
    }
    throw permanent(`Cannot fetch ${what}: it redirects more than ${limits.redirects} times.`);
  }

  #adviseOnAccess({ request: { url, sourceNamespace }, isCrossOrigin }: HttpResponse): string {
    if (sourceNamespace !== undefined) return 'Belay sends no credentials for an artifact.';
    const { scope, dockerLogins } = this.#credentials;
    if (!scope) return 'If it is private, name a Secret with credentials in spec.chart.secretRef.';
    const isListed = dockerLogins.has(url.host);
    if (isCrossOrigin || (url.origin !== this.#origin.origin && !isListed)) {
      return `That answer came from another origin than ${this.#origin.origin}, which alone gets the credentials.`;
    }
    if (this.registryLogin(url)) return `Check the credentials in Secret ${scope}.`;
    return `Secret ${scope} has no password for ${isListed ? 'this path of ' : ''}${url.host}.`;
  }
}

/** Belay may be let through to source-controller, and must not fetch one tenant's artifacts for another. */
function checkArtifactPath(url: URL, { what, sourceNamespace }: HttpRequest): void {
  const namespace = artifactNamespaceOf(url);
  if (namespace === undefined || namespace === sourceNamespace) return;
  throw permanent(
    sourceNamespace === undefined
      ? `Cannot fetch ${what}: it leads to the artifact of a Flux source. Name that source in spec.chart.sourceRef.`
      : `Cannot fetch ${what}: its URL leads to an artifact of another namespace.`,
  );
}

/** An index or a redirect may put a user and password in a URL, and Helm then sends them. */
export function loginInUrl({ username, password }: URL): string | undefined {
  return username || password ? basic(`${unescape(username)}:${unescape(password)}`) : undefined;
}

/** Returns undefined if the request is not to be repeated within this fetch. */
function waitBeforeRetry(response: HttpResponse, retries: number): number | undefined {
  const { status, request } = response;
  const backoff = Math.min(250 * 2 ** retries, 3000);
  const asked = retryAfter(response);
  if (asked !== undefined) return asked <= limits.retryAfter ? Math.max(asked, backoff) : undefined;
  return request.retriesServerErrors && (status === 408 || status === 429 || status >= 500) ? backoff : undefined;
}

/** In milliseconds. A date is compared with the server's own clock. */
export function retryAfter(response: Pick<HttpResponse, 'status' | 'header'>): number | undefined {
  const value = response.status === 429 || response.status === 503 ? response.header('retry-after') : undefined;
  if (value === undefined) return undefined;
  const now = Date.parse(response.header('date') ?? '') || Date.now();
  const wait = /^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - now;
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}
