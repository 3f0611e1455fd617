import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { CatalogEntries } from '@belay/api';
import { readChart } from '@belay/charts';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { createWeb } from './scene';

const MiB = 1024 * 1024;
const world = useWorld({ settings: { BELAY_CONCURRENCY: '1' } });

/** Passes requests on to the test's repository, but for those that `intercept` answers, which it counts while open. */
async function startFront() {
  const { url: behind } = await world.repository();
  const front = { url: '', open: 0, intercept: (_path: string, _response: ServerResponse): unknown => false };
  const server = createServer(async ({ url }, response) => {
    if (front.intercept(url, response) === false) {
      const answer = await fetch(behind + url);
      return void response.writeHead(answer.status).end(Buffer.from(await answer.arrayBuffer()));
    }
    front.open++;
    response.on('close', () => front.open--);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  front.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return front;
}

function trickle(_path: string, response: ServerResponse) {
  const timer = setInterval(() => response.write('#\n'), 100);
  response.on('close', () => clearInterval(timer));
}

test('an index that trickles shows in status, and an edit or the last deletion ends its fetch', async () => {
  await world.startApps();
  const good = await world.publish(await testChart());
  const front = await startFront();
  front.intercept = trickle;
  const slowly = (path: string) => createWeb(world, { chart: { ...good, repository: `${front.url}/${path}` } });
  const [edited, first, second] = [await slowly('a'), await slowly('b'), await slowly('b')];

  const { status } = await edited.reaches('Progressing', `Still fetching ${front.url}/a/index.yaml`);
  expect(status.cause).toEqual({ type: 'ChartSlow' });
  expect((await edited.record())?.spec.lock).toBeUndefined();
  expect((await world.belay('why', 'web', '-n', edited.namespace)).stdout).toContain('Still fetching');
  await Promise.all([first, second].map((each) => each.reaches('Progressing', 'Still fetching')));
  expect(front.open).toBe(2);

  await first.delete();
  await edited.edit({ chart: good });
  await edited.deployed(1);
  await eventually(() => front.open === 1);
  await second.delete();
  await eventually(() => front.open === 0);
  expect(await world.events({ type: 'release.failed' })).toEqual([]);
});

test('a deployed release takes new values while its source trickles, and says that it is slow', async () => {
  await world.startApps();
  const front = await startFront();
  const chart = { ...(await world.publish(await testChart())), repository: front.url, version: '1.x' };
  const web = await createWeb(world, { chart, interval: '1s' });
  await web.deployed(1);

  front.intercept = trickle;
  await eventually(() => front.open === 1);
  await web.edit({ values: { n: 1 } });
  await web.deployed(2);
  expect((await web.reaches('Deployed', 'Still fetching')).status.cause).toEqual({ type: 'ChartSlow' });
  expect(front.open).toBe(1);
});

test('an archive that has left the cache is fetched again with no lock and no helm slot', async () => {
  await world.startApps();
  const front = await startFront();
  const packaged = await testChart();
  const good = await world.publish(packaged);
  const web = await createWeb(world, { chart: { ...good, repository: front.url } });
  await web.deployed(1);
  for (const version of ['2.0.0', '3.0.0']) {
    const chart = await world.publish({
      ...packaged,
      version,
      archive: Buffer.concat([packaged.archive], 20 * MiB + Number(version[0])),
    });
    const large = await TestRelease.create(
      world,
      { namespace: web.namespace, name: `v${version[0]}` },
      { chart, suspend: true },
    );
    await large.until('fetched', ({ status }) => status.chartName !== undefined);
  }

  let finish = () => {};
  front.intercept = (path, response) => path.endsWith('.tgz') && (finish = () => response.end(packaged.archive));
  await web.edit({ values: { n: 1 } });
  await web.reaches('Progressing', 'Still fetching the archive');
  expect((await web.record()).spec.lock).toBeUndefined();
  await (await createWeb(world)).deployed(1);
  finish();
  await web.deployed(2);
  expect(await world.events({ type: 'release.failed' })).toEqual([]);
});

test('a digest keeps a release on its content, and a new digest moves it with no need to accept that', async () => {
  await world.startApps();
  const [first, second] = [await testChart(), await testChart({ files: { other: 'content' } })];
  const digestOf = ({ archive }) => `sha256:${createHash('sha256').update(archive).digest('hex')}`;
  const source = await world.publish(first);
  const web = await createWeb(world, { chart: { ...source, version: undefined, digest: digestOf(first) } });
  await web.deployed(1);

  await world.publish(second);
  await web.edit({ values: { n: 1 }, interval: '1s' });
  await web.deployed(2);
  expect((await web.record()).spec.chart.digest).toBe((await readChart(first.archive)).digest);
  await web.edit({ chart: { ...source, digest: digestOf(second) } });
  await web.deployed(3);
  await web.edit({ chart: { ...source, digest: `sha256:${'0'.repeat(64)}` } });
  await web.reaches('ChartUnavailable', 'does not have the digest in spec.chart.digest');
});

test('a CatalogEntry says that its chart is slow, and an edit ends the fetch', async () => {
  await world.startApp('catalog');
  const good = await world.publish(await testChart());
  const front = await startFront();
  front.intercept = trickle;
  const spec = { group: 'slow.example.com', kind: 'Web', chart: { ...good, repository: front.url } };
  const entry = await world.client.create(CatalogEntries, { metadata: { name: 'slow' }, spec });
  const message = async () => (await world.client.get(CatalogEntries, entry.metadata)).status.conditions[0].message;

  await eventually(async () => expect(await message()).toContain('Still fetching'));
  await world.client.patch(CatalogEntries, entry, (live) => ({ ...live, spec: { ...live.spec, chart: good } }));
  await eventually(async () => expect(await message()).toContain('Web is served'));
  expect(front.open).toBe(0);
});

test("75 archives that send 31 MiB and stall stay within the budget, and another namespace's Release deploys", async () => {
  const { deployer } = await world.startApps();
  const peak = () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${deployer.pid}/status`, 'utf8'))[1]) * 1024;
  const good = await world.publish(await testChart());
  const front = await startFront();
  const large = Buffer.alloc(31 * MiB);
  let sent = 0;
  const versions = Array.from({ length: 75 }, (_, patch) => `1.0.${patch}`);
  const entries = { big: versions.map((version) => ({ name: 'big', version, urls: [`${version}.tgz`] })) };
  front.intercept = (path, response) => {
    if (path === '/big/index.yaml') return response.end(JSON.stringify({ apiVersion: 'v1', entries }));
    return path.startsWith('/big/') && void response.write(large, () => sent++);
  };
  const before = peak();
  const namespace = await world.namespace({ tenant: true });
  const hogs = await Promise.all(
    versions.map((version, index) => {
      const chart = { repository: `${front.url}/big`, name: 'big', version };
      return TestRelease.create(world, { namespace, name: `big-${index}` }, { chart });
    }),
  );
  await eventually(() => sent > 0);

  await (await createWeb(world, { chart: { ...good, repository: front.url } })).deployed(1);
  const messages = [];
  for (const hog of hogs) messages.push((await hog.reaches('Progressing', /Still fetching|Waiting to fetch/)).message);
  expect(messages.filter((message) => message.includes("this namespace's share")).length).toBeGreaterThan(60);
  expect(peak() - before).toBeLessThan(256 * MiB);
});
