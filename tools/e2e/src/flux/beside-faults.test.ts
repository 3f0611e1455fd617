import { HelmReleases } from '@belay/flux';
import { expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useFlux, useWorld, type TestHelmRelease } from '../harness';

const world = useWorld({ settings: { BELAY_RECHECK: '1s', BELAY_RETRY_MAX: '1s', BELAY_TRUSTED_NAMESPACES: '*' } });
const flux = useFlux(world);

const reachesPhase = (release: TestHelmRelease, phase: string) =>
  eventually(async () => (await release.record())?.spec.phase === phase);

async function ours(namespace: string, spec = {}) {
  const chart = await world.chartInConfigMap(await testChart(), namespace);
  return TestRelease.create(world, { namespace, name: 'web' }, { chart, ...spec });
}

test("an orphan made by deleting Flux's CRD with Belay down is recorded, and a copy that breaks off is finished", async () => {
  const [namespace, storageNamespace] = await Promise.all([world.namespace(), world.namespace()]);
  const theirs = await flux.create({ namespace, name: 'web' }, { spec: { storageNamespace } });
  await theirs.deployed(1);
  await theirs.edit({ values: { variant: 2 } });
  await theirs.deployed(2);
  const workload = await theirs.workload();
  const first = await world.startApp('ownership');
  await reachesPhase(theirs, 'Owned');
  await first.stop();

  // These are the steps of `flux uninstall`.
  await flux.stop();
  await theirs.patch({ metadata: { finalizers: null } });
  await world.kubectl('delete', 'crd', 'helmreleases.helm.toolkit.fluxcd.io');

  const proxy = await world.startProxy('deployer');
  const second = proxy.hold({ verb: 'create', resource: 'secrets', name: /\.v2$/ });
  const [deployer] = await Promise.all([
    world.startApp('deployer', { proxy, settings: { BELAY_LEASE: '8s' } }),
    world.startApp('ownership'),
    world.startApp('finalizer'),
  ]);
  await reachesPhase(theirs, 'Orphaned');
  expect((await theirs.record())?.spec.leftovers).toMatchObject([{ kind: 'ConfigMap', namespace, name: 'web' }]);

  const web = await ours(namespace, { adopt: true });
  await second.arrived;
  await deployer.crash();
  expect(await web.history()).toEqual(['1 superseded']);
  await world.startApp('deployer');
  await web.deployed(3);
  expect((await web.workload())?.uid).toBe(workload);
  const stored = (what, where) => world.helm('get', ...what, 'web', '--revision=2', '-n', where);
  expect(await stored(['manifest'], namespace)).toBe(await stored(['manifest'], storageNamespace));
  // Other people may read the new namespace, and any value may have come from a Secret.
  const values = [storageNamespace, namespace].map((where) => stored(['values', '-o=json'], where));
  expect(await Promise.all(values)).toEqual([expect.stringContaining('variant'), 'null']);
});

test('a HelmRelease that no cache has seen stops an uninstall', async () => {
  const namespace = await world.namespace();
  const apps = await Promise.all(
    (['ownership', 'finalizer'] as const).map((app) => world.startApp(app, { proxy: true })),
  );
  await world.startApp('deployer');
  const web = await ours(namespace);
  await web.deployed(1);

  for (const { proxy } of apps) proxy.holdEvents({ resource: HelmReleases.plural });
  await flux.create({ namespace, name: 'web' }, { spec: { suspend: true } });
  await web.delete();
  await web.gone();
  expect(await web.history()).toEqual(['1 deployed']);
  expect((await web.record())?.spec.orphaned?.because).toBe(`HelmRelease ${namespace}/web contests it`);
});
