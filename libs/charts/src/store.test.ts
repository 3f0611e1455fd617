import { expect, test } from 'vitest';
import { readChart } from './archive/chart';
import { packChart } from './testing/archives';
import { answer, openStore, TENANT, TestServer } from './testing/server';

async function setUp(cacheBytes?: number) {
  const server = await TestServer.start();
  await server.publish(['1.0.0']);
  const ref = { repository: server.url, name: 'web', version: '*' };
  return { server, ref, ...openStore(ref, { cacheBytes }) };
}

const many = <T>(call: () => Promise<T>) => Promise.allSettled(Array.from({ length: 500 }, call));

test('500 callers fetch the index and the archive once', async () => {
  const { server, get } = await setUp();
  const results = await many(async () => (await get()).archive());
  await get({ version: '1.0.0' });
  expect(results).toEqual(Array(500).fill({ status: 'fulfilled', value: await packChart() }));
  expect(server.paths).toEqual(['/index.yaml', '/web-1.0.0.tgz']);
});

test('a new version is seen once the listing is too old, and not before', async () => {
  const { server, store, ref, clock } = await setUp();
  const { listedAt } = await store.resolve(ref, { ...TENANT, notBefore: clock.now() });
  await server.publish(['1.0.0', '1.1.0']);
  await clock.advance(5000);

  expect(await store.resolve(ref, { ...TENANT, notBefore: listedAt })).toMatchObject({
    chart: { version: '1.0.0' },
    listedAt,
  });
  expect(await store.resolve(ref, { ...TENANT, notBefore: listedAt + 1 })).toMatchObject({
    chart: { version: '1.1.0' },
    listedAt: listedAt + 5000,
  });
});

test('a caller is not answered by a fetch that began too early for it', async () => {
  const { server, get, store, ref, clock } = await setUp();
  const held = server.hold();
  const early = get();
  await held.arrived;
  await server.publish(['1.0.0', '1.1.0']);
  await clock.advance(10);
  const late = store.resolve(ref, { ...TENANT, notBefore: clock.now() });
  held.release();
  expect([(await early).version, (await late).chart.version]).toEqual(['1.0.0', '1.1.0']);
});

test('a version that a cached listing lacks is looked for again, but once a second at most', async () => {
  const { server, get, clock } = await setUp();
  await get();
  for (let attempt = 0; attempt < 3; attempt++) {
    await expect(get({ version: '2.x' })).rejects.toMatchObject({
      permanent: true,
      message: `Chart web in ${server.url}/ has no version that matches "2.x". The newest is 1.0.0.`,
    });
  }
  expect(server.paths.filter((path) => path === '/index.yaml')).toHaveLength(2);

  await server.publish(['1.0.0', '2.0.0']);
  await clock.advance(1000);
  expect((await get({ version: '2.x' })).version).toBe('2.0.0');
});

test('a failing source gets one request a second, and is used again when it recovers', async () => {
  const { server, get, clock } = await setUp();
  server.gate = answer(503);
  const results = [...(await many(get)), ...(await many(get))];
  expect(results).toMatchObject(Array(1000).fill({ reason: { permanent: false } }));
  expect(server.requests).toHaveLength(1);

  server.gate = () => undefined;
  await clock.advance(1000);
  expect((await get()).version).toBe('1.0.0');
});

test("one caller's failed refresh leaves the cached listing to those who accept it", async () => {
  const { server, get, getLater } = await setUp();
  await get();
  server.gate = answer(503);
  await expect(getLater()).rejects.toThrow('503');
  expect((await get()).version).toBe('1.0.0');
});

test('the caller that started a fetch can leave without failing the others', async () => {
  const { server, get } = await setUp(1);
  const chart = await get();
  const held = server.hold();
  const leaving = new AbortController();
  const first = chart.archive(leaving.signal);
  const second = chart.archive();
  await held.arrived;
  leaving.abort(new Error('left'));
  await expect(first).rejects.toThrow('left');
  held.release();
  expect((await readChart(await second)).version).toBe('1.0.0');
  expect(server.paths).toEqual(['/index.yaml', '/web-1.0.0.tgz', '/web-1.0.0.tgz']);
});

test('a response that never ends fails at the deadline', async () => {
  const { server, get, clock } = await setUp();
  const started = new Promise((resolve) => (server.gate = (response) => response.write('apiVersion: v1\n', resolve)));
  const result = get().catch((error) => error);
  await started;
  await clock.advance(300_000);
  expect(await result).toMatchObject({ permanent: false, message: expect.stringContaining('took more than 5m') });
});

test('closing ends running fetches and refuses new ones', async () => {
  const { server, store, get } = await setUp();
  const held = server.hold();
  const running = get().catch((error) => error);
  await held.arrived;
  await store.close();
  expect((await running).message).toContain('Belay stopped');
  await expect(get({ repository: `${server.url}/other` })).rejects.toThrow('Belay stopped');
});

test('an evicted archive is fetched again only when its bytes are needed', async () => {
  const { server, get, getLater } = await setUp(1);
  const chart = await get();
  await getLater();
  expect(server.paths).toEqual(['/index.yaml', '/web-1.0.0.tgz', '/index.yaml']);
  expect((await readChart(await chart.archive())).digest).toBe(chart.digest);
  expect(server.requests).toHaveLength(4);
});

test('an evicted archive that was republished is never passed off as the old one', async () => {
  const { server, get } = await setUp(1);
  const chart = await get();
  await server.publish(['1.0.0'], 'changed');
  await expect(chart.archive()).rejects.toMatchObject({ permanent: false });
  expect((await get()).digest).not.toBe(chart.digest);
});

test.each([
  [{ repository: './charts' }, 'must be a URL'],
  [{ repository: '/srv/charts' }, 'must be a URL'],
  [{ repository: 'file:///srv/charts' }, 'must be a URL'],
  [{ repository: 'oci:///charts' }, 'must be a URL'],
  [{ name: '--help' }, 'not the name of a chart'],
  [{ name: 'a/../b' }, 'not the name of a chart'],
  [{ name: 'web:1.0.0' }, 'not the name of a chart'],
  [{ version: 'latest' }, 'neither a version nor a range'],
  [{ version: '' }, 'neither a version nor a range'],
])('%j is refused without a request', async (ref, message) => {
  const { server, get } = await setUp();
  await expect(get(ref)).rejects.toMatchObject({ permanent: true, message: expect.stringContaining(message) });
  expect(server.requests).toEqual([]);
});
