import type { LookupFunction } from 'node:net';
import type { SecureContext } from 'node:tls';
import { abortable, proxyFor, type AddressGuard } from '@belay/k8s';
import { Agent, ProxyAgent, type Dispatcher } from 'undici';
import { permanent } from '../error';
import { limits } from '../limits';

const TIMEOUTS = { headersTimeout: limits.silenceTime, bodyTimeout: limits.silenceTime, keepAliveMaxTimeout: 5000 };

/** The connections of one TLS identity, direct and through proxies. With a guard, none leads where that refuses. */
export class Agents {
  /** By the proxy's URL, which is empty for none. */
  readonly #agents = new Map<string, Dispatcher>();

  constructor(
    private readonly secureContext: SecureContext | undefined,
    private readonly guard: AddressGuard | undefined,
    /** For direct connections that have no guard. */
    private readonly lookup?: LookupFunction,
  ) {}

  async for(url: URL, signal: AbortSignal): Promise<Dispatcher> {
    const proxy = proxyFor(url, process.env);
    this.guard?.checkLiteral(url);
    if (proxy && this.guard) await abortable(this.guard.checkBehindProxy(url), signal);
    const agent = this.#agents.get(proxy?.href ?? '') ?? this.#create(proxy);
    this.#agents.set(proxy?.href ?? '', agent);
    return agent;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#agents.values()].map((agent) => agent.destroy()));
  }

  #create(proxy: URL | undefined): Dispatcher {
    const { secureContext } = this;
    const lookup = this.guard?.lookup ?? this.lookup;
    const tls = { secureContext, timeout: limits.connectTime };
    if (!proxy) return new Agent({ ...TIMEOUTS, connect: { ...tls, ...(lookup && { lookup }) } });
    if (!/^(https?|socks5h?):$/.test(proxy.protocol)) {
      throw permanent("HTTPS_PROXY or HTTP_PROXY in Belay's environment is not a URL such as http://proxy:3128.");
    }
    // As in Helm, plain HTTP is not tunnelled, and a SOCKS proxy resolves the names.
    const uri = proxy.href.replace(/^socks5h:/, 'socks5:');
    return new ProxyAgent({ ...TIMEOUTS, uri, requestTls: tls, proxyTunnel: false });
  }
}
