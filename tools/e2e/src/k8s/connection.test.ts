import { Client, Connection, isForbidden, Namespaces, Secrets, Unreachable } from '@belay/k8s';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { join } from 'node:path';
import { pipeline, Readable } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, useWorld } from '../harness';

const world = useWorld();
let files = 0;

function write(content: string): string {
  const path = join(world.dir, `file-${++files}`);
  writeFileSync(path, content);
  return path;
}

function kubeconfig({ user = { token: world.plane.access().token }, cluster = {} }: any = {}): string {
  const { server, ca } = world.plane.access();
  return JSON.stringify({
    'current-context': 'a',
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    clusters: [{ name: 'a', cluster: { server, 'certificate-authority-data': btoa(ca), ...cluster } }],
    users: [{ name: 'a', user }],
  });
}

function clientOf(connection: Connection): Client {
  onTestFinished(() => connection.close());
  return new Client(connection, { fieldManager: 'test' });
}

const own = (parts?) => clientOf(Connection.load({ kubeconfig: write(kubeconfig(parts)) }));
const untrusted = (parts?) => clientOf(Connection.fromUntrusted(kubeconfig(parts)));
const tls = () => ({
  cert: readFileSync(world.plane.tls.certFile, 'utf8'),
  key: readFileSync(world.plane.tls.keyFile, 'utf8'),
});

async function whoIs(client: Client): Promise<string> {
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  const review: any = await client.request({
    method: 'POST',
    path: `/apis/${body.apiVersion}/selfsubjectreviews`,
    body,
  });
  return review.status.userInfo.username;
}

async function listen(server: net.Server): Promise<string> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${(server.address() as net.AddressInfo).port}`;
}

/** Joins a proxy's client to the API server, whatever it asked for. */
function tunnel(socket): void {
  pipeline(socket, net.connect(Number(new URL(world.plane.server).port), '127.0.0.1'), socket, () => {});
}

/** A plugin that prints the file `output`, and adds what it was told to the file `runs`. */
function plugin(output: string) {
  const runs = write('');
  const script = 'echo "$KUBERNETES_EXEC_INFO" >> "$RUNS"; cat - "$0"';
  const exec = {
    apiVersion: 'client.authentication.k8s.io/v1',
    interactiveMode: 'Never',
    command: '/bin/sh',
    args: ['-c', script, output],
    env: [
      { name: 'RUNS', value: runs },
      { name: 'PATH', value: process.env.PATH },
    ],
  };
  return { user: { exec }, runs: () => readFileSync(runs, 'utf8').trim().split('\n') };
}

const credential = (status) =>
  JSON.stringify({ apiVersion: 'client.authentication.k8s.io/v1', kind: 'ExecCredential', status });

test('a token file is read again when the server refuses its token', async () => {
  const tokenFile = write('expired');
  const client = own({ user: { tokenFile } });
  await expect(whoIs(client)).rejects.toMatchObject({
    status: 401,
    message: expect.stringContaining('refused the credentials'),
  });
  writeFileSync(tokenFile, `${world.plane.access().token}\n`);
  expect(await whoIs(client)).toBe('admin');
});

test('an exec plugin runs once for many calls, and again when its token is refused', async () => {
  const output = write(credential({ token: 'expired' }));
  const { user, runs } = plugin(output);
  const client = own({ user });
  await expect(whoIs(client)).rejects.toMatchObject({ status: 401 });
  const before = runs().length;
  writeFileSync(output, credential({ token: world.plane.access().token }));
  expect(await Promise.all([1, 2, 3].map(() => whoIs(client)))).toEqual(['admin', 'admin', 'admin']);
  await whoIs(client);
  expect(runs()).toHaveLength(before + 1);
  expect(JSON.parse(runs()[0])).toMatchObject({ kind: 'ExecCredential', spec: { interactive: false } });
});

test('an exec plugin runs again when its token has expired', async () => {
  const output = write(credential({ token: world.plane.access().token, expirationTimestamp: '2020-01-01T00:00:00Z' }));
  const client = own(plugin(output));
  expect(await whoIs(client)).toBe('admin');
  writeFileSync(output, credential({ token: world.plane.access('other-admin').token }));
  expect(await whoIs(client)).toBe('other-admin');
});

test('an exec plugin that fails is named, and what it printed is not quoted', async () => {
  await expect(whoIs(own(plugin(write('hunter2'))))).rejects.toThrow(/sh printed no ExecCredential\.$/);
  await expect(whoIs(own(plugin(join(world.dir, 'missing'))))).rejects.toThrow(/sh failed: cat: /);
});

test('a client certificate is presented, and an unexpired OIDC token too', async () => {
  const answer = (request, response) =>
    response.end(JSON.stringify([request.socket.getPeerCertificate().subject?.CN, request.headers.authorization]));
  const server = https.createServer({ ...tls(), requestCert: true, rejectUnauthorized: false }, answer);
  const cluster = { server: `https://${await listen(server)}` };
  const ask = (client) => client.request({ method: 'GET', path: '/' });

  const user = { 'client-certificate-data': btoa(tls().cert), 'client-key-data': btoa(tls().key) };
  expect(await ask(untrusted({ cluster, user }))).toEqual([expect.any(String), null]);
  const token = `e30.${btoa(JSON.stringify({ exp: 2 ** 40 }))}.e30`;
  const provider = { 'auth-provider': { name: 'oidc', config: { 'id-token': token } } };
  expect(await ask(own({ cluster, user: provider }))).toEqual([null, `Bearer ${token}`]);
});

