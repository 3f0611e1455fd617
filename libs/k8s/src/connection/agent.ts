import { HttpProxyAgent, HttpsProxyAgent } from 'hpagent';
import http from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import { checkServerIdentity } from 'node:tls';
import { SocksProxyAgent } from 'socks-proxy-agent';
import type { ClusterConfig } from './kubeconfig';

export const MAX_SOCKETS = 32;

/** The pool for ordinary requests. Idle sockets are closed before the usual load balancer would drop them. */
export const POOLED: http.AgentOptions = { keepAlive: true, maxSockets: MAX_SOCKETS, timeout: 30_000 };

/** Watches are not pooled, because each keeps its socket for minutes. */
export const UNPOOLED: http.AgentOptions = { keepAlive: false, timeout: 30_000 };

/** Certificates travel with each request, so that a rotated one needs no new agent. */
export function createAgent(cluster: ClusterConfig, pool: http.AgentOptions): http.Agent {
  const { server, 'proxy-url': proxy } = cluster;
  const secure = server.startsWith('https:');
  const options = secure ? { ...pool, ...serverIdentity(cluster) } : pool;
  if (!proxy) return secure ? new https.Agent(options) : new http.Agent(options);
  if (proxy.startsWith('socks5:')) {
    // As in Go, the proxy resolves the server's name. This agent's timeout would also cut a quiet watch.
    return new SocksProxyAgent(proxy.replace('socks5:', 'socks5h:'), { ...options, timeout: undefined });
  }
  return secure ? new HttpsProxyAgent({ ...options, proxy }) : new HttpProxyAgent({ ...options, proxy });
}

function serverIdentity(cluster: ClusterConfig): https.AgentOptions {
  const name = cluster['tls-server-name'] ?? new URL(cluster.server).hostname.replace(/^\[|\]$/g, '');
  return {
    rejectUnauthorized: !cluster['insecure-skip-tls-verify'],
    // TLS lets no address stand as a server name.
    servername: isIP(name) ? '' : name,
    // Through SOCKS, Node would check the certificate of a server that has only an address against "localhost".
    checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
  };
}
