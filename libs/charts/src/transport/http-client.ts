import type { SecureContext } from 'node:tls';
import { EnvHttpProxyAgent, request, type Dispatcher } from 'undici';
import { ChartError, describeUrl, permanent } from '../error';
import { formatSize, limits } from '../limits';
import type { SourceCredentials } from './credentials';
import { connectionFailure, statusFailure } from './failures';

export interface HttpRequest {
  url: URL;
  method?: 'GET' | 'HEAD';
  headers?: Record<string, string>;
  /** Sent to the origin of `url`, and to no other that it redirects to. */
  authorization?: string;
  signal: AbortSignal;
}

export interface HttpResponse {
  /** The URL that was requested, not that of a redirect, which may be signed and differ each time. */
  url: URL;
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

/** An HTTP client for one repository and one Secret. It sends the Secret's contents to no other origin. */
export class HttpClient {
  readonly #origin: string;
  readonly #credentials: SourceCredentials;
  readonly #anonymous: Dispatcher;
  readonly #withCertificate: Dispatcher;

  constructor(origin: string, credentials: SourceCredentials) {
    this.#origin = origin;
    this.#credentials = credentials;
    this.#anonymous = createAgent(credentials.tls);
    this.#withCertificate = credentials.clientTls ? createAgent(credentials.clientTls) : this.#anonymous;
  }

  /** The Authorization header that the Secret holds for a repository or an archive at `url`. */
  login(url: URL): string | undefined {
    return url.origin === this.#origin ? (this.#credentials.login ?? this.registryLogin(url)) : undefined;
  }

  /** A Docker config names its hosts, so it also serves a registry that an index points to. */
  registryLogin(url: URL): string | undefined {
    const { login, dockerLogins } = this.#credentials;
    return (url.origin === this.#origin ? login : undefined) ?? dockerLogins.get(url.host);
  }

  /** Follows redirects and hands the last response to `read`. Whatever that leaves unread is dropped. */
  async fetch<T>(options: HttpRequest, read: (response: HttpResponse) => T | Promise<T>): Promise<T> {
    const { method = 'GET', authorization, signal } = options;
    let url = options.url;
    let isCrossOrigin = false;
    try {
      for (let redirects = 0; redirects <= limits.redirects; redirects++) {
        // After a redirect to another origin, every later request is anonymous, even one back to the first origin.
        // Otherwise that other server could choose what is fetched with the credentials.
        isCrossOrigin ||= url.origin !== options.url.origin;
        const { statusCode, headers, body } = await request(url, {
          method,
          signal,
          headers: {
            'user-agent': 'belay',
            ...options.headers,
            ...(authorization && !isCrossOrigin && { authorization }),
          },
          dispatcher: url.origin === this.#origin && !isCrossOrigin ? this.#withCertificate : this.#anonymous,
        });
        const header = (name: string): string | undefined => [headers[name] ?? []].flat().join(', ') || undefined;
        try {
          const location = REDIRECTS.includes(statusCode) ? header('location') : undefined;
          if (!location) return await read({ url: options.url, status: statusCode, isCrossOrigin, header, body });
          const next = URL.parse(location, url.href);
          if (!next || !isHttp(next))
            throw permanent(`${describeUrl(options.url)} redirects to a URL that is not HTTP.`);
          url = next;
        } finally {
          body.on('error', () => undefined).destroy();
        }
      }
    } catch (error) {
      signal.throwIfAborted();
      throw error instanceof ChartError ? error : connectionFailure(options.url, error);
    }
    throw permanent(`${describeUrl(options.url)} redirects more than ${limits.redirects} times.`);
  }

  /** The body of a response that must be a 200, and within the limit. */
  async bodyOf(response: HttpResponse, limit: number): Promise<Buffer> {
    if (response.status !== 200) throw this.errorFor(response);
    const tooLarge = (): ChartError => permanent(`${describeUrl(response.url)} is larger than ${formatSize(limit)}.`);
    if (Number(response.header('content-length')) > limit) throw tooLarge();
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of response.body) {
      size += chunk.length;
      if (size > limit) throw tooLarge();
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }

  /** The error for a response with an unexpected status. */
  errorFor(response: HttpResponse, advice?: string): ChartError {
    const isDenied = response.status === 401 || response.status === 403;
    return statusFailure(response.url, response.status, isDenied ? this.#adviseOnAccess(response) : advice);
  }

  async close(): Promise<void> {
    await Promise.all([...new Set([this.#anonymous, this.#withCertificate])].map((agent) => agent.destroy()));
  }

  #adviseOnAccess({ url, isCrossOrigin }: HttpResponse): string {
    const { scope, login, dockerLogins } = this.#credentials;
    if (!scope) return 'If it is private, name a Secret with credentials in spec.chart.secretRef.';
    if (isCrossOrigin || (url.origin !== this.#origin && !dockerLogins.has(url.host))) {
      return `That answer came from another origin than ${this.#origin}, which alone gets the credentials.`;
    }
    if (!login && !dockerLogins.has(url.host)) return `Secret ${scope} has no password for ${url.host}.`;
    return `Check the credentials in Secret ${scope}.`;
  }
}

function createAgent(secureContext: SecureContext | undefined): Dispatcher {
  const tls = { secureContext, timeout: limits.connectTime };
  const noProxy = process.env['no_proxy'] ?? process.env['NO_PROXY'] ?? '';
  try {
    return new EnvHttpProxyAgent({
      connect: tls,
      requestTls: tls,
      headersTimeout: limits.silenceTime,
      bodyTimeout: limits.silenceTime,
      // As in Helm, loopback never goes through a proxy, and plain HTTP is not tunnelled.
      noProxy: noProxy === '*' ? noProxy : `${noProxy},localhost,127.0.0.1,[::1]`,
      proxyTunnel: false,
    });
  } catch {
    throw permanent("HTTPS_PROXY or HTTP_PROXY in Belay's environment is not a URL such as http://proxy:3128.");
  }
}
