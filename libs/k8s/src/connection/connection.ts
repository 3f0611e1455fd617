import http from 'node:http';
import https from 'node:https';
import { createSecureContext, type SecureContext } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { abortable, onAbort } from '../abort';
import { messageOf, ServerRefused, Unreachable } from '../errors';
import { AddressGuard, AddressRefused } from '../network/address-guard';
import { proxyFor } from '../network/proxy';
import { forwardingHeaders, requestTarget, trusting, type Route } from '../network/tunnel';
import { createAgent, POOLED, UNPOOLED } from './agent';
import { Credentials, withCertificatesInline, type Credential } from './credentials';
import { formatKubeconfig, impersonating, type KubeContext, type UserConfig } from './kubeconfig';
import { loadContext, type LoadOptions } from './load';
import { relayTo } from './relay';
import { describeUnquoted } from './unquoted';
import { untrustedContext } from './untrusted';

const MIB = 1024 * 1024;
const TCP_PROBE_AFTER = 30_000;

export interface Outgoing {
  method: string;
  /** Encoded, with its query. */
  path: string;
  headers: http.OutgoingHttpHeaders;
  body?: string;
  impersonate?: string;
  /** Set for a watch, which gets its own socket outside the pool. */
  longLived?: boolean;
  /** Ends the exchange, the reading of the response included. */
  signal: AbortSignal;
}

/** The server closed a kept-alive socket as it was being reused. Most likely it never read the request. */
export class StaleSocket extends Unreachable {}

export interface UntrustedOptions {
  /** Refuses link-local addresses by default. `false` is for a kubeconfig from a trusted namespace. */
  guard?: AddressGuard | false;
}

type Certificates = Pick<Credential, 'ca' | 'cert' | 'key'>;

interface Setup {
  kubeContext: KubeContext;
  route: Route;
  trusted: boolean;
  attended?: boolean;
}

/** One API server, the credentials for it and a pool of sockets. */
export class Connection {
  readonly server: string;
  /** The namespace of the context, or of the pod. */
  readonly namespace: string | undefined;
  /** The most that one response, or all the pages of one list from an untrusted server, may hold. */
  readonly maxBytes: number;
  readonly trusted: boolean;
  readonly #setup: Setup;
  readonly #credentials: Credentials;
  readonly #calls: http.Agent;
  readonly #watches: http.Agent;
  readonly #open = new Set<(reason: Error) => void>();
  readonly #closing = new AbortController();
  #tls: { of: Certificates; context: SecureContext } | undefined;

  private constructor(setup: Setup, credentials?: Credentials) {
    const { kubeContext, route, trusted, attended = false } = setup;
    const { cluster } = kubeContext;
    const { signal } = this.#closing;
    this.server = cluster.server;
    this.namespace = kubeContext.namespace;
    this.trusted = trusted;
    this.maxBytes = (trusted ? 500 : 32) * MIB;
    this.#setup = setup;
    this.#credentials = credentials ?? new Credentials(kubeContext, { attended, signal });
    const tls = { servername: cluster['tls-server-name'], rejectUnauthorized: !cluster['insecure-skip-tls-verify'] };
    this.#calls = createAgent(route, { ...POOLED, ...tls }, signal);
    this.#watches = createAgent(route, { ...UNPOOLED, ...tls }, signal);
  }

  /** The named kubeconfig, else the pod's ServiceAccount, else ~/.kube/config. Throws InvalidKubeconfig. */
  static load(options: LoadOptions = {}): Connection {
    const kubeContext = loadContext(options);
    return new Connection({ kubeContext, route: routeOf(kubeContext), trusted: true, attended: options.attended });
  }

  /** A kubeconfig from a user's Secret. Throws InvalidKubeconfig if it would run a program or read a file. */
  static fromUntrusted(text: string, { guard = new AddressGuard() }: UntrustedOptions = {}): Connection {
    const kubeContext = untrustedContext(text);
    return new Connection({ kubeContext, route: routeOf(kubeContext, guard || undefined), trusted: false });
  }

