import 'reflect-metadata';
import { KeyObject, webcrypto } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect, type AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import * as x509 from '@peculiar/x509';
import { AddressGuard } from '@belay/k8s';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { packChart } from '../testing/archives';
import { answer, openStore, secret, TestServer } from '../testing/server';
import { readCredentials } from './credentials';

const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

async function issue(name: string, extension: x509.Extension, issuerKeys?: webcrypto.CryptoKeyPair) {
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `CN=${name}`,
    issuer: 'CN=ca',
    notBefore: new Date(Date.now() - 60_000),
    publicKey: keys.publicKey,
    signingKey: (issuerKeys ?? keys).privateKey,
    signingAlgorithm: algorithm,
    extensions: [extension],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }) as string;
  return { keys, cert: certificate.toString('pem'), key };
}

/** Loopback is never proxied, so the test's own resolver and proxy lead this name there. */
const PROXIED = 'charts.invalid';
const addresses = new x509.SubjectAlternativeNameExtension([
  { type: 'ip', value: '127.0.0.1' },
  { type: 'dns', value: PROXIED },
]);
const ca = await issue('ca', new x509.BasicConstraintsExtension(true));
const { cert, key } = await issue('server', addresses, ca.keys);
const client = await issue('client', new x509.BasicConstraintsExtension(false), ca.keys);

const LOGIN = `Basic ${btoa('ann:hunter2')}`;
const login = { username: 'ann', password: 'hunter2' };
const trust = { 'ca.crt': ca.cert };
const identity = { 'tls.crt': client.cert, 'tls.key': client.key };
const everything = secret({ ...login, ...trust, ...identity });
const dockerConfig = (auths: object) => ({ '.dockerconfigjson': JSON.stringify({ auths }) });

/** Asks for a client certificate, and insists on it only if told to. */
const startTls = ({ rejectUnauthorized = false, address = '127.0.0.1' } = {}) =>
  TestServer.start({ address, tls: { cert, key, ca: ca.cert, requestCert: true, rejectUnauthorized } });

async function setUp(options?: Parameters<typeof startTls>[0]) {
  const server = await startTls(options);
  await server.publish(['1.0.0']);
  return { server, ...openStore({ repository: server.url }) };
}

function requireLogin(server: TestServer) {
  server.gate = (response, { headers }) =>
    headers.authorization === LOGIN || response.writeHead(401, { 'www-authenticate': 'Basic realm="x"' }).end();
}

const secretsSeenBy = (server: TestServer) =>
  server.requests.map(({ headers, hasClientCertificate }) => [headers.authorization, hasClientCertificate]);
const NOTHING = [undefined, false];

test('a private CA is trusted only by those whose Secret has it', async () => {
  const { get } = await setUp();
  expect((await get(secret(trust))).version).toBe('1.0.0');
  await expect(get()).rejects.toThrow('its certificate is not trusted. Put its CA in ca.crt');
  await expect(get(secret(login))).rejects.toThrow('its certificate is not trusted');
});

test('a trusted certificate for another host is refused', async () => {
  const server = await TestServer.start({ tls: { cert: client.cert, key: client.key } });
  await expect(openStore({ repository: server.url }).get(secret(trust))).rejects.toThrow('for another host name');
});

test("a client certificate opens a server that demands one, and no other caller's connection", async () => {
  const { server, get } = await setUp({ rejectUnauthorized: true });
  expect((await get(secret({ ...trust, ...identity }))).version).toBe('1.0.0');
  await expect(get(secret(trust))).rejects.toThrow(/client certificate|closed the connection/);
  expect(server.requests).toHaveLength(2);
});

test('a password works with the newline that ends a file, and from a Docker config', async () => {
  const { server, get } = await setUp();
  requireLogin(server);
  for (const data of [
    { username: 'ann\n', password: 'hunter2\r\n' },
    dockerConfig({ [server.host]: login }),
    dockerConfig({ [`${server.url}/v1/`]: { auth: btoa('ann:hunter2') } }),
  ]) {
    expect((await get(secret({ ...trust, ...data }))).version).toBe('1.0.0');
  }
  await expect(get(secret({ ...trust, ...dockerConfig({ 'example.com': login }) }))).rejects.toThrow(
    `Secret shop/login has no password for ${server.host}.`,
  );
});

