import { beforeAll, expect, test } from 'vitest';
import { deploy } from '../deletion/scene';
import { useWorld } from '../harness';
import { deployment } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '1s' } });
beforeAll(() => world.startApps());

test('a revision that is to be tested and cannot be decoded is repaired', async () => {
  const web = await deploy(world, { hooks: ['test'] });
  const secret = 'sh.helm.release.v1.web.v1';
  await world.kubectl('patch', 'secret', secret, '-n', web.namespace, '-p', '{"data":{"release":"AAAA"}}');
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
