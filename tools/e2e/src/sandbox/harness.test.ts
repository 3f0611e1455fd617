import { Releases } from '@belay/api';
import { CustomResourceDefinitions, Leases, Namespaces } from '@belay/k8s';
import { BELAY_NAMESPACE } from '@belay/sandbox';
import { describe, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, untilRefused, useWorld } from '../harness';

const world = useWorld();

async function createRelease(chartOptions) {
  const metadata = { namespace: await world.namespace({ tenant: true }), name: 'web' };
  await world.client.create(Releases, {
    metadata,
    spec: { chart: await world.publish(await testChart(chartOptions)) },
  });
  return metadata;
}

test("the apps' helm runs, writes, requests and events are all on record", async () => {
  const { deployer } = await world.startApps({ proxy: true, helm: 3 });
  const { namespace } = await createRelease();

  await eventually(async () => expect(await world.events({ type: 'release.deployed', namespace })).toHaveLength(1));

  expect(world.helmRuns()).toContainEqual(expect.objectContaining({ app: 'deployer', replica: deployer.id }));
  expect(world.writes({ resource: 'configmaps', namespace, dryRun: false })).toMatchObject([
    { user: 'belay-deployer' },
  ]);
  expect(deployer.proxy.count({ resource: 'configmaps', write: true })).toBe(1);
  expect(await deployer.metrics()).toContain('# TYPE');
});

test("the audit log tells Belay's operations on a release from a person's", async () => {
  await world.startApps();
  const namespace = await world.namespace({ tenant: true });
  const chart = await testChart({ hooks: ['pre-upgrade', 'pre-delete'] });
  await world.helm('install', 'manual', world.chartFile(chart), '-n', namespace);
  const web = await TestRelease.create(world, { namespace, name: 'web' }, { chart: await world.publish(chart) });
  await web.deployed(1);
  await web.edit({ values: { color: 'red' } });
  await web.deployed(2);
  await world.helm('uninstall', 'manual', '-n', namespace);
  await web.delete();
  await web.gone();

  expect(world.operations()).toEqual(['install', 'upgrade', 'uninstall']);
  expect(world.operations({ ...web.storage, app: 'finalizer' })).toEqual(['uninstall']);
  expect(world.storageWrites({ verb: 'delete' }).map(({ revision }) => revision)).toEqual([1, 2]);
  const writes = world.objectWrites({ release: `${namespace}/web` }).map(({ app, resource }) => `${app} ${resource}`);
  expect(writes).toEqual(['deployer configmaps', 'deployer configmaps', 'finalizer configmaps']);
  expect(world.objectWrites({ release: `${namespace}/manual` })).toEqual([]);
});

describe('a test that leaves a mess', () => {
  test('can crash a replica together with its helm, which then records nothing', async () => {
    const { deployer } = await world.startApps();
    const hook = world.workloads.hold({ hook: 'pre-install' });
    const { namespace } = await createRelease({ hooks: ['pre-install'] });
    await hook.arrived;

    await deployer.crash();

    expect(await world.helm('status', 'web', '-n', namespace)).toContain('STATUS: pending-install');
    await world.client.delete(CustomResourceDefinitions, { name: 'releases.belay.dev' });
    await world.nats.stop();
    await world.plane.stopApiServer();
  });

  test('is followed by a clean slate', async () => {
    expect(await world.client.list(Releases)).toEqual([]);
    expect(await world.client.list(Leases, { namespace: BELAY_NAMESPACE })).toEqual([]);
    expect(await world.kubectl('get', 'ownerships', '-o', 'name')).toBe('');
    expect([await world.events(), world.helmRuns(), world.writes({ user: /^belay-/ })]).toEqual([[], [], []]);
  });
});

test('the remote cluster is another one', async () => {
  const identity = async ({ client }) => (await client.get(Namespaces, { name: 'kube-system' })).metadata.uid;
  expect(await identity(await world.remote())).not.toBe(await identity(world));
});

test('untilRefused tries again after a success, and after another refusal', async () => {
  const refusals = [undefined, 'too busy', 'denied by the policy', 'never tried'];
  await untilRefused(async () => {
    const refusal = refusals.shift();
    if (refusal) throw new Error(refusal);
  }, /denied/);
  expect(refusals).toEqual(['never tried']);
});

test("eventually fails with the check's last error", async () => {
  await expect(eventually(() => expect(1).toBe(2), { timeout: 0 })).rejects.toThrow(
    'Still after 0s: expected 1 to be 2',
  );
  await expect(eventually(() => world.dir === '', { timeout: 0 })).rejects.toThrow(/world\.dir === .* gave false/);
});
