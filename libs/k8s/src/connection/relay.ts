import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline, type Duplex } from 'node:stream';
import { portOf, type Route, type Trust } from '../network/tunnel';
import { dialInTime } from './agent';

// helm resolves names by itself, and follows a server's redirects, so checking its kubeconfig would not hold it to the
// guard. Its kubeconfig therefore names this proxy on loopback, which tunnels to that one server and to nothing else.

const LOOPBACK = '127.0.0.1';
const REDIRECTED = 'Forbidden: the API server redirected a request to another server';

const keys = new WeakMap<Route, string>();
/** By the header that a client logs in with. An entry lasts as long as the connection that holds its route. */
const entries = new Map<string, { route: WeakRef<Route>; trust: Trust }>();
const collected = new FinalizationRegistry<string>((login) => entries.delete(login));
let listening: Promise<number> | undefined;

/** The `proxy-url` by which another process on this machine takes a route. */
export async function relayTo(route: Route, trust: Trust): Promise<string> {
  let key = keys.get(route);
  if (key === undefined) {
    keys.set(route, (key = randomUUID()));
    const login = `Basic ${btoa(`belay:${key}`)}`;
    entries.set(login, { route: new WeakRef(route), trust });
    collected.register(route, login);
  }
  listening ??= listen().catch((error: unknown) => {
    listening = undefined;
    throw error;
  });
  return `http://belay:${key}@${LOOPBACK}:${await listening}`;
}

async function listen(): Promise<number> {
  const server = createServer((_request, response) =>
    response.writeHead(403, { 'content-type': 'text/plain' }).end(REDIRECTED),
  );
  server.on('connect', (request: IncomingMessage, client: Duplex) => void tunnel(request, client));
  await once(server.listen(0, LOOPBACK).unref(), 'listening');
  return (server.address() as AddressInfo).port;
}

async function tunnel({ headers, url = '' }: IncomingMessage, client: Duplex): Promise<void> {
  const gone = new AbortController();
  client.on('error', () => {}).on('close', () => gone.abort());
  const refuse = (status: string): void => void client.end(`HTTP/1.1 ${status}\r\n\r\n`, () => client.destroy());
  const entry = entries.get(headers['proxy-authorization'] ?? '');
  const route = entry?.route.deref();
  if (!entry || !route || url.toLowerCase() !== `${route.server.hostname}:${portOf(route.server)}`) {
    return refuse('403 Forbidden');
  }
  const server = await dialInTime(route, entry.trust, gone.signal).catch(() => undefined);
  if (!server) return refuse('502 Bad Gateway');
  client.write('HTTP/1.1 200 OK\r\n\r\n');
  pipeline(client, server, client, () => {});
}
