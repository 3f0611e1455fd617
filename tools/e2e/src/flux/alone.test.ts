import { conditionOf } from '@belay/flux';
import { ConfigMaps } from '@belay/k8s';
import { expect, test } from 'vitest';
import { eventually, interruptRemediation, startRemediation, testChart, useFlux, useWorld } from '../harness';

// No app of Belay's runs here. These pin what Belay relies on, so that the stand-in cannot differ from the real Flux.
const world = useWorld();
const flux = useFlux(world);

const web = async () => ({ namespace: await world.namespace(), name: 'web' });

test('Flux remediates a failed install by an uninstall, installs again, and labels the objects', async () => {
  const { release, proceed } = await startRemediation(world, flux, await web(), { template: true });
  const remediating = await release.get();
  expect(conditionOf(remediating, 'Reconciling')?.message).toContain("Running 'uninstall' action");
  expect(remediating.status.history).toMatchObject([{ version: 1, status: 'failed' }]);
  proceed();

  expect((await release.deployed(1)).status.helmChart).toBeDefined();
  expect((await world.client.get(ConfigMaps, release.target))?.metadata.labels).toMatchObject({
    'helm.toolkit.fluxcd.io/name': 'web',
    'helm.toolkit.fluxcd.io/namespace': release.namespace,
  });
  await release.delete();
  await release.gone();
  expect([await release.history(), await release.workload()]).toEqual([[], undefined]);
});

test('killed in that uninstall, Flux loops with no history, and a deletion leaves the workload', async () => {
  const release = await interruptRemediation(world, flux, await web());
  const stuck = await release.fails(/has no deployed releases/);
  expect(conditionOf(stuck, 'Reconciling')?.status).toBe('True');
  expect(stuck.status.history).toBeUndefined();

  await release.delete();
  await release.gone();
  expect([await release.history(), await release.workload()]).toEqual([['1 uninstalling'], expect.any(String)]);
});

test('Flux retries the uninstall of a renamed release, and cannot go on if the name is changed back', async () => {
  const release = await flux.create(await web(), { chart: await testChart({ hooks: ['pre-delete'] }) });
  await release.deployed(1);
  const hook = world.workloads.fail({ namespace: release.namespace, hook: 'pre-delete' });
  await release.edit({ releaseName: 'renamed' });
  const failing = await release.fails(/uninstall failed/);
  expect(conditionOf(failing, 'Released')?.reason).toBe('UninstallFailed');
  // Flux writes the conditions first, and the rest of the status in a second request.
  await eventually(async () =>
    expect((await release.get()).status.history).toMatchObject([{ name: 'web', status: 'uninstalling' }]),
  );

  await release.edit({ releaseName: null });
  await release.fails(/unable to determine state for release with status 'uninstalling'/);
  hook.release();
  await release.edit({ releaseName: 'renamed' });
  await eventually(async () => (await release.workload('renamed')) !== undefined);
  expect([await release.history(), await release.workload()]).toEqual([[], undefined]);
});
