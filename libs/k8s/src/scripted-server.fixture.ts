import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { Client } from './client/client';
import { ManualClock } from './clock';
import { Connection } from './connection/connection';
import { formatKubeconfig } from './connection/kubeconfig';
import type { KubeObject } from './object';

export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  query: Record<string, string>;
  reply(status: number, body?: unknown, headers?: Record<string, string>): void;
}

export interface Script {
  client: Client;
  clock: ManualClock;
  /** Every request so far. */
  exchanges: Exchange[];
  /** The oldest request that has not been taken yet. */
  next: () => Promise<Exchange>;
  /** Waits until somebody sleeps for at most `ms`, moves the clock to that moment and returns the wait. */
  skipWait: (ms: number) => Promise<number>;
}

/** A server whose every answer the test writes, for what a real API server cannot be made to do on cue. */
export async function scriptedServer(prefix = ''): Promise<Script> {
  const exchanges: Exchange[] = [];
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    const query = Object.fromEntries(new URLSearchParams(request.url?.split('?')[1]));
    const reply: Exchange['reply'] = (status, body, headers) =>
      response.writeHead(status, headers).end(JSON.stringify(body));
    exchanges.push({ request: request.resume(), response, query, reply });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const dir = mkdtempSync(join(tmpdir(), 'belay-script-'));
  const kubeconfig = join(dir, 'kubeconfig');
  const cluster = { server: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}` };
  writeFileSync(kubeconfig, formatKubeconfig({ cluster, user: { token: 'hunter2' } }));
  const connection = Connection.load({ kubeconfig });
  onTestFinished(() => {
    connection.close();
    server.close().closeAllConnections();
    rmSync(dir, { recursive: true });
  });

  const clock = new ManualClock();
  const until = <T>(find: () => T | undefined): Promise<T> => vi.waitUntil(find, { timeout: 30_000, interval: 2 });
  let taken = 0;
  return {
    client: new Client(connection, { fieldManager: 'test', clock, timeout: 60_000 }),
    clock,
    exchanges,
    next: () => until(() => exchanges[taken] && exchanges[taken++]),
    async skipWait(ms) {
      const wait = await until(() => clock.pending.find((pending) => pending <= ms));
      await clock.advance(wait);
      return wait;
    },
  };
}

export function stored(name: string, resourceVersion: string, uid: string = name): KubeObject {
  return { metadata: { namespace: 'shop', name, uid, resourceVersion, creationTimestamp: '2030-01-01T00:00:00Z' } };
}
