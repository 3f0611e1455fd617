import { Releases } from '@belay/api';
import { expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { createWeb } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '300ms', BELAY_RETRY_MAX: '1s' } });

test('at rest there is no helm run and no write but Leases, across restarts and with the sources down', async () => {
  let apps = await world.startApps({ proxy: true });
  const chart = await testChart();
  const interval = '1s';
  const ranged = await world.startRepository();
  const releases = await Promise.all([
    createWeb(world, { interval, chart: await world.publish(chart) }),
    createWeb(world, { interval, chart: await world.push(chart) }),
    createWeb(world, { interval }),
    createWeb(world, { interval, chart: { ...ranged.publish(chart), version: '1.x' } }),
  ]);
  await Promise.all(releases.map((web) => web.deployed(1)));
  const other = await world.publish(await testChart({ name: 'other' }));
  const metadata = { namespace: releases[0].namespace, name: 'waiting' };
  const waiting = await TestRelease.create(world, metadata, { interval, releaseName: 'web', chart: other });
  await waiting.reaches('OwnershipConflict');

  /** Waits until the waiting claimant has had several live reconciles, and two intervals have passed. */
  const idle = async () => {
    const liveReads = () => apps.deployer.proxy.count({ verb: 'get', resource: 'releases', name: 'waiting' });
    const [read, listed] = [liveReads(), ranged.count('index.yaml')];
    await eventually(() => liveReads() >= read + 4 && ranged.count('index.yaml') >= listed + 2);
  };
  const restart = async () => {
    await Promise.all(Object.values(apps).map((app) => app.stop()));
    apps = await world.startApps({ proxy: true });
    await idle();
  };
  const activity = () => ({
    helm: world.helmRuns(),
    writes: world
      .writes({ user: /^belay-/, where: ({ resource }) => resource !== 'leases' })
      .map(({ user, verb, resource, namespace, name }) => `${user} ${verb} ${resource} ${namespace}/${name}`),
  });

  await idle();
  const before = activity();
  expect(world.operations()).toEqual(Array(4).fill('install'));
  await idle();
  await restart();
  expect(activity()).toEqual(before);

  await Promise.all([(await world.repository()).stop(), (await world.registry()).stop()]);
  const misses = () => apps.deployer.logs().filter(({ msg }) => msg === 'cannot get the chart').length;
  await eventually(() => misses() === 3);
  await restart();
  expect(misses()).toBe(3);
  expect(activity()).toEqual(before);

  // Only a range can miss something in an outage, so only its Release says so. It stays Ready too.
  await ranged.stop();
  await releases[3].reaches('Deployed', /cannot be checked for changes: .* the connection was refused/);
  const reasons = (await world.client.list(Releases)).map(({ status }) => status.conditions[0].reason);
  expect(reasons.sort()).toEqual(['Deployed', 'Deployed', 'Deployed', 'Deployed', 'OwnershipConflict']);
  expect(activity().helm).toEqual(before.helm);
});

test('a Release whose chart is missing or does not render has no finalizer, and goes with Belay stopped', async () => {
  const apps = await world.startApps();
  const broken = await world.publish(await testChart({ files: { 'templates/bad.yaml': '{{ fail "no luck" }}' } }));
  const missing = await createWeb(world, { chart: { ...broken, name: 'absent' } });
  const unrendered = await createWeb(world, { chart: broken });
  await missing.reaches('ChartUnavailable');
  await eventually(async () => expect((await unrendered.record()).spec.attempts.failures).toBeGreaterThan(1));
  await Promise.all(Object.values(apps).map((app) => app.stop()));

  for (const web of [missing, unrendered]) {
    await web.delete();
    expect(await web.find()).toBeUndefined();
  }
  expect(world.writes({ user: /^belay-/, resource: 'releases', subresource: '' })).toEqual([]);
});

test('the finalizer comes with the first stored revision, and is put back when stripped', async () => {
  // With no recheck to fall back on, the change of metadata itself must make the finalizer manager reconcile.
  const { deployer } = await world.startApps({ proxy: true, settings: { BELAY_RECHECK: '1h' } });
  const firstWrite = deployer.proxy.hold({ verb: 'create', resource: 'secrets' });
  const hook = world.workloads.hold({ hook: 'pre-install' });
  const web = await createWeb(world, {}, ['pre-install']);
  await firstWrite.arrived;
  expect((await web.reaches('Progressing')).metadata.finalizers).toBeUndefined();

  firstWrite.release();
  await web.protected();
  expect(await web.history()).toEqual(['1 pending-install']);
  hook.release();
  const { metadata } = await web.deployed(1);

  await web.patch({ metadata: { finalizers: ['example.com/other'] } });
  expect((await web.protected()).metadata).toMatchObject({
    generation: metadata.generation,
    finalizers: ['example.com/other', 'belay.dev/uninstall'],
  });
});

test('a BELAY_HELM that does not exist stops the deployer at its start, with the way out', async () => {
  const deployer = await world.startApp('deployer', { settings: { BELAY_HELM: `${world.dir}/absent` }, wait: false });
  expect(await deployer.exited).toBe('exited with status 1');
  expect(deployer.output()).toMatch(/absent.* is not an executable. Set BELAY_HELM to Helm 3.17 or later/);
});

test('a BELAY_HELM that is not helm is named in the condition', async () => {
  await world.startApps({ settings: { BELAY_HELM: 'false' } });
  const web = await createWeb(world);
  await web.reaches('InstallFailed', /cannot run helm: .*false did not tell its version.* Set BELAY_HELM to/);
});
