import { AddressGuard } from '@belay/k8s';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { readChart, readChartFiles } from '../archive/chart';
import { sha256 } from '../archive/digest';
import type { ChartStoreOptions } from '../store';
import { chartYaml, packChart, tgzOf, type TarEntry } from '../testing/archives';
import { answer, openStore, TENANT, TestServer } from '../testing/server';
import { ArtifactOutdated } from './artifact';
import { ARTIFACT_DIGEST, hasDigest } from './digest';
import { versionWithDigest } from './version';

const PATH = '/helmchart/shop/web/web-1.0.0.tgz';
const DIGEST = `sha256:${'0123456789abcdef'.repeat(4)}`;

async function setUp(given?: Buffer, options: ChartStoreOptions = {}) {
  const [server, archive] = [await TestServer.start(), given ?? (await packChart())];
  server.routes.set(PATH, archive);
  const { store, get } = openStore({ repository: server.url }, options);
  const artifact = { what: 'it', namespace: 'shop', url: server.url + PATH, digest: `sha256:${sha256(archive)}` };
  const open = (change = {}, request = {}) =>
    store.openArtifact({ ...artifact, ...change }, { ...TENANT, notBefore: 0, ...request });
  return { server, archive, open, get };
}

// Each is the published digest of "abc".
test.each([
  'sha1:a9993e364706816aba3e25717850c26c9cd0d89d',
  'sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad',
  'sha384:cb00753f45a35e8bb5a03d699ac65007272c32ab0eded1631a8b605a43ff5bed8086072ba1e7cc2358baeca134c825a7',
  'sha512:ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f',
  'blake3:6437b3ac38465133ffb63b75273a8db548c558465d79db03fd359c6cd5bd9d85',
])('content is checked against %s', async (digest) => {
  expect(digest).toMatch(ARTIFACT_DIGEST);
  expect([await hasDigest(Buffer.from('abc'), digest), await hasDigest(Buffer.from('abd'), digest)]).toEqual([
    true,
    false,
  ]);
});

test('every piece of a large artifact counts towards its digest', async () => {
  const content = Buffer.alloc(2 ** 20 + 1, 'piece');
  expect(await hasDigest(content, `sha256:${sha256(content)}`)).toBe(true);
});

test('an artifact is downloaded once, and is the same chart as from a repository', async () => {
  const { server, archive, open } = await setUp();
  expect((await open()).digest).toBe((await readChart(archive)).digest);
  expect(await (await open()).archive()).toEqual(archive);
  expect(server.paths).toEqual([PATH]);
});

test.each([
  [{ digest: '' }, 'status.artifact.digest is not a digest'],
  [{ digest: 'md5:900150983cd24fb0d6963f7d28e17f72' }, 'status.artifact.digest is not a digest'],
  [{ url: 'file:///data/web.tgz' }, 'status.artifact.url is not an HTTP URL'],
])('an artifact with %j is not asked for', async (change, message) => {
  const { server, open } = await setUp();
  await expect(open(change)).rejects.toMatchObject({ permanent: true, message: expect.stringContaining(message) });
  expect(server.paths).toEqual([]);
});

test('an artifact that is gone or has other content is outdated, and one that cannot be reached is not', async () => {
  const { server, open } = await setUp();
  await expect(open({ digest: DIGEST })).rejects.toBeInstanceOf(ArtifactOutdated);
  await expect(open({ url: `${server.url}/gone.tgz` })).rejects.toBeInstanceOf(ArtifactOutdated);
  server.routes.set(PATH, (response) => response.destroy());
  const error = await open().catch((thrown) => thrown);
  expect(error).not.toBeInstanceOf(ArtifactOutdated);
  expect(error).toMatchObject({ permanent: false, message: expect.stringContaining('a NetworkPolicy admits') });
});

test.each([
  PATH,
  '/helmchart/mine/../shop/web/web-1.0.0.tgz',
  '/helmchart/mine/web/..%2f..%2fshop%2fweb/web-1.0.0.tgz',
  '//helmchart//sh%6fp/./web/web-1.0.0.tgz/',
  '/bucket/shop/web/latest.tar.gz',
  '/gitrepository/shop/web/latest.tar.gz?x=/a',
])('another namespace is refused %s, also through the cache and a redirect', async (path) => {
  const { server, open } = await setUp();
  await open();
  server.routes.set('/elsewhere', answer(302, { location: server.url + path }));
  for (const url of [server.url + path, `${server.url}/elsewhere`])
    await expect(open({ namespace: 'mine', url })).rejects.toThrow('leads to an artifact of another namespace');
  expect(server.paths).toEqual([PATH, '/elsewhere']);
});

