import { once } from 'node:events';
import http from 'node:http';
import { connect, isIP, type Socket } from 'node:net';
import tls from 'node:tls';
import { SocksClient } from 'socks';
import { abortable } from '../abort';
import { hostOf } from './address';
import type { AddressGuard } from './address-guard';

const DEFAULT_PORTS: Readonly<Record<string, number>> = { 'http:': 80, 'https:': 443 };
const SOCKS_PORT = 1080;

/** How to reach one server. */
export interface Route {
  server: URL;
  proxy?: URL;
  /** Set if an untrusted namespace named the server. */
  serverGuard?: AddressGuard;
  /** Set if it named the proxy too. */
  proxyGuard?: AddressGuard;
}

/** What a kubeconfig says about certificates. */
export type Trust = Pick<tls.ConnectionOptions, 'ca' | 'rejectUnauthorized'>;

/** The message is Belay's own, and quotes nothing that the proxy sent. */
export class ProxyRefused extends Error {}

/**
 * As in Go, an intermediate authority is trusted without the root that signed it. Without an authority the option is
 * left out, because it makes Node 20 use a store of its own, which lacks NODE_EXTRA_CA_CERTS.
 */
export function trusting(ca: Trust['ca']): Pick<tls.ConnectionOptions, 'ca' | 'allowPartialTrustChain'> {
  return ca ? { ca, allowPartialTrustChain: true } : {};
}

export function portOf(url: URL): number {
  return Number(url.port) || (DEFAULT_PORTS[url.protocol] ?? SOCKS_PORT);
}

/** As in Go, a request without TLS is sent to an HTTP proxy whole, since most allow tunnels only to port 443. */
function isForwarded({ server, proxy }: Route): boolean {
  return server.protocol === 'http:' && proxy !== undefined && !isSocks(proxy);
}

export function requestTarget(route: Route, path: string): string {
  return isForwarded(route) ? route.server.origin + path : path;
}

export function forwardingHeaders(route: Route): http.OutgoingHttpHeaders {
  return route.proxy && isForwarded(route) ? proxyAuthorization(route.proxy) : {};
}

function proxyAuthorization({ username, password }: URL): http.OutgoingHttpHeaders {
  if (!username && !password) return {};
  return {
    'proxy-authorization': `Basic ${Buffer.from(`${decoded(username)}:${decoded(password)}`).toString('base64')}`,
  };
}

/** A TCP connection to the server, or to the proxy if requests are forwarded. `signal` only ends the dialling. */
export async function dial(route: Route, trust: Trust, signal: AbortSignal): Promise<Socket> {
  const { server, proxy, serverGuard, proxyGuard } = route;
  if (!proxy) return openSocket(server, serverGuard, signal);
  if (serverGuard) await abortable(serverGuard.checkBehindProxy(server), signal);
  const socket = await openProxy(proxy, proxyGuard, trust, signal);
  if (isForwarded(route)) return socket;
  return established(socket, (isSocks(proxy) ? askSocks : askHttp)(socket, proxy, server), signal);
}

async function openSocket(url: URL, guard: AddressGuard | undefined, signal: AbortSignal): Promise<Socket> {
  guard?.checkLiteral(url);
  const socket = connect({ host: hostOf(url), port: portOf(url), lookup: guard?.lookup, noDelay: true });
  return established(socket, once(socket, 'connect'), signal);
}

async function openProxy(
  proxy: URL,
  guard: AddressGuard | undefined,
  { ca, rejectUnauthorized = true }: Trust,
  signal: AbortSignal,
): Promise<Socket> {
  if (proxy.protocol !== 'https:') return openSocket(proxy, guard, signal);
  const host = hostOf(proxy);
  const secure = async (trust: Trust): Promise<Socket> => {
    const plain = await openSocket(proxy, guard, signal);
    const servername = isIP(host) ? '' : host;
    const socket = tls.connect({ ...trust, socket: plain, host, servername });
    return established(socket, once(socket, 'secureConnect'), signal);
  };
  // kubectl checks a proxy against the cluster's authority. Most proxies have a certificate that the system trusts.
  return secure({ rejectUnauthorized }).catch((error: unknown) => {
    if (!ca) throw error;
    return secure(trusting(ca));
  });
}

async function askHttp(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const path = `${server.hostname}:${portOf(server)}`;
  const headers = { host: path, ...proxyAuthorization(proxy) };
  const request = http.request({ method: 'CONNECT', path, headers, createConnection: () => socket }).end();
  const [{ statusCode = 0 }] = (await once(request, 'connect')) as [http.IncomingMessage];
  if (statusCode === 407) throw new ProxyRefused('the proxy wants other credentials (407)');
  if (statusCode !== 200) throw new ProxyRefused(`the proxy refused a tunnel (${statusCode})`);
}

/** As in Go, the proxy resolves the server's name. */
async function askSocks(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const login = proxy.username && { userId: decoded(proxy.username), password: decoded(proxy.password) };
  await SocksClient.createConnection({
    command: 'connect',
    existing_socket: socket,
    proxy: { type: 5, host: hostOf(proxy), port: portOf(proxy), ...login },
    destination: { host: hostOf(server), port: portOf(server) },
  }).catch(() => {
    throw new ProxyRefused('the SOCKS proxy refused a tunnel');
  });
}

async function established(socket: Socket, step: Promise<unknown>, signal: AbortSignal): Promise<Socket> {
  // Between two steps nobody else listens, and an error without a listener would end the process.
  socket.on('error', () => {});
  try {
    await abortable(step, signal);
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

function isSocks({ protocol }: URL): boolean {
  return protocol.startsWith('socks5');
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
