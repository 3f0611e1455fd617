import { beforeAll, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';

const world = useWorld({ settings: { BELAY_RECHECK: '1s' } });
let apps;
beforeAll(async () => void (apps = await world.startApps({ proxy: true })));

/** A release with two revisions in Helm's ConfigMap driver. */
async function inConfigMaps() {
  const namespace = await world.namespace({ tenant: true });
  const packaged = await testChart({ hooks: ['pre-install'] });
  const helm = (...args) => world.run('helm4', [...args, '-n', namespace], { env: { HELM_DRIVER: 'configmap' } });
  await helm('install', 'web', world.chartFile(packaged), '--no-hooks', '--set', 'n=1');
  await helm('upgrade', 'web', world.chartFile(packaged), '--set', 'n=2');
  const chart = await world.chartInConfigMap(packaged, namespace);
  return {
    namespace,
    helm,
    declare: (spec = {}) => TestRelease.create(world, { namespace, name: 'web' }, { chart, values: { n: 3 }, ...spec }),
    left: () => world.kubectl('get', 'configmaps', '-n', namespace, '-l', 'owner=helm', '-o', 'name'),
  };
}

test('a release in ConfigMaps is seen and left alone, and with adopt it is moved and upgraded', async () => {
  const { namespace, declare, left } = await inConfigMaps();
  const { stdout } = await world.belay('doctor', 'web', '-n', namespace);
  expect(stdout).toContain(`${namespace}/web: stored in ConfigMaps`);

  const unasked = await declare();
  await unasked.reaches('NotAdopted', 'exists in ConfigMaps');
  expect((await world.belay('why', 'web', '-n', namespace)).stdout).toContain('HELM_DRIVER=configmap helm history');
  const { uid } = await unasked.workload();
  await unasked.delete();
  await unasked.gone();
  expect([world.objectWrites({ namespace }), await unasked.history()]).toEqual([[], []]);

  const web = await declare();
  await web.reaches('NotAdopted');
  await web.edit({ adopt: true });
  await web.deployed(3);
  expect(await web.history()).toEqual(['1 superseded', '2 superseded', '3 deployed']);
  expect(await web.workload()).toMatchObject({ uid, values: { n: 3 } });
  expect([await left(), await world.kubectl('get', 'jobs', '-n', namespace, '-o', 'name')]).toEqual(['', '']);
  expect(await world.helm('get', 'values', 'web', '-n', namespace, '--revision', '1', '-o', 'json')).toBe('{"n":1}');
});

test.each([
  ['create', 'secrets'],
  ['delete', 'configmaps'],
])('a move that breaks off at the last %s of %s is finished before anything is deployed', async (verb, resource) => {
  const { namespace, declare, left } = await inConfigMaps();
  const rule = apps.deployer.proxy.fail({ verb, resource, namespace }, { skip: 1 });
  const web = await declare({ adopt: true });
  await rule.arrived;
  await web.deployed(3);
  expect(await web.history()).toEqual(['1 superseded', '2 superseded', '3 deployed']);
  expect(await left()).toBe('');
});

test("a move waits for a helm that is at work, and an uninstalled release's history is in nobody's way", async () => {
  const { namespace, helm, declare, left } = await inConfigMaps();
  const label = (status) =>
    world.kubectl(
      'label',
      'configmap',
      'sh.helm.release.v1.web.v2',
      '-n',
      namespace,
      '--overwrite',
      `status=${status}`,
    );
  await label('pending-upgrade');
  const web = await declare({ adopt: true });
  await web.reaches('OperationInProgress', 'is pending-upgrade in ConfigMaps');
  await web.edit({ suspend: true });
  await web.reaches('Suspended');

  await label('deployed');
  await helm('uninstall', 'web', '--keep-history');
  await web.edit({ suspend: false });
  await web.deployed(1);
  await eventually(async () => expect((await left()).split('\n')).toHaveLength(2));
});
