import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ConfigMaps } from '@belay/k8s';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld, type Replica } from '../harness';
import { createWeb } from '../releases/scene';

const world = useWorld({ settings: { BELAY_RECHECK: '1s', BELAY_CONCURRENCY: '4', BELAY_RENDER_MEMORY: '512Mi' } });
let deployer: Replica;
beforeAll(async () => {
  ({ deployer } = await world.startApps());
  await deployer.capMemory(512);
});

const chartWith = (template: string) => testChart({ files: { 'templates/work.yaml': template } });
const LOOP = '{{ $all := until 100000 }}{{ range $all }}{{ range $all }}{{ range $all }}{{ end }}{{ end }}{{ end }}';
const running = () => world.helmRuns().filter(({ pid }) => existsSync(`/proc/${pid}`));

async function many(namespace: string, count: number, spec: object): Promise<TestRelease[]> {
  const names = Array.from({ length: count }, (_, index) => `web-${index}`);
  return Promise.all(names.map((name) => TestRelease.create(world, { namespace, name }, spec)));
}

test('a template that eats memory fails with RenderLimit after one more try, and backs off', async () => {
  const web = await createWeb(world, { chart: await world.publish(await chartWith('{{ until 300000000 | len }}')) });
  const { status } = await web.reaches('InstallFailed', 'helm needs more than 256 MiB of memory');
  expect(status.cause.type).toBe('RenderLimit');
  expect((await web.record()).spec.attempts.nextAt).toBeDefined();
  expect(await web.history()).toEqual([]);
  await web.delete();
});

test('a chart that needs more than its share, and less than half of all, deploys', async () => {
  const web = await createWeb(world, {
    chart: await world.publish(await chartWith('{{ $_ := repeat 150000000 "a" }}')),
  });
  await web.deployed(1);
  expect(world.helmRuns({ command: 'install' }).filter(({ args }) => args.join().includes(web.namespace))).toHaveLength(
    2,
  );
});

test('templates that loop leave slots for other namespaces, and a fix or a deletion ends one at once', async () => {
  const chart = await world.publish(await chartWith(`{{ if not .Values.fixed }}${LOOP}{{ end }}`));
  const looping = await many(await world.namespace({ tenant: true }), 5, { chart });
  await eventually(() => running().filter(({ command }) => command === 'install').length === 2);
  const before = running().map(({ pid }) => pid);
  await (await createWeb(world)).deployed(1);
  expect(running().map(({ pid }) => pid)).toEqual(before);

  const fixed = looping.find(({ name }) => running()[0].args.includes(name));
  await fixed.edit({ values: { fixed: true } });
  for (const release of looping) if (release !== fixed) await release.delete();
  await fixed.deployed(1);
  await eventually(() => running().length === 0);
});

test('Releases that name a file of aliases, or a large one, cost the replica neither its memory nor its Lease', async () => {
  const namespace = await world.namespace({ tenant: true });
  const chart = await world.publish(await testChart({ files: { 'templates/configmap.yaml': '' } }));
  const declare = (name: string, text: string) =>
    world.client.create(ConfigMaps, { metadata: { namespace, name }, data: { 'values.yaml': text } });
  const list = (item: string, length: number) => `[${Array(length).fill(item).join()}]`;
  await declare('aliases', `a: &a ${list('{k: v}', 60)}\nb: &b ${list('*a', 60)}\nc: ${list('*b', 30)}`);
  await declare(
    'large',
    Array.from({ length: 12_000 }, (_, index) => `key${index}: {a: "${'x'.repeat(60)}"}`).join('\n'),
  );
  const valuesFrom = (name: string) => [{ kind: 'ConfigMap', name }];

  // They wait for a dependency, so that their values are worked out and helm does not run.
  const waiting = await many(namespace, 120, {
    chart,
    valuesFrom: valuesFrom('aliases'),
    dependsOn: [{ name: 'none' }],
  });
  const large = await TestRelease.create(
    world,
    { namespace, name: 'large' },
    { chart, valuesFrom: valuesFrom('large') },
  );
  await (await createWeb(world)).deployed(1);
  await large.deployed(1);
  for (const release of waiting) await release.reaches('DependencyNotReady');
  await waiting[0].edit({ dependsOn: null });
  await waiting[0].deployed(1);
  expect(deployer.logs().filter(({ level }) => level === 'error' || level === 'fatal')).toEqual([]);
});

test('a template that loops fails with RenderLimit at the timeout', async () => {
  await deployer.stop();
  await world.startApp('deployer', { settings: { BELAY_RENDER_TIMEOUT: '2s' } });
  const web = await createWeb(world, { chart: await world.publish(await chartWith(LOOP)) });
  const { status } = await web.reaches('InstallFailed', 'took more than 2s, the limit of BELAY_RENDER_TIMEOUT');
  expect(status.cause.type).toBe('RenderLimit');
  await web.delete();
  await eventually(() => running().length === 0);
});

test("what a chart's schema refers to is fetched through the proxy, and its answer is not quoted", async () => {
  const proxy = createServer(({ url }, response) => {
    if (url === 'http://schemas.invalid/size.json') response.end('{"enum": ["Zq7-small", 1]}');
    else response.writeHead(403).end('Zq7-private');
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  await deployer.stop();
  await world.startApp('deployer', { settings: { HTTP_PROXY: `127.0.0.1:${(proxy.address() as AddressInfo).port}` } });
  const chart = async (version: string, file: string) => {
    const schema = JSON.stringify({ properties: { size: { $ref: `http://schemas.invalid/${file}` } } });
    return world.publish(await testChart({ version, files: { 'values.schema.json': schema } }));
  };

  const web = await createWeb(world, { chart: await chart('1.0.0', 'size.json'), values: { size: 1 } });
  await web.deployed(1);
  await web.edit({ values: { size: 2 } });
  await web.reaches('UpgradeFailed', "at '/size'");
  await web.edit({ chart: await chart('1.1.0', 'other.json') });
  await web.reaches(
    'UpgradeFailed',
    'refers to http://schemas.invalid/other.json. Cannot fetch it: the server answered 403',
  );
  expect(JSON.stringify(await world.events({ namespace: web.namespace }))).not.toContain('Zq7');
});