  /** The same credentials with sockets of their own, for requests that must not queue behind others. */
  fork(): Connection {
    return new Connection(this.#setup, this.#credentials);
  }

  /**
   * A kubeconfig with this context alone, for another program. A token file stays a path, so that it can rotate. If
   * addresses are guarded, it works only on this machine, and for as long as this connection is kept.
   */
  async toKubeconfig({ impersonate }: { impersonate?: string } = {}): Promise<string> {
    const { route } = this.#setup;
    const kubeContext = await withCertificatesInline(this.#setup.kubeContext);
    const { cluster, user } = kubeContext;
    const ca = cluster['certificate-authority-data'];
    const trust = { ca: ca && Buffer.from(ca, 'base64'), rejectUnauthorized: !cluster['insecure-skip-tls-verify'] };
    // A kubeconfig knows only socks5, which to Go is the same as socks5h.
    const proxy = route.serverGuard ? await relayTo(route, trust) : route.proxy?.href.replace(/^socks5h:/, 'socks5:');
    return formatKubeconfig({
      ...kubeContext,
      cluster: { ...cluster, 'proxy-url': proxy },
      user: impersonating(user.exec ? withoutPlugin(user, await this.#credentials.get()) : user, impersonate),
    });
  }

  /** Returns a function that tells whether a person may have been signing in at any time since this call. */
  watchPrompts(): () => boolean {
    return this.#credentials.watchPrompts();
  }

  /** Ends what is under way and refuses what comes later. */
  close(): void {
    const closed = this.#failure('the connection was closed');
    this.#closing.abort(closed);
    for (const end of this.#open) end(closed);
    this.#calls.destroy();
    this.#watches.destroy();
  }

  /**
   * Sends one request, and resolves at the response's headers. After a 401 it tries once more if the credential has
   * changed.
   */
  async send(outgoing: Outgoing): Promise<http.IncomingMessage> {
    const credential = await abortable(this.#credentials.get(), outgoing.signal);
    const response = await this.#exchange(outgoing, credential);
    if (response.statusCode !== 401) return response;
    response.destroy();
    if (!(await abortable(this.#credentials.renew(credential), outgoing.signal))) return response;
    return this.#exchange(outgoing, await abortable(this.#credentials.get(), outgoing.signal));
  }

  #exchange(outgoing: Outgoing, { authorization, ca, cert, key }: Credential): Promise<http.IncomingMessage> {
    const { kubeContext, route } = this.#setup;
    const url = route.server;
    try {
      route.serverGuard?.checkLiteral(url);
    } catch (error) {
      return Promise.reject(this.#networkFailure(error));
    }
    return new Promise((resolve, reject) => {
      outgoing.signal.throwIfAborted();
      this.#closing.signal.throwIfAborted();
      const request = (url.protocol === 'https:' ? https : http).request(url, {
        method: outgoing.method,
        path: requestTarget(route, url.pathname.replace(/\/$/, '') + outgoing.path),
        headers: {
          ...outgoing.headers,
          ...(authorization && { authorization }),
          ...forwardingHeaders(route),
          ...impersonationHeaders(impersonating(kubeContext.user, outgoing.impersonate)),
        },
        agent: outgoing.longLived ? this.#watches : this.#calls,
        ...trusting(ca),
        cert,
        key,
        ...(outgoing.longLived && url.protocol === 'https:' && { secureContext: this.#contextFor({ ca, cert, key }) }),
      });
      // A request that still waits for a socket reports nothing when it is destroyed.
      const end = (reason: Error): void => {
        reject(reason);
        request.destroy();
        forget();
      };
      const stopListening = onAbort(outgoing.signal, end);
      const forget = (): void => {
        stopListening();
        this.#open.delete(end);
      };
      let answered = false;
      this.#open.add(end);
      request.on('close', () => {
        // An answer that switches protocols ends the request with neither a response nor an error.
        if (!answered) reject(this.#failure('it hung up'));
        forget();
      });
      request.on('response', (response) => {
        if (outgoing.longLived) response.socket.setKeepAlive(true, TCP_PROBE_AFTER);
        answered = true;
        resolve(response);
      });
      request.on('error', (error: NodeJS.ErrnoException) => {
        const failure = this.#networkFailure(error);
        const stale = request.reusedSocket && (error.code === 'ECONNRESET' || error.code === 'EPIPE');
        end(stale ? new StaleSocket(failure.message) : failure);
      });
      request.end(outgoing.body);
    });
  }

  /** Node would parse the certificates again for each socket, and hundreds of watches would each hold a copy. */
  #contextFor(of: Certificates): SecureContext {
    if (!this.#tls || !isDeepStrictEqual(this.#tls.of, of))
      this.#tls = { of, context: createSecureContext({ ...trusting(of.ca), cert: of.cert, key: of.key }) };
    return this.#tls.context;
  }

  #networkFailure(error: unknown): Unreachable {
    if (error instanceof AddressRefused) return new ServerRefused(error.message);
    const { kubeContext, route, trusted } = this.#setup;
    const name = kubeContext.cluster['tls-server-name'] ?? route.server.hostname;
    return this.#failure(trusted ? messageOf(error) : describeUnquoted(error, name));
  }

  #failure(cause: string): Unreachable {
    return new Unreachable(`Cannot reach the API server at ${this.server}${describeProxy(this.#setup)}: ${cause}`);
  }
}

/** As with kubectl, a `proxy-url` counts before the environment, and NO_PROXY does not apply to it. */
function routeOf({ cluster }: KubeContext, guard?: AddressGuard): Route {
  const server = new URL(cluster.server);
  const named = cluster['proxy-url'];
  return named
    ? { server, proxy: new URL(named), serverGuard: guard, proxyGuard: guard }
    : { server, proxy: proxyFor(server, process.env), serverGuard: guard };
}

/** The operator's proxy is not named to a tenant. */
function describeProxy({ kubeContext, route: { server, proxy } }: Setup): string {
  if (!proxy) return '';
  if (kubeContext.cluster['proxy-url']) return ` through the proxy ${proxy.host}`;
  return ` through ${server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY'} (NO_PROXY does not list it)`;
}

/** Another program would run the plugin again, with no terminal and without this process's environment. */
function withoutPlugin(user: UserConfig, { authorization, cert, key }: Credential): UserConfig {
  const encode = (pem?: string): string | undefined => pem && Buffer.from(pem).toString('base64');
  return {
    ...user,
    exec: undefined,
    token: /^Bearer (.*)/.exec(authorization ?? '')?.[1],
    'client-certificate-data': encode(cert),
    'client-key-data': encode(key),
  };
}

function impersonationHeaders(user: UserConfig): http.OutgoingHttpHeaders {
  const headers: http.OutgoingHttpHeaders = {};
  if (user.as) headers['impersonate-user'] = user.as;
  if (user['as-uid']) headers['impersonate-uid'] = user['as-uid'];
  if (user['as-groups']?.length) headers['impersonate-group'] = user['as-groups'];
  for (const [name, values] of Object.entries(user['as-user-extra'] ?? {})) {
    headers[`impersonate-extra-${encodeURIComponent(name)}`] = values;
  }
  return headers;
}
