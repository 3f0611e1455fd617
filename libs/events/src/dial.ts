import { createConnection, type Socket } from 'node:net';
import { abortable, onAbort, systemClock, withDeadline } from '@belay/k8s';
import { connect, NatsError, type NatsConnection } from 'nats';
import { loadCredentials, type NatsCredentials } from './credentials';
import type { NatsAddress } from './nats-url';

const TIMEOUT = 5000;

export type NatsTarget = NatsAddress & { credentials?: NatsCredentials };

/**
 * One connection, closed when `signal` aborts. The client's own reconnecting is off: while it waits for a
 * first connection it cannot be stopped, and after a reconnect the stream must be checked again anyway.
 */
export async function dial(
  { credentials, ...target }: NatsTarget,
  name: string,
  signal: AbortSignal,
): Promise<NatsConnection> {
  const address = { ...target, ...(await loadCredentials(credentials)) };
  const server = await firstToAnswer(address.servers, signal);
  // Unless it is told the host, the client checks the certificate of an IP address against "localhost".
  const tls = address.tls && { ...address.tls, host: split(server).host };
  const dialling = connect({
    ...address,
    ...(tls && { tls }),
    servers: server,
    name,
    reconnect: false,
    timeout: TIMEOUT,
    // The system's resolver knows the search domains and the hosts file. The client's own does not.
    resolve: false,
    // The pings detect a server that vanished without closing the socket.
    pingInterval: 5000,
    maxPingOut: 3,
  }).catch((error: unknown) => {
    // The client's message for this error is only "tls".
    const offersNoTls = error instanceof NatsError && error.code === 'SERVER_OPT_NA';
    throw offersNoTls ? new Error('the server does not offer TLS') : error;
  });
  dialling
    .then((connection) => {
      const stopListening = onAbort(signal, () => void connection.close());
      return connection.closed().finally(stopListening);
    })
    .catch(() => undefined);
  return abortable(dialling, signal);
}

// Returns the first server that sends its greeting. The NATS client leaves its socket open when a server stays silent,
// so an app would leak one for each attempt, and a command would never exit.
async function firstToAnswer(servers: string[], signal: AbortSignal): Promise<string> {
  const sockets: Socket[] = [];
  const greeting = (server: string): Promise<string> =>
    new Promise((resolve, reject) => {
      const socket = createConnection(split(server));
      sockets.push(socket);
      socket.on('data', () => resolve(server));
      socket.on('end', () => reject(new Error(`${server} hung up`)));
      socket.on('error', reject);
    });
  try {
    const deadline = { clock: systemClock, after: TIMEOUT, error: () => new Error('no NATS server answered'), signal };
    return await withDeadline(deadline, (waiting) => abortable(Promise.any(servers.map(greeting)), waiting));
  } catch (error) {
    // The error is rebuilt without "All promises were rejected", so that `messageOf` gives the message of each cause.
    throw error instanceof AggregateError ? new AggregateError(error.errors) : error;
  } finally {
    for (const socket of sockets) socket.destroy();
  }
}

function split(server: string): { host: string; port: number } {
  const { hostname, port } = new URL(`nats://${server}`);
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port) };
}