test("an index leads to an artifact only for a trusted caller, and a repository may be in a folder 'bucket'", async () => {
  const { server, archive, get } = await setUp();
  server.list({ version: '1.0.0', urls: [PATH] });
  await expect(get()).rejects.toThrow('it leads to the artifact of a Flux source');
  expect(server.paths).not.toContain(PATH);
  expect((await get({}, { isTrusted: true })).version).toBe('1.0.0');

  server.routes.set('/bucket/team/charts/web.tgz', archive);
  server.list({ version: '1.0.0', urls: ['/bucket/team/charts/web.tgz'] });
  server.routes.set('/bucket/team/charts/index.yaml', server.routes.get('/index.yaml'));
  expect((await get({ repository: `${server.url}/bucket/team/charts` })).version).toBe('1.0.0');
});

test('an address that the guard refuses is asked only for a trusted source', async () => {
  const { server, open } = await setUp(undefined, { guard: new AddressGuard({ refuses: () => true }) });
  expect((await open({}, { isTrusted: true })).version).toBe('1.0.0');
  await expect(open()).rejects.toThrow('only a trusted namespace may reach');
  expect(server.paths).toEqual([PATH]);
});

test.each([
  // The chart's version, the artifact's revision, and the version under helm-controller.
  ['1.2.3', `1.2.3@${DIGEST}`, '1.2.3+0123456789ab'],
  ['v1.2.3', `v1.2.3@${DIGEST}`, '1.2.3+0123456789ab'],
  ['1.2', `1.2.0@${DIGEST}`, '1.2.0+0123456789ab'],
  ['1.2.3-rc.1+build.7', `1.2.3-rc.1_build.7@${DIGEST}`, '1.2.3-rc.1+0123456789ab'],
  ['1.2.3', `latest@${DIGEST}`, '1.2.3+0123456789ab'],
  ['1.2.3', DIGEST, '1.2.3+0123456789ab'],
  ['1.2.3', 'main@sha1:fedcba9876543210fedcba9876543210fedcba98', '1.2.3+fedcba987654'],
  ['v1.2.3+7', '1.2.3', 'v1.2.3+7'],
])('chart %s at revision %s is version %s', (version, revision, expected) => {
  expect(versionWithDigest(version, revision)).toBe(expected);
});

test.each(['1.2.4', '1.2.3-rc.1', '1.2.4_7'])('a chart 1.2.3 under the tag %s is refused', (tag) => {
  expect(() => versionWithDigest('1.2.3', `${tag}@${DIGEST}`)).toThrow("which is not the chart's, 1.2.3");
});

const filesIn = (top: string, text = chartYaml()): TarEntry[] => [
  ['.', '', { type: 'directory' }],
  [`${top}Chart.yaml`, text],
  [`${top}charts/db/Chart.yaml`, chartYaml('2.0.0', 'db')],
];

test.each(['web/', './', ''])('a chart in the folder "%s" gets the digits, and its subchart does not', async (top) => {
  const { open } = await setUp(await tgzOf(filesIn(top)));
  const chart = await open({ revision: DIGEST });
  const files = await readChartFiles(await chart.archive(), () => true);
  expect([...files].map(([path, text]) => [path, parse(text.toString()).version])).toEqual([
    ['Chart.yaml', '1.0.0+0123456789ab'],
    ['charts/db/Chart.yaml', '2.0.0'],
  ]);
  // Stored revisions carry this digest, so the way that it is made must never change.
  const plain = await readChart(await tgzOf(filesIn('web/')));
  expect(chart.digest).toBe(sha256(`${plain.digest} 1.0.0+0123456789ab`));
  expect((await open()).digest).toBe(plain.digest);
});

test.each([
  'name: web\nversion: &v 1.0.0\nappVersion: *v\ndeprecated: true\n',
  '{"name": "web", "version": "1.0.0", "appVersion": "1.0.0", "deprecated": true}',
  '---\nversion: 0.1.0\nname: web\nversion: 1.0.0 # the last wins\nappVersion: 1.0.0\ndeprecated: true\n---\n',
])('of %j only the version changes', async (text) => {
  const { open } = await setUp(await tgzOf(filesIn('web/', text)));
  const archive = await (await open({ revision: DIGEST })).archive();
  expect(await readChart(archive)).toMatchObject({ name: 'web', version: '1.0.0+0123456789ab', appVersion: '1.0.0' });
  const [[, written]] = await readChartFiles(archive, (path) => path === 'Chart.yaml');
  expect(parse(written.toString(), { uniqueKeys: false }).deprecated).toBe(true);
});
