import http from 'node:http';
import https from 'node:https';
import { abortable, onAbort } from '../abort';
import { messageOf, Unreachable } from '../errors';
import { createAgent, POOLED, UNPOOLED } from './agent';
import { Credentials, withCertificatesInline } from './credentials';
import { formatKubeconfig, impersonating, type KubeContext, type UserConfig } from './kubeconfig';
import { loadContext, type LoadOptions } from './load';
import type { Credential } from './plugins';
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

/** One API server, the credentials for it and a pool of sockets. */
export class Connection {
  readonly server: string;
  /** The namespace of the context, or of the pod. */
  readonly namespace: string | undefined;
  /** The most that one response, or all the pages of one list from an untrusted server, may hold. */
  readonly maxBytes: number;
  readonly trusted: boolean;
  readonly #kubeContext: KubeContext;
  readonly #credentials: Credentials;
  readonly #calls: http.Agent;
  readonly #watches: http.Agent;
  readonly #open = new Set<(reason: Error) => void>();
  #closed = false;

  private constructor(kubeContext: KubeContext, trusted: boolean, credentials = new Credentials(kubeContext)) {
    this.server = kubeContext.cluster.server;
    this.namespace = kubeContext.namespace;
    this.trusted = trusted;
    this.maxBytes = (trusted ? 500 : 32) * MIB;
    this.#kubeContext = kubeContext;
    this.#credentials = credentials;
    this.#calls = createAgent(kubeContext.cluster, POOLED);
    this.#watches = createAgent(kubeContext.cluster, UNPOOLED);
  }

  /** The named kubeconfig, else the pod's ServiceAccount, else ~/.kube/config. Throws InvalidKubeconfig. */
  static load(options: LoadOptions = {}): Connection {
    return new Connection(loadContext(options), true);
  }

  /** A kubeconfig from a user's Secret. Throws InvalidKubeconfig if it would run a program or read a file. */
  static fromUntrusted(text: string): Connection {
    return new Connection(untrustedContext(text), false);
  }

  /** The same credentials with sockets of their own, for requests that must not queue behind others. */
  fork(): Connection {
    return new Connection(this.#kubeContext, this.trusted, this.#credentials);
  }

  /** A kubeconfig with this context alone, for another program. A token file stays a path, so that it can rotate. */
  async toKubeconfig({ impersonate }: { impersonate?: string } = {}): Promise<string> {
    const kubeContext = await withCertificatesInline(this.#kubeContext);
    return formatKubeconfig({ ...kubeContext, user: impersonating(kubeContext.user, impersonate) });
  }

  /** Ends what is under way and refuses what comes later. */
  close(): void {
    this.#closed = true;
    for (const end of this.#open) end(this.#failure('the connection was closed'));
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
    const { user } = this.#kubeContext;
    const url = new URL(this.server);
    return new Promise((resolve, reject) => {
      outgoing.signal.throwIfAborted();
      if (this.#closed) throw this.#failure('the connection was closed');
      const request = (url.protocol === 'https:' ? https : http).request(url, {
        method: outgoing.method,
        path: url.pathname.replace(/\/$/, '') + outgoing.path,
        headers: {
          ...outgoing.headers,
          ...(authorization && { authorization }),
          ...impersonationHeaders(impersonating(user, outgoing.impersonate)),
        },
        agent: outgoing.longLived ? this.#watches : this.#calls,
        ca,
        cert,
        key,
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
        const failure = this.#failure(messageOf(error));
        const stale = request.reusedSocket && (error.code === 'ECONNRESET' || error.code === 'EPIPE');
        end(stale ? new StaleSocket(failure.message) : failure);
      });
      request.end(outgoing.body);
    });
  }

  #failure(cause: string): Unreachable {
    return new Unreachable(`Cannot reach the API server at ${this.server}: ${cause}`);
  }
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
