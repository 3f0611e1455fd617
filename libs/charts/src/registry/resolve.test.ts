// What the real registry cannot be made to do. tools/e2e/src/charts/sources.test.ts uses the real one.
import { expect, test } from 'vitest';
import { sha256 } from '../archive/digest';
import { packChart } from '../testing/archives';
import { answer, openStore, secret, TestServer } from '../testing/server';
import { parseChallenge } from './challenge';
import { registryOrigin } from './registry-client';

const TAGS = '/v2/charts/web/tags/list';
const MANIFEST = '/v2/charts/web/manifests/1.0.0';
const LOGIN = `Basic ${btoa('ann:hunter2')}`;
const ann = secret({ username: 'ann', password: 'hunter2' });

async function setUp() {
  const registry = await TestServer.start();
  const pushed = registry.push('1.0.0', await packChart());
  const store = openStore({ repository: `oci://${registry.host}/charts`, version: '1.0.0', plainHttp: true });
  return { registry, ...pushed, ...store };
}

/** Makes the registry want the token of a service on another origin, which gives it for `login`. */
async function requireToken(registry: TestServer, login: string | undefined, field = 'token') {
  const service = await TestServer.start();
  const state = { service, token: 'first' };
  service.routes.set('/token', (response, { headers }) =>
    headers.authorization === login
      ? response.end(JSON.stringify({ [field]: state.token }))
      : response.writeHead(401).end(),
  );
  const challenge = { 'www-authenticate': `Bearer realm="${service.url}/token",service="reg",scope="a:b:pull,push"` };
  registry.gate = (response, { headers }) =>
    headers.authorization === `Bearer ${state.token}` || response.writeHead(401, challenge).end();
  return state;
}

test('an exact version needs no list of tags, and is checked again without pulling the manifest', async () => {
  const { registry, blobPath, get, getLater } = await setUp();
  await get();
  await getLater();
  expect(registry.requests.map(({ method, url }) => `${method} ${url}`)).toEqual([
    `GET ${MANIFEST}`,
    `GET ${blobPath}`,
    `HEAD ${MANIFEST}`,
  ]);
});

test('a range looks at every page of tags, and only at those that are versions', async () => {
  const { registry, get } = await setUp();
  registry.push('v1.2.0_b', await packChart('v1.2.0+b'));
  registry.routes.set(TAGS, (response, { url }) =>
    url!.endsWith('last=x')
      ? response.end('{"tags": ["v1.2.0_b", "2.0.0-rc.1"]}')
      : response.setHeader('link', `<${TAGS}?last=x>; rel="next"`).end('{"tags": ["1.0.0", "latest", "20240101"]}'),
  );
  expect((await get({ version: '*' })).version).toBe('v1.2.0+b');
});

test('pages of tags must end, and must stay on the registry', async () => {
  const { registry, getLater } = await setUp();
  const other = await TestServer.start();
  registry.routes.set(TAGS, answer(200, { link: `<${other.url}${TAGS}>; rel="next"` }, '{"tags": null}'));
  await expect(getLater({ version: '*' })).rejects.toThrow('another host');
  expect(other.requests).toEqual([]);

  registry.routes.set(TAGS, answer(200, { link: `<${TAGS}>; rel="next"` }, '{"tags": []}'));
  await expect(getLater({ version: '*' })).rejects.toThrow('more than 1000 pages');
});

test('a range falls back to an older version as soon as the newest turns out deleted', async () => {
  const { registry, get } = await setUp();
  registry.routes.set(TAGS, '{"tags": ["1.0.0", "1.1.0"]}');
  await expect(get({ version: '*' })).rejects.toThrow('There is no chart at');
  registry.routes.set(TAGS, '{"tags": ["1.0.0"]}');
  expect((await get({ version: '*' })).version).toBe('1.0.0');
});

test("a token is asked for once, for the challenge's scope and to pull, and again when it has expired", async () => {
  const { registry, get, getLater } = await setUp();
  const state = await requireToken(registry, LOGIN);
  await get(ann);
  expect(state.service.paths).toEqual([
    '/token?service=reg&scope=a%3Ab%3Apull%2Cpush&scope=repository%3Acharts%2Fweb%3Apull',
  ]);

  state.token = 'second';
  expect((await getLater(ann)).version).toBe('1.0.0');
  expect(state.service.requests).toHaveLength(2);
});

