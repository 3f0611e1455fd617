import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { join } from 'node:path';
import { pipeline, type Duplex } from 'node:stream';
import { Client, Connection, type AddressGuard } from '@belay/k8s';
import { onTestFinished } from 'vitest';
import * as z from 'zod';
import type { World } from '../harness';

/** Fields that replace the administrator's user, and that are added to the cluster. */
interface Parts {
  user?: object;
  cluster?: object;
}

interface ConnectionFixtures {
  write: (content: string, mode?: number) => string;
  kubeconfig: (parts?: Parts) => string;
  own: (parts?: Parts) => Client;
  untrusted: (parts?: Parts, guard?: AddressGuard) => Client;
  tls: () => { cert: string; key: string };
  /** Joins a proxy's client to the API server, or to `host`, whatever it asked for. */
  tunnel: (socket: Duplex, host?: string) => void;
  /** `asked` has the target of each tunnel that was granted. */
  httpProxy: (login?: string, server?: net.Server, to?: string) => Promise<{ host: string; asked: string[] }>;
}

export function connectionFixtures(world: World): ConnectionFixtures {
  let files = 0;
  const write: ConnectionFixtures['write'] = (content, mode) => {
    const path = join(world.dir, `file-${++files}`);
    writeFileSync(path, content, { mode });
    return path;
  };
  const kubeconfig: ConnectionFixtures['kubeconfig'] = ({ user, cluster } = {}) => {
    const { server, ca, token } = world.plane.access();
    return JSON.stringify({
      'current-context': 'a',
      contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
      clusters: [{ name: 'a', cluster: { server, 'certificate-authority-data': btoa(ca), ...cluster } }],
      users: [{ name: 'a', user: user ?? { token } }],
    });
  };
  const tunnel: ConnectionFixtures['tunnel'] = (socket, host = new URL(world.plane.server).host) => {
    pipeline(socket, net.connect(Number(host.split(':')[1]), '127.0.0.1'), socket, () => {});
  };
  return {
    write,
    kubeconfig,
    tunnel,
    own: (parts) => clientOf(Connection.load({ kubeconfig: write(kubeconfig(parts)) })),
    untrusted: (parts, guard) => clientOf(Connection.fromUntrusted(kubeconfig(parts), { guard })),
    tls: () => ({
      cert: readFileSync(world.plane.tls.certFile, 'utf8'),
      key: readFileSync(world.plane.tls.keyFile, 'utf8'),
    }),
    async httpProxy(login, server = http.createServer(), to) {
      const asked: string[] = [];
      server.on('connect', ({ url = '', headers }: http.IncomingMessage, socket: Duplex) => {
        if (headers['proxy-authorization'] !== (login && `Basic ${btoa(login)}`)) {
          socket.on('error', () => {}).end('HTTP/1.1 407 Who\r\n\r\n');
          return;
        }
        asked.push(url);
        socket.write('HTTP/1.1 200 OK\r\n\r\n');
        tunnel(socket, to);
      });
      return { host: await listen(server), asked };
    },
  };
}

function clientOf(connection: Connection): Client {
  onTestFinished(() => connection.close());
  return new Client(connection, { fieldManager: 'test' });
}

const reviewSchema = z.object({ status: z.object({ userInfo: z.object({ username: z.string() }) }) });

export async function whoIs(client: Client): Promise<string> {
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  const review = await client.request({ method: 'POST', path: `/apis/${body.apiVersion}/selfsubjectreviews`, body });
  return reviewSchema.parse(review).status.userInfo.username;
}

export async function listen(server: net.Server): Promise<string> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${(server.address() as net.AddressInfo).port}`;
}

/** Runs `work` with these variables in place of the proxy settings of whoever runs the tests. */
export async function withEnvironment<T>(variables: Record<string, string>, work: () => T): Promise<Awaited<T>> {
  const before = process.env;
  process.env = {
    ...Object.fromEntries(Object.entries(before).filter(([name]) => !/_proxy$/i.test(name))),
    ...variables,
  };
  try {
    return await work();
  } finally {
    process.env = before;
  }
}
