import { HttpProxyAgent, HttpsProxyAgent } from 'hpagent';
import http from 'node:http';
import https from 'node:https';
import { SocksProxyAgent } from 'socks-proxy-agent';
import type { Cluster } from './kubeconfig';

export const MAX_SOCKETS = 32;

/** For calls. Idle sockets are closed before the usual load balancer would drop them. */
export const POOLED: http.AgentOptions = { keepAlive: true, maxSockets: MAX_SOCKETS, timeout: 30_000 };

/** For watches, each of which keeps a socket for minutes. */
export const UNPOOLED: http.AgentOptions = { keepAlive: false, timeout: 30_000 };

/** TLS settings travel with each request, so that a rotated certificate needs no new agent. */
export function createAgent({ server, 'proxy-url': proxy }: Cluster, options: http.AgentOptions): http.Agent {
  const secure = server.startsWith('https:');
  if (!proxy) return secure ? new https.Agent(options) : new http.Agent(options);
  // As in Go, the proxy resolves the server's name.
  if (proxy.startsWith('socks5:')) return new SocksProxyAgent(proxy.replace('socks5:', 'socks5h:'), options);
  return secure ? new HttpsProxyAgent({ ...options, proxy }) : new HttpProxyAgent({ ...options, proxy });
}