test('a public registry gives a token to an anonymous caller', async () => {
  const { registry, get } = await setUp();
  await requireToken(registry, undefined, 'access_token');
  expect((await get()).version).toBe('1.0.0');
});

test("one tenant's token, manifest and archive serve no other", async () => {
  const { registry, get } = await setUp();
  await requireToken(registry, LOGIN);
  await get(ann);
  await expect(get()).rejects.toThrow('401 Unauthorized. If it is private');
  await expect(get(secret({ username: 'ann', password: 'guess' }, 'other/login'))).rejects.toThrow(
    'Check the credentials in Secret other/login.',
  );
});

test('a blob is followed to another host, which gets no token and whose challenge is not answered', async () => {
  const { registry, blobPath, getLater } = await setUp();
  const { service } = await requireToken(registry, LOGIN);
  const storage = await TestServer.start();
  registry.routes.set(blobPath, answer(307, { location: `${storage.url}/blob?sig=1` }));

  storage.routes.set('/blob', answer(401, { 'www-authenticate': `Bearer realm="${storage.url}/token"` }));
  await expect(getLater(ann)).rejects.toThrow('another origin');
  storage.routes.set('/blob', await packChart());
  expect((await getLater(ann)).version).toBe('1.0.0');

  const seen = storage.requests.map(({ url, headers }) => [url, headers.authorization]);
  expect(seen).toEqual(Array(2).fill(['/blob?sig=1', undefined]));
  expect(service.requests).toHaveLength(1);
});

test('a blob that does not match its digest is refused', async () => {
  const { registry, blobPath, get } = await setUp();
  registry.routes.set(blobPath, await packChart('1.0.0', 'changed'));
  await expect(get()).rejects.toThrow(/archive of .* does not match its digest/);
});

test.each<[string, (manifest: string) => string, string]>([
  ['an image', (manifest) => manifest.replace('cncf.helm.config', 'oci.image.config'), 'not a Helm chart'],
  ['an index of images', () => '{"manifests": []}', 'not a Helm chart'],
  ['a web page', () => '<html>', 'did not answer with a manifest'],
  ['a path in place of a digest', (manifest) => manifest.replace('sha256:', '../'), 'did not answer with a manifest'],
  ['an oversized layer', (manifest) => manifest.replace('"size":', '"size":999999'), 'larger than 32 MiB'],
  ['an oversized manifest', (manifest) => manifest.padEnd(5e6), 'larger than 4 MiB'],
])('%s is refused before any blob is fetched', async (_what, change, message) => {
  const { registry, manifest, get } = await setUp();
  registry.routes.set(MANIFEST, change(manifest));
  await expect(get()).rejects.toMatchObject({ permanent: true, message: expect.stringContaining(message) });
  expect(registry.paths).toEqual([MANIFEST]);
});

test('a manifest that does not match its digest is refused', async () => {
  const { registry, manifest, get } = await setUp();
  registry.routes.set(MANIFEST, answer(200, { 'docker-content-digest': `sha256:${sha256('other')}` }, manifest));
  await expect(get()).rejects.toThrow(/manifest of .* does not match its digest/);
});

test('a name that no registry allows is refused without a request', async () => {
  const { registry, get } = await setUp();
  await expect(get({ name: 'Web' })).rejects.toThrow('not a valid name in a registry');
  await expect(get({ repository: `oci://${registry.host}/web:1.0.0` })).rejects.toThrow('no tag');
  expect(registry.requests).toEqual([]);
});

test('Docker Hub is reached at the host that serves its API', () => {
  const origins = ['docker.io', 'Index.Docker.io', 'example.com:443'].map((host) =>
    registryOrigin(new URL(`oci://${host}/charts`), false),
  );
  expect(origins).toEqual(['https://registry-1.docker.io', 'https://registry-1.docker.io', 'https://example.com']);
});

test.each([
  ['Basic realm="Bearer realm=x"', { scheme: 'basic' }],
  ['bearer Realm = "https://a/t", service=b', { scheme: 'bearer', realm: 'https://a/t', service: 'b' }],
  [
    'Basic realm="a", Bearer scope="x,y",realm="https://a/\\"t"',
    { scheme: 'bearer', realm: 'https://a/"t', scope: 'x,y' },
  ],
  ['Negotiate', undefined],
  ['Bearer error="invalid_token"', undefined],
])('the challenge %s is understood', (header, expected) => {
  expect(parseChallenge(header)).toEqual(expected);
});