test("Docker Hub's entry in a Docker config is found under its old name", () => {
  const { credentials } = secret(dockerConfig({ 'https://index.docker.io/v1/': login }));
  expect([...readCredentials(credentials).dockerLogins]).toEqual([
    ['registry-1.docker.io', [{ path: '', basic: LOGIN }]],
  ]);
});

test('nothing cached for one Secret serves an anonymous caller, another Secret, or the same one changed', async () => {
  const server = await TestServer.start();
  await server.publish(['1.0.0']);
  requireLogin(server);
  const { get } = openStore({ repository: server.url });
  await get(secret(login));

  await expect(get()).rejects.toThrow('401');
  await expect(get(secret({ ...login, password: 'guess' }))).rejects.toThrow(
    'Check the credentials in Secret shop/login',
  );
  server.requests.length = 0;
  await get(secret(login, 'other/login'));
  expect(server.paths).toEqual(['/index.yaml', '/web-1.0.0.tgz']);
});

describe.each([
  ['another TLS origin', () => startTls()],
  ['a plain HTTP origin', () => TestServer.start()],
])('%s gets no password, certificate or query', (_where, start) => {
  test.each(['an index', 'a redirect'])('when %s names it', async (namer) => {
    const { server, get } = await setUp();
    const other = await start();
    other.routes.set('/web.tgz', await packChart());
    if (namer === 'an index') server.list({ version: '1.0.0', urls: [`${other.url}/web.tgz`] });
    else server.routes.set('/web-1.0.0.tgz', answer(302, { location: `${other.url}/web.tgz` }));

    await get({ repository: `${server.url}?token=t`, ...everything });
    expect(secretsSeenBy(server)[0]).toEqual([LOGIN, true]);
    expect(secretsSeenBy(other)).toEqual([NOTHING]);
    expect(other.paths).toEqual(['/web.tgz']);
  });
});

test("a URL that starts with two slashes does not inherit the repository's query", async () => {
  const { server, get } = await setUp();
  const other = await startTls();
  other.routes.set('/web.tgz', await packChart());
  server.list({ version: '1.0.0', urls: [`//${other.host}/web.tgz`] });
  await get({ repository: `${server.url}?token=t`, ...everything });
  expect(other.paths).toEqual(['/web.tgz']);
});

test('credentials follow a redirect within the origin, but not one that comes back from elsewhere', async () => {
  const { server, get } = await setUp();
  const other = await startTls();
  server.routes.set('/web-1.0.0.tgz', answer(301, { location: '/moved' }));
  server.routes.set('/moved', answer(302, { location: `${other.url}/back` })).set('/chosen', await packChart());
  other.routes.set('/back', answer(302, { location: `${server.url}/chosen` }));
  await get(everything);
  expect(secretsSeenBy(server)).toEqual([[LOGIN, true], [LOGIN, true], [LOGIN, true], NOTHING]);
});

test('a registry that an index names gets a password only from a Docker config that names it too', async () => {
  const { server, get } = await setUp();
  const registry = await startTls();
  registry.push('1.0.0', await packChart());
  requireLogin(registry);
  server.list({ version: '1.0.0', urls: [`oci://${registry.host}/charts/web:1.0.0`] });

  await expect(get(everything)).rejects.toThrow('another origin');
  expect(secretsSeenBy(registry)).toEqual([NOTHING]);
  expect((await get(secret({ ...trust, ...dockerConfig({ [registry.host]: login }) }))).version).toBe('1.0.0');
});

test('a registry that speaks TLS cannot send the password to a token service that does not', async () => {
  const [registry, service] = [await startTls(), await TestServer.start()];
  registry.gate = answer(401, { 'www-authenticate': `Bearer realm="${service.url}/token"` });
  const { get } = openStore({ repository: `oci://${registry.host}/charts` });
  await expect(get(everything)).rejects.toThrow('token service that is not an https:// URL');
  expect(service.requests).toEqual([]);
});

