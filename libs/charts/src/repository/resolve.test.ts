import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { sha256 } from '../archive/digest';
import { limits } from '../limits';
import { packChart } from '../testing/archives';
import { answer, openStore, TestServer, type Handler } from '../testing/server';

async function setUp() {
  const server = await TestServer.start();
  await server.publish(['1.0.0']);
  return { server, ...openStore({ repository: server.url }) };
}

test.each([
  ['/a/b', 'web.tgz', '/a/b/index.yaml', '/a/b/web.tgz'],
  ['/a/b/', 'files/web.tgz', '/a/b/index.yaml', '/a/b/files/web.tgz'],
  ['/a/b', '../web.tgz', '/a/b/index.yaml', '/a/web.tgz'],
  ['/a%2Fb', '/web.tgz?sig=1', '/a%2Fb/index.yaml', '/web.tgz?sig=1'],
  ['/a?token=t', 'web.tgz', '/a/index.yaml?token=t', '/a/web.tgz?token=t'],
  ['/a?token=t', 'ORIGIN/web.tgz', '/a/index.yaml?token=t', '/web.tgz'],
])('repository %s with URL %s asks for %s and %s', async (path, url, ...expected) => {
  const { server, get } = await setUp();
  server.list({ version: '1.0.0', urls: [url.replace('ORIGIN', server.url)] });
  server.routes.set(expected[0].split('?')[0], server.routes.get('/index.yaml')!);
  server.routes.set(expected[1].split('?')[0], await packChart());
  await get({ repository: server.url + path });
  expect(server.paths).toEqual(expected);
});

test('an unchanged index is not sent again', async () => {
  const { server, get, getLater } = await setUp();
  await get();
  server.gate = (response, { headers }) => response.writeHead(headers['if-none-match'] ? 304 : 500).end();
  expect((await getLater()).version).toBe('1.0.0');
  expect(server.paths).toEqual(['/index.yaml', '/web-1.0.0.tgz', '/index.yaml']);
});

test.each([
  ['trusted once its second has passed', 'Mon, 01 Jan 2024 00:00:01 GMT', true],
  ['not trusted within its own second', 'Mon, 01 Jan 2024 00:00:00 GMT', false],
])('Last-Modified is %s', async (_claim, date, isSent) => {
  const { server, get, getLater } = await setUp();
  const modified = 'Mon, 01 Jan 2024 00:00:00 GMT';
  const index = server.routes.get('/index.yaml') as string;
  server.routes.set('/index.yaml', answer(200, { date, 'last-modified': modified }, index));
  await get();
  await getLater();
  expect(server.requests.at(-1)!.headers['if-modified-since']).toBe(isSent ? modified : undefined);
});

test('a gzip encoding is undone for the index, and not for an archive that is labelled with one', async () => {
  const { server, get } = await setUp();
  const encoded = { 'content-encoding': 'gzip' };
  server.routes.set('/index.yaml', answer(200, encoded, gzipSync(server.routes.get('/index.yaml') as string)));
  server.routes.set('/web-1.0.0.tgz', answer(200, encoded, await packChart()));
  expect(await (await get()).archive()).toEqual(await packChart());
});

test('a republished version is noticed at the next listing', async () => {
  const { server, get, getLater } = await setUp();
  const before = await get();
  await server.publish(['1.0.0'], 'changed');
  expect((await get()).digest).toBe(before.digest);
  expect((await getLater()).digest).not.toBe(before.digest);
});

test('a republished version is noticed even when the index has no digests and does not change', async () => {
  const { server, get, getLater } = await setUp();
  server.list({ version: '1.0.0', urls: ['web-1.0.0.tgz'] });
  const before = await get();
  await get();
  expect(server.requests).toHaveLength(2);
  expect((await getLater()).digest).toBe(before.digest);
  expect(server.requests.at(-1)).toMatchObject({
    url: '/web-1.0.0.tgz',
    headers: { 'if-none-match': expect.any(String) },
  });

  server.routes.set('/web-1.0.0.tgz', await packChart('1.0.0', 'changed'));
  expect((await getLater()).digest).not.toBe(before.digest);
});

test('an archive that is not the one listed is refused, and the index is asked again', async () => {
  const { server, get } = await setUp();
  server.routes.set('/web-1.0.0.tgz', await packChart('1.0.0', 'changed'));
  await expect(get()).rejects.toMatchObject({ permanent: false, message: expect.stringContaining('digest') });
  await server.publish(['1.0.0'], 'changed');
  expect(await (await get()).archive()).toEqual(await packChart('1.0.0', 'changed'));
});

test('a URL that is signed anew does not make the archive new', async () => {
  const { server, get, getLater } = await setUp();
  await get();
  server.list({ version: '1.0.0', urls: ['web-1.0.0.tgz?sig=2'], digest: `sha256:${sha256(await packChart())}` });
  await getLater();
  expect(server.paths).toEqual(['/index.yaml', '/web-1.0.0.tgz', '/index.yaml']);
});

test('an entry may point into a registry, by tag or by digest', async () => {
  const { server, getLater } = await setUp();
  const registry = await TestServer.start();
  const archive = await packChart('1.0.0+b');
  const pin = `sha256:${sha256(registry.push('1.0.0_b', archive).manifest)}`;
  registry.push(pin, archive);
  const follow = (suffix: string, digest: string) => {
    server.list({ version: '1.0.0+b', urls: [`oci://${registry.host}/charts/web${suffix}`], digest });
    return getLater({ plainHttp: true });
  };

  for (const suffix of ['', ':1.0.0+b', `@${pin}`]) {
    expect(await (await follow(suffix, sha256(archive))).archive()).toEqual(archive);
  }
  await expect(follow('', sha256('other'))).rejects.toThrow('the digest that the index gives');
});

