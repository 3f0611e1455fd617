import { createConnection, isIP, type Socket } from 'node:net';
import { connect as connectTls, type ConnectionOptions } from 'node:tls';
import { abortable, onAbort, systemClock, withDeadline } from '@belay/k8s';
import { connect, NatsError, type NatsConnection, type TlsOptions } from 'nats';
import { loadCredentials, type NatsCredentials } from './credentials';
import type { NatsAddress } from './nats-url';

const TIMEOUT = 5000;
/** A server that has not greeted by then may be waiting for TLS. One that was only slow logs a failed handshake. */
const TRY_TLS_AFTER = 250;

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
  const given = address.tls ?? undefined;
  const { server, handshakeFirst } = await firstToAnswer(address.servers, given, signal);
  const tls = (given ?? handshakeFirst) && { ...tlsOptions(server, given), handshakeFirst };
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

interface Greeting {
  server: string;
  /** The server has `handshake_first`: it greets only within TLS. */
  handshakeFirst: boolean;
}

// Returns the first server that sends its greeting. The NATS client leaves its socket open when a server stays silent,
// so an app would leak one for each attempt, and a command would never exit.
async function firstToAnswer(servers: string[], tls: TlsOptions | undefined, signal: AbortSignal): Promise<Greeting> {
  const cleanUps: (() => void)[] = [];
  let tlsError: Error | undefined;
  const greeting = (server: string): Promise<Greeting> =>
    new Promise((resolve, reject) => {
      const listen = (socket: Socket, handshakeFirst: boolean): Socket => {
        cleanUps.push(() => socket.destroy());
        return socket.on('data', () => resolve({ server, handshakeFirst }));
      };
      // A failed handshake ends nothing by itself, because the plain greeting of a slow server may still come.
      let refused: Error | undefined;
      const tryTls = (): void => {
        const socket = connectTls({ ...tlsOptions(server, tls), port: split(server).port });
        listen(socket, true).on('error', (error) => (tlsError = refused = error));
      };
      listen(createConnection(split(server)), false)
        .on('connect', () => cleanUps.push(systemClock.timer(TRY_TLS_AFTER, tryTls)))
        .on('end', () => reject(refused ?? new Error(`${server} hung up`)))
        .on('error', reject);
    });
  try {
    const error = (): Error => tlsError ?? new Error('no NATS server answered');
    const deadline = { clock: systemClock, after: TIMEOUT, error, signal };
    return await withDeadline(deadline, (waiting) => abortable(Promise.any(servers.map(greeting)), waiting));
  } catch (error) {
    // The error is rebuilt without "All promises were rejected", so that `messageOf` gives the message of each cause.
    throw error instanceof AggregateError ? new AggregateError(error.errors) : error;
  } finally {
    for (const cleanUp of cleanUps) cleanUp();
  }
}

function tlsOptions(server: string, tls: TlsOptions = {}): TlsOptions & ConnectionOptions {
  const { host } = split(server);
  return {
    ...tls,
    // Unless it is told the host, the client checks the certificate of an IP address against "localhost".
    host,
    ...(!isIP(host) && { servername: host }),
    // As with NATS's own tools, an intermediate authority is trusted without the root that signed it.
    ...(tls.ca && { allowPartialTrustChain: true }),
  };
}

function split(server: string): { host: string; port: number } {
  const { hostname, port } = new URL(`nats://${server}`);
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port) };
}
