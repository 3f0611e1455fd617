import { Ownerships } from '@belay/api';
import { withSpec } from '@belay/releases';
import { beforeAll, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { createWeb } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '1h' } });
beforeAll(() => world.startApps());

test("a Secret opens a private registry as soon as it is correct, and only for its own namespace's Releases", async () => {
  const auth = { username: 'shop', password: 'open-sesame' };
  const chart = await world.push(await testChart(), auth);
  const { host } = new URL(chart.repository);
  const store = ({ namespace }: TestRelease, stringData: object) =>
    world.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'registry' }, stringData });

  const web = await createWeb(world, { chart: { ...chart, secretRef: { name: 'registry' } } });
  await store(web, { ...auth, password: 'a-wrong-guess' });
  expect((await web.reaches('ChartUnavailable', host)).message).not.toContain('a-wrong-guess');
  await store(web, auth);
  await web.deployed(1);

  const other = await createWeb(world, { chart });
  await other.reaches('ChartUnavailable', host);
  expect(await other.history()).toEqual([]);
});

test('a new version that matches is deployed within the interval, however long the back-off', async () => {
  const broken = await testChart({ files: { 'templates/broken.yaml': '{{ fail "broken" }}' } });
  const web = await createWeb(world, { chart: { ...(await world.publish(broken)), version: '1.x' }, interval: '1s' });
  await web.reaches('InstallFailed', 'broken');
  const nextAt = '2999-01-01T00:00:00Z';
  // The patch is repeated if an attempt that was already running overwrites the time.
  await eventually(async () => {
    const record = await web.record();
    await world.client.patch(Ownerships, record, (live) =>
      withSpec(live, { attempts: { ...live.spec.attempts, nextAt } }),
    );
    expect((await web.get()).status.nextAttemptAt).toBe(nextAt);
  });

  await world.publish(await testChart({ version: '1.0.1' }));
  expect((await web.deployed(1)).status.chartVersion).toBe('1.0.1');
});