test('a password in the URL is refused and not repeated', async () => {
  const { server, get } = await setUp();
  await expect(get({ repository: `https://ann:hunter2@${server.host}` })).rejects.toMatchObject({
    message: 'spec.chart.repository must not hold a user or password. Use spec.chart.secretRef.',
  });
});

test.each<[string, Record<string, string>, string]>([
  ['no known key', { token: 'hunter2' }, 'has none of the keys'],
  ['only a password', { password: 'hunter2' }, 'needs both username and password'],
  ['only a user', { username: 'hunter2' }, 'needs both username and password'],
  ['a CA that is not PEM', { 'ca.crt': 'hunter2' }, 'ca.crt that is not a PEM certificate'],
  ['only a key', { 'tls.key': 'hunter2' }, 'needs both tls.crt and tls.key'],
  ['the wrong key', { ...identity, 'tls.key': key }, 'not a PEM certificate and its unencrypted key'],
  ['a broken Docker config', { '.dockerconfigjson': '{"auths": hunter2' }, 'not JSON with "auths"'],
  ['a Docker config for a helper', dockerConfig({ 'example.com': {} }), 'Credential helpers cannot be used'],
])('a Secret with %s is refused by name, without its content', async (_what, data, message) => {
  const { server, get } = await setUp();
  const error = await get(secret(data)).catch((error) => error);
  expect(error).toMatchObject({ permanent: true, message: expect.stringContaining(message) });
  expect(error.message).toMatch(/^Secret shop\/login (?!.*hunter2)/);
  expect(server.requests).toEqual([]);
});

describe('a proxy', () => {
  afterEach(() => vi.unstubAllEnvs());

  /** Leads every request to `server`, whatever its host, and records the hosts. */
  async function startProxy(server: TestServer, variable: string, scheme: string, noProxy = '') {
    const hosts = new Set();
    const port = Number(new URL(server.url).port);
    const proxy = createServer((request, response) => {
      const { hostname, pathname } = new URL(request.url!);
      hosts.add(hostname);
      response.end(server.routes.get(pathname) as Buffer);
    }).on('connect', (request, socket) => {
      hosts.add(request.url!.split(':')[0]);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, connect(port, '127.0.0.1'), socket, () => undefined);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close());
    vi.stubEnv('no_proxy', undefined).stubEnv('NO_PROXY', noProxy);
    vi.stubEnv(variable, `${scheme}127.0.0.1:${(proxy.address() as AddressInfo).port}`);
    return hosts;
  }
  const resolve = async () => [{ address: '127.0.0.1', family: 4 }];
  const open = (server: TestServer, host: string, guard = new AddressGuard({ resolve })) =>
    openStore({ repository: server.url.replace('127.0.0.1', host) }, { guard });

  test.each([
    ['carries a request with its CA and client certificate', 'http://', PROXIED, '', true],
    ['needs no scheme', '', PROXIED, '10.0.0.0/8', true],
    ['is not used for a domain in NO_PROXY', 'http://', PROXIED, 'example.com, .invalid', false],
    ['is not used for loopback', 'http://', '127.0.0.1', '', false],
  ])('%s', async (_claim, scheme, host, noProxy, isProxied) => {
    const { server } = await setUp({ rejectUnauthorized: true });
    const hosts = await startProxy(server, 'HTTPS_PROXY', scheme, noProxy);
    expect((await open(server, host).get(everything)).version).toBe('1.0.0');
    expect([...hosts]).toEqual(isProxied ? [host] : []);
  });

  test('carries plain HTTP, but not to a name that the guard refuses', async () => {
    const server = await TestServer.start();
    await server.publish(['1.0.0']);
    const hosts = await startProxy(server, 'HTTP_PROXY', '');
    const { get } = open(server, PROXIED, new AddressGuard({ resolve, refuses: (host) => host === '127.0.0.1' }));
    await expect(get()).rejects.toThrow('only a trusted namespace');
    expect([...hosts]).toEqual([]);
    expect((await get({}, { isTrusted: true })).version).toBe('1.0.0');
    expect([...hosts]).toEqual([PROXIED]);
  });
});
