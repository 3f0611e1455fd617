import http from 'node:http';
import https from 'node:https';
import { isIP, Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { checkServerIdentity, type ConnectionOptions } from 'node:tls';
import { systemClock } from '../clock';
import { withDeadline } from '../deadline';
import { hostOf } from '../network/address';
import { dial, type Route, type Trust } from '../network/tunnel';

export const MAX_SOCKETS = 32;
const DIAL_TIMEOUT = 30_000;

/** The pool for ordinary requests. Idle sockets are closed before the usual load balancer would drop them. */
export const POOLED: http.AgentOptions = { keepAlive: true, maxSockets: MAX_SOCKETS, timeout: 30_000 };

/** Watches are not pooled, because each keeps its socket for minutes. */
export const UNPOOLED: http.AgentOptions = { keepAlive: false, timeout: 30_000 };

/** Ends with the code ETIMEDOUT, as a connection does that the system gives up on. */
export function dialInTime(route: Route, trust: Trust, signal: AbortSignal | undefined): Promise<Socket> {
  const error = (): Error => Object.assign(new Error('the connection timed out'), { code: 'ETIMEDOUT' });
  const deadline = { clock: systemClock, after: DIAL_TIMEOUT, error, signal };
  return withDeadline(deadline, (dialling) => dial(route, trust, dialling));
}

/** The parts of an agent that Node's types leave out. */
interface Pool {
  sockets: Record<string, Duplex[] | undefined>;
  getName(request: http.ClientRequestArgs): string;
}

/**
 * Certificates travel with each request, so that a rotated one needs no new agent. `closed` ends the tunnels that are
 * still being made. Without a proxy, the caller checks a server that is named by its address.
 */
export function createAgent(route: Route, options: https.AgentOptions, closed?: AbortSignal): http.Agent {
  const secure = route.server.protocol === 'https:';
  const common = { ...options, lookup: route.serverGuard?.lookup };
  const agent = secure ? new https.Agent({ ...common, ...identity(route, options) }) : new http.Agent(common);
  if (!route.proxy) return agent;

  const startTls = agent.createConnection.bind(agent);
  const pool = agent as unknown as Pool;
  agent.createConnection = (request, callback) => {
    const { ca, rejectUnauthorized } = request as ConnectionOptions;
    // An agent counts only the sockets that it has, so a burst of requests would each make a tunnel of their own.
    const reserved = Object.assign(new Socket(), { connecting: true }).on('error', () => {});
    const sockets = (pool.sockets[pool.getName(request)] ??= []);
    sockets.push(reserved);
    void dialInTime(route, { ca, rejectUnauthorized }, closed)
      .then((socket) => (secure ? startTls({ ...request, socket } as http.ClientRequestArgs) : socket))
      .catch((error: Error) => {
        // The agent moves on in its queue only when a socket closes, so the failure reaches it as that of a socket.
        setImmediate(() => reserved.destroy(error));
        return reserved;
      })
      .then((socket) => {
        sockets.splice(sockets.indexOf(reserved), 1);
        callback?.(null, socket as Duplex);
      });
    return undefined;
  };
  return agent;
}

function identity({ server }: Route, { servername: name = hostOf(server) }: https.AgentOptions): https.AgentOptions {
  return {
    // TLS lets no address stand as a server name.
    servername: isIP(name) ? '' : name,
    checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
  };
}
