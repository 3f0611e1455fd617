import { afterEach, beforeAll, expect, test } from 'vitest';
import { deploy } from '../deletion/scene';
import { suspendReleases, TestRelease, useWorld } from '../harness';
import { UNTIL_RELEASED } from '../ownership/claims';
import { damageRevision, deployment, jobWrites } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '1s' } });
let apps;
beforeAll(async () => {
  apps = await world.startApps({ proxy: true });
});
afterEach(() => suspendReleases(world));

test('a revision that is to be tested and cannot be decoded is repaired', async () => {
  const web = await deploy(world, { hooks: ['test'] });
  await damageRevision(world, web.storage, 1);
  await web.edit({ test: { enable: true } });
  await web.deployed();
  expect((await web.record()).spec.tests).toEqual([{ revision: 1, passed: true }]);
});

test('belay retry stops a test that hangs, as it says', async () => {
  const web = await deploy(world, { hooks: ['test'], spec: { timeout: '30m' } });
  let hung;
  world.workloads.hold({
    namespace: web.namespace,
    where: ({ object }) => (hung ??= object.metadata.uid) === object.metadata.uid,
  });
  await web.edit({ test: { enable: true } });
  await web.reaches('Progressing', /Waiting for .*web-test/);
  expect((await world.belay('retry', 'web', '-n', web.namespace)).stdout).toMatch(/stops its hook .*web-test/);
  await web.deployed(2);
});

test('a fix ends the wait of a rollout whose record was lost meanwhile', async () => {
  const web = await deploy(world, { spec: { timeout: '30m' } });
  world.workloads.hold({ namespace: web.namespace });
  await web.edit({ values: { objects: [deployment('broken')] } });
  await web.reaches('Progressing', 'Waiting for Deployment');
  await world.kubectl('delete', 'ownership', (await web.record()).metadata.name);

  await web.edit({ values: { objects: [] } });
  await web.deployed(3);
  expect(await web.history()).toEqual(['1 superseded', '2 failed', '3 deployed']);
});

test('a Release that is renamed during a migration hands over the same Job and the same revision', async () => {
  const web = await deploy(world, { hooks: ['pre-upgrade'] });
  const { namespace } = web;
  const hook = world.workloads.hold({ namespace, hook: 'pre-upgrade' });
  await web.edit({ values: { n: 1 } });
  await hook.arrived;
  const { spec } = await web.get();
  const renamed = await TestRelease.create(world, { namespace, name: 'renamed' }, { ...spec, releaseName: 'web' });
  await renamed.reaches('OwnershipConflict');
  // The hand-over needs the successor's finalizer, so it can end only while the successor holds the lock.
  const write = { resource: 'releases', subresource: '', namespace, name: 'renamed', write: true };
  const finalizer = apps.finalizer.proxy.hold(write, UNTIL_RELEASED);
  await web.delete();
  await renamed.reaches('Progressing', 'web-pre-upgrade');
  finalizer.release();
  await web.gone();

  hook.release();
  await renamed.deployed(2);
  expect(jobWrites(world, web)).toEqual(['create web-pre-upgrade']);
});