test("the server's certificate is checked, against tls-server-name if there is one", async () => {
  const noAuthority = { 'certificate-authority-data': undefined };
  await expect(whoIs(untrusted({ cluster: noAuthority }))).rejects.toThrow(Unreachable);
  expect(await whoIs(untrusted({ cluster: { ...noAuthority, 'insecure-skip-tls-verify': true } }))).toBe('admin');
  await expect(whoIs(untrusted({ cluster: { 'tls-server-name': 'other.invalid' } }))).rejects.toThrow('other.invalid');
  await expect(whoIs(untrusted({ cluster: { 'tls-server-name': '127.0.0.2' } }))).rejects.toThrow('127.0.0.2');
  expect(await whoIs(untrusted({ cluster: { 'tls-server-name': 'kubernetes.default' } }))).toBe('admin');
});

test('calls go through an HTTP proxy-url, in one tunnel', async () => {
  const tunnels: string[] = [];
  const proxy = http.createServer().on('connect', (request, socket) => {
    tunnels.push(`https://${request.url}`);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    tunnel(socket);
  });
  const client = own({ cluster: { 'proxy-url': `http://${await listen(proxy)}` } });
  expect([await whoIs(client), await whoIs(client)]).toEqual(['admin', 'admin']);
  expect(tunnels).toEqual([world.plane.server]);
});

test('calls go through a SOCKS proxy-url, in one tunnel', async () => {
  let tunnels = 0;
  const proxy = net.createServer(async (socket) => {
    tunnels++;
    for (const reply of [
      [5, 0],
      [5, 0, 0, 1, 0, 0, 0, 0, 0, 0],
    ]) {
      await once(socket, 'data');
      socket.write(Buffer.from(reply));
    }
    tunnel(socket);
  });
  const client = own({ cluster: { 'proxy-url': `socks5://${await listen(proxy)}` } });
  expect([await whoIs(client), await whoIs(client)]).toEqual(['admin', 'admin']);
  expect(tunnels).toBe(1);
});

test("an impersonating client has that user's permissions alone, and a refusal names the missing one", async () => {
  const namespace = await world.namespace({ tenant: true });
  const admin = own({ user: { token: world.plane.access().token, as: 'root', 'as-groups': ['system:masters'] } });
  const tenant = admin.as(`system:serviceaccount:${namespace}:default`);
  const access = { verb: 'create', group: '', resource: 'secrets' };
  expect(await admin.can(access)).toBe(true);
  await eventually(() => tenant.can({ ...access, namespace }));
  expect(await tenant.can(access)).toBe(false);
  const denied = await tenant
    .create(Secrets, { metadata: { namespace: 'default', name: 'a' } })
    .catch((error) => error);
  expect(isForbidden(denied)).toBe(true);
  expect(denied.message).toContain('cannot create resource "secrets" in API group "" in the namespace "default"');
  await expect(whoIs(admin.as(''))).rejects.toThrow('empty name');
});

test.each([
  ['a token file', () => own({ user: { tokenFile: write(world.plane.access().token) } })],
  ['an exec plugin', () => own(plugin(write(credential({ token: world.plane.access().token }))))],
  ["a tenant's kubeconfig", () => untrusted()],
])('the kubeconfig made from %s gives kubectl the impersonated identity', async (_source, make) => {
  const path = write(await make().connection.toKubeconfig({ impersonate: 'tenant' }));
  const { stdout } = await world.run('kubectl', ['auth', 'whoami', '-o', 'json'], { kubeconfig: path });
  expect(JSON.parse(stdout).status.userInfo.username).toBe('tenant');
});

test("a tenant's server cannot send an endless answer, an endless event or endless pages", async () => {
  const filler = 'x'.repeat(1024 * 1024);
  function* endless() {
    for (;;) yield filler;
  }
  const server = https.createServer(tls(), (request, response) => {
    if (request.url.includes('limit='))
      response.end(JSON.stringify({ metadata: { continue: 'more' }, items: [], filler }));
    else pipeline(Readable.from(endless()), response, () => {});
  });
  const client = untrusted({ cluster: { server: `https://${await listen(server)}` } });
  const { signal } = new AbortController();
  await expect(client.get(Namespaces, { name: 'a' })).rejects.toThrow('too large');
  await expect(client.transport.stream({ method: 'GET', path: '/', signal }).next()).rejects.toThrow('too large');
  await expect(client.list(Namespaces)).rejects.toThrow('too large');
});
