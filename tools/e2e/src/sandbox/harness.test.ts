import { Releases } from '@belay/api';
import { CustomResourceDefinitions, Leases, Namespaces } from '@belay/k8s';
import { BELAY_NAMESPACE } from '@belay/sandbox';
import { describe, expect, test } from 'vitest';
import { eventually, testChart, useWorld } from '../harness';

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

  expect(world.helmRuns({ command: 'install' })).toMatchObject([{ app: 'deployer', replica: deployer.id }]);
  expect(world.writes({ resource: 'configmaps', namespace })).toMatchObject([
    { user: 'belay-deployer', userAgent: expect.stringMatching(/^Helm\/3/) },
  ]);
  expect(deployer.proxy.count({ resource: 'configmaps', write: true })).toBe(1);
  expect(await deployer.metrics()).toContain('# TYPE');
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

test("eventually fails with the check's last error", async () => {
  await expect(eventually(() => expect(1).toBe(2), { timeout: 0 })).rejects.toThrow(
    'Still after 0s: expected 1 to be 2',
  );
  await expect(eventually(() => world.dir === '', { timeout: 0 })).rejects.toThrow(/world\.dir === .* gave false/);
});