test.each(['file:///srv/web.tgz', 'ftp://127.0.0.1/web.tgz', 'data:,x'])('%s is not followed', async (url) => {
  const { server, getLater } = await setUp();
  server.routes.set('/web-1.0.0.tgz', answer(302, { location: url }));
  await expect(getLater()).rejects.toThrow('redirects to a URL that is not HTTP');
  server.list({ version: '1.0.0', urls: [url] });
  await expect(getLater()).rejects.toThrow('not http, https or oci');
});

const cutShort: Handler = (response) =>
  response.writeHead(200, { 'content-length': 1000 }).write('apiVersion: v1\n', () => response.destroy());
const oversized: Handler = (response) => response.write(Buffer.alloc(limits.packedChart + 1));
const announced: Handler = (response) => response.writeHead(200, { 'content-length': 2 ** 30 }).flushHeaders();

test.each<[string, string, Handler, boolean, string]>([
  ['a missing index', '/index.yaml', answer(404), true, '404 Not Found. Check spec.chart.repository.'],
  ['a private index', '/index.yaml', answer(401), false, 'name a Secret with credentials in spec.chart.secretRef'],
  ['a rate limit', '/index.yaml', answer(429), false, '429 Too Many Requests'],
  ['a server error', '/index.yaml', answer(500, {}, 'hunter2'), false, '500 Internal Server Error'],
  ['a page that is no index', '/index.yaml', answer(200, {}, 'a: [hunter2'), true, 'not the index'],
  ['an index cut short', '/index.yaml', cutShort, false, 'closed the connection'],
  ['a broken encoding', '/index.yaml', answer(200, {}, gzipSync('a: b').subarray(0, 12)), false, 'gzip'],
  ['a redirect loop', '/index.yaml', answer(302, { location: '?hunter2' }), true, 'more than 10 times'],
  ['a missing chart', '/index.yaml', answer(200, {}, 'apiVersion: v1\nentries: {}'), true, 'has no chart "web"'],
  ['a missing archive', '/web-1.0.0.tgz', answer(404), true, '/index.yaml lists: the server answered 404'],
  ['an archive cut short', '/web-1.0.0.tgz', cutShort, false, 'closed the connection'],
  ['an oversized archive', '/web-1.0.0.tgz', oversized, true, 'larger than 32 MiB'],
  ['an archive announced as oversized', '/web-1.0.0.tgz', announced, true, 'larger than 32 MiB'],
])('%s gets the same clear error each time, without the query or the body', async (_what, ...row) => {
  const [path, handler, permanent, message] = row;
  const { server, getLater } = await setUp();
  server.routes.set(path, handler);
  const attempt = () => getLater({ repository: `${server.url}?token=hunter2` }).catch((error) => error);
  const error = await attempt();
  expect(error).toMatchObject({ name: 'ChartError', permanent, message: expect.stringContaining(message) });
  expect(error.message).not.toContain('hunter2');
  expect((await attempt()).message).toBe(error.message);
});

test('a corrupt archive is named', async () => {
  const { server, get } = await setUp();
  server.list({ version: '1.0.0', urls: ['web.tgz'] });
  server.routes.set('/web.tgz', (await packChart()).subarray(0, 100));
  await expect(get()).rejects.toMatchObject({
    permanent: true,
    message: expect.stringContaining(
      `Cannot use the archive of web 1.0.0 that ${server.url}/index.yaml lists. The chart archive is corrupt`,
    ),
  });
});

test.each([
  ['seconds', { 'retry-after': '7' }],
  [
    "a date by the server's clock",
    { date: 'Mon, 01 Jan 2024 00:00:00 GMT', 'retry-after': 'Mon, 01 Jan 2024 00:00:07 GMT' },
  ],
])('a Retry-After in %s is waited out', async (_form, headers) => {
  const { server, get, clock } = await setUp();
  server.gate = answer(429, headers);
  const chart = get();
  await expect.poll(() => clock.pending, { timeout: 30_000 }).toContain(7000);
  server.gate = () => undefined;
  await clock.advance(7000);
  expect((await chart).version).toBe('1.0.0');
});

test('a long Retry-After ends the fetch, and is passed on', async () => {
  const { server, get } = await setUp();
  server.gate = answer(429, { 'retry-after': '600' });
  await expect(get()).rejects.toMatchObject({ permanent: false, retryAfter: 600_000 });
  expect(server.requests).toHaveLength(1);
});

test('a digest chooses its version within the range, and overrules the index', async () => {
  const { server, get, getLater } = await setUp();
  await server.publish(['1.0.0', '1.1.0']);
  const digest = `sha256:${sha256(await packChart())}`;
  expect((await get({ digest })).version).toBe('1.0.0');
  await expect(get({ digest, version: '1.1.0' })).rejects.toThrow('the digest in spec.chart.digest');

  server.list({ version: '1.1.0', urls: ['web-1.1.0.tgz'], digest: sha256('wrong') });
  expect((await getLater({ digest: `sha256:${sha256(await packChart('1.1.0'))}` })).version).toBe('1.1.0');
});

test('an archive of unannounced length is read whole, through every class of size', async () => {
  const { server, get } = await setUp();
  const padded = Buffer.concat([await packChart()], 7 * 1024 * 1024);
  server.list({ version: '1.0.0', urls: ['a.tgz'], digest: sha256(padded) });
  server.routes.set('/a.tgz', (response) => response.write(padded, () => response.end()));
  expect((await (await get()).archive()).equals(padded)).toBe(true);
});
