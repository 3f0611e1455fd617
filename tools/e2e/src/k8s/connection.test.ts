import { AddressGuard, isForbidden, Namespaces, Secrets, Unreachable } from '@belay/k8s';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { pipeline, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { issueChain } from '../guard/issuer';
import { eventually, runCli, testChart, TestRelease, useWorld } from '../harness';
import { kubeConfigIn } from '../ownership/claims';
import { connectionFixtures, listen, whoIs, withEnvironment } from './connections';

const world = useWorld();
const { write, kubeconfig, own, untrusted, tls, tunnel, httpProxy } = connectionFixtures(world);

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

test('an intermediate authority is trusted without its root, as by kubectl', async () => {
  const { ca, cert, key } = await issueChain('127.0.0.1', { intermediate: true });
  const server = `https://${await listen(https.createServer({ cert, key }, (_request, response) => response.end('1')))}`;
  const cluster = { server, 'certificate-authority-data': btoa(ca) };
  const { stdout } = await world.run('kubectl', ['get', '--raw', '/'], { kubeconfig: write(kubeconfig({ cluster })) });
  expect(stdout).toBe('1');
  for (const make of [own, untrusted]) expect(await make({ cluster }).request({ method: 'GET', path: '/' })).toBe(1);
  await expect(whoIs(own({ cluster: { server } }))).rejects.toThrow('unable to get local issuer');
});

test('calls go through an HTTP proxy-url, in one tunnel, and a burst in no more than the pool has', async () => {
  const { host, asked } = await httpProxy('me:hunter2@');
  const client = own({ cluster: { 'proxy-url': `http://me:hunter2%40@${host}` } });
  expect([await whoIs(client), await whoIs(client)]).toEqual(['admin', 'admin']);
  expect(asked).toEqual([new URL(world.plane.server).host]);
  await Promise.all(Array.from({ length: 50 }, () => whoIs(client)));
  expect(asked).toHaveLength(32);

  // Those that queue behind a tunnel that fails get their own answer.
  const refused = own({ cluster: { 'proxy-url': `http://me:hunter3@${host}` } });
  const messages = await Promise.all(Array.from({ length: 40 }, () => whoIs(refused).catch(({ message }) => message)));
  const expected = `Cannot reach the API server at ${world.plane.server} through the proxy ${host}: the proxy wants other credentials (407)`;
  expect(new Set(messages)).toEqual(new Set([expected]));
});

test("an https proxy may have a certificate from the cluster's authority", async () => {
  const { host, asked } = await httpProxy(undefined, https.createServer(tls()));
  expect(await whoIs(own({ cluster: { 'proxy-url': `https://${host}` } }))).toBe('admin');
  expect(asked).toHaveLength(1);
});

test('a request without TLS goes to HTTP_PROXY whole', async () => {
  const proxy = http.createServer(({ url, headers }, response) =>
    response.end(JSON.stringify([url, headers['proxy-authorization']])),
  );
  const env = { HTTP_PROXY: `a:b@${await listen(proxy)}` };
  const client = await withEnvironment(env, () => own({ cluster: { server: 'http://api.test:8001/prefix' } }));
  expect(await client.request({ method: 'GET', path: '/x' })).toEqual(['http://api.test:8001/prefix/x', 'Basic YTpi']);
});

/** A server that only a proxy, or this resolver, can find. */
const named = (name = 'api.test') => ({
  server: `https://${name}:${new URL(world.plane.server).port}`,
  'tls-server-name': 'kubernetes.default',
});
const toLoopback = () => Promise.resolve([{ address: '127.0.0.1', family: 4 }]);

test('HTTPS_PROXY counts unless NO_PROXY lists the server, and a proxy-url counts before both', async () => {
  const [first, second] = [await httpProxy(), await httpProxy()];
  const guard = new AddressGuard({ resolve: toLoopback });
  const ask = async (NO_PROXY, cluster = {}) => {
    const make = () => untrusted({ cluster: { ...named(), ...cluster } }, guard);
    expect(await whoIs(await withEnvironment({ HTTPS_PROXY: first.host, NO_PROXY }, make))).toBe('admin');
    return [first.asked.length, second.asked.length];
  };
  expect(await ask('other.test')).toEqual([1, 0]);
  expect(await ask('.test')).toEqual([1, 0]);
  expect(await ask('.test', { 'proxy-url': `http://${second.host}` })).toEqual([1, 1]);
});

test('the apps, their helm and the CLI reach the API server through HTTPS_PROXY', async () => {
  const { host, asked } = await httpProxy();
  const { token } = await world.installation.launchOf('deployer', world.nats.url);
  const KUBECONFIG = write(kubeconfig({ cluster: named(), user: { token } }));
  await Promise.all([
    world.startApp('ownership'),
    world.startApp('deployer', { settings: { KUBECONFIG, HTTPS_PROXY: host, NO_PROXY: '10.0.0.0/8' } }),
  ]);
  const namespace = await world.namespace({ tenant: true });
  const chart = await world.chartInConfigMap(await testChart(), namespace);
  await (await TestRelease.create(world, { namespace, name: 'web' }, { chart })).reaches('Deployed');
  const env = { KUBECONFIG: write(kubeconfig({ cluster: named('cli.test') })), https_proxy: host };
  expect((await runCli(['status', '-n', namespace], { env })).stdout).toContain('web');
  expect(new Set(asked.map((target) => target.split(':')[0]))).toEqual(new Set(['api.test', 'cli.test']));
});

test('a refused address is not dialled, as a server or a proxy, by address or by name, here or by helm', async () => {
  // Loopback stands in for the refused range.
  const guard = new AddressGuard({ refuses: (host) => host === '127.0.0.1', resolve: toLoopback });
  let dialled = 0;
  const host = await listen(net.createServer((socket) => void (dialled++, socket.destroy())));
  const port = host.split(':')[1];
  const proxy = await httpProxy();
  for (const [cluster, env] of [
    [{ server: `https://${host}` }],
    [{ server: `https://api.test:${port}` }],
    [{ server: 'https://api.test' }, { HTTPS_PROXY: proxy.host }],
    ...[`http://${host}`, `https://proxy.test:${port}`, `socks5://proxy.test:${port}`].map((url) => [
      { server: 'https://127.0.0.2:1', 'proxy-url': url },
    ]),
  ]) {
    const client = await withEnvironment(env ?? {}, () => untrusted({ cluster }, guard));
    await expect(whoIs(client)).rejects.toThrow('which only a trusted namespace may name');
    const path = write(await client.connection.toKubeconfig());
    await expect(world.run('helm4', ['list'], { kubeconfig: path })).rejects.toThrow('Bad Gateway');
  }
  expect([dialled, proxy.asked]).toEqual([0, []]);
});

test("helm follows no redirect away from a tenant's server, and its way there is closed to others", async () => {
  let dialled = 0;
  const other = await listen(net.createServer((socket) => void (dialled++, socket.destroy())));
  for (const scheme of ['http', 'https']) {
    const redirect = (_request, response) => response.writeHead(302, { location: `${scheme}://${other}/` }).end();
    const client = untrusted({ cluster: { server: `https://${await listen(https.createServer(tls(), redirect))}` } });
    await expect(whoIs(client)).rejects.toThrow(/was answered with 302 Found$/);
    const path = write(await client.connection.toKubeconfig());
    await expect(world.run('helm4', ['list'], { kubeconfig: path })).rejects.toThrow('Forbidden');
  }
  expect(dialled).toBe(0);
  const guessed = (await untrusted().connection.toKubeconfig()).replace(/belay:[\w-]+@/, 'belay:guess@');
  await expect(world.run('helm4', ['list'], { kubeconfig: write(guessed) })).rejects.toThrow('Forbidden');
});

test('nothing is quoted of what a server sent that has not shown itself to be an API server', async () => {
  await world.startApps();
  const namespace = await world.namespace({ tenant: true });
  const chart = await world.chartInConfigMap(await testChart(), namespace);
  const answering = async (status, body) => {
    const answer = (_request, response) =>
      response.writeHead(status, 'hunter2', { location: '/hunter2' }).end(JSON.stringify(body));
    return { server: `https://${await listen(https.createServer(tls(), answer))}` };
  };
  const cases = [
    [await answering(500, { kind: 'Status', reason: 'hunter2', message: 'hunter2' }), 'with the status 500'],
    [await answering(302, 'hunter2'), 'with the status 302'],
    [await answering(200, { metadata: { name: 'hunter2' } }), 'is not a Kubernetes API server'],
    [{ server: `https://${await listen(net.createServer((socket) => socket.resume().end('hunter2\r\n')))}` }, 'TLS'],
    [{ 'tls-server-name': 'other.test' }, 'its certificate is not valid for other.test'],
  ];
  await Promise.all(
    cases.map(async ([cluster, message], at) => {
      const kubeConfig = await kubeConfigIn(world, namespace, `edge-${at}`, kubeconfig({ cluster }));
      const release = await TestRelease.create(world, { namespace, name: `web-${at}` }, { chart, kubeConfig });
      await release.reaches('ClusterUnreachable', message);
    }),
  );
  expect(await world.kubectl('get', 'releases,events', '-n', namespace, '-o', 'json')).not.toMatch(
    /hunter2|kubernetes\.default/,
  );
});

test("an expired OIDC token is refreshed through HTTPS_PROXY, with the issuer's own authority", async () => {
  const token = `e30.${btoa(JSON.stringify({ exp: 2 ** 40 }))}.e30`;
  const forms = [];
  const server = https.createServer(tls(), async (request, response) => {
    if (request.method === 'POST') forms.push(Object.fromEntries(new URLSearchParams(await text(request))));
    const endpoint = 'https://kubernetes.default/token';
    response.end(JSON.stringify({ token_endpoint: endpoint, id_token: token, sent: request.headers.authorization }));
  });
  const host = await listen(server);
  const proxy = await httpProxy(undefined, undefined, host);
  const config = {
    ...{ 'idp-issuer-url': 'https://kubernetes.default/', 'client-id': 'a', 'client-secret': 'b' },
    ...{ 'refresh-token': 'c', 'id-token': 'e30.e30.e30' },
    'idp-certificate-authority-data': btoa(world.plane.access().ca),
  };
  const client = own({ cluster: { server: `https://${host}` }, user: { 'auth-provider': { name: 'oidc', config } } });
  const answer = await withEnvironment({ HTTPS_PROXY: proxy.host }, () => client.request({ method: 'GET', path: '/' }));
  expect(answer).toMatchObject({ sent: `Bearer ${token}` });
  expect(forms).toEqual([{ grant_type: 'refresh_token', refresh_token: 'c', client_id: 'a', client_secret: 'b' }]);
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
