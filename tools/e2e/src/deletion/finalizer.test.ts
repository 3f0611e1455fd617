import { readFileSync } from 'node:fs';
import { crdName, Ownerships, Releases, UNINSTALL_FINALIZER } from '@belay/api';
import { CustomResourceDefinitions, isTerminating, Namespaces } from '@belay/k8s';
import { BELAY_NAMESPACE } from '@belay/sandbox';
import { describe, expect, test } from 'vitest';
import { eventually, REFUSED_MIDWAY, refuseMidway, testChart, untilRefused, useWorld } from '../harness';
import { kubeConfigIn } from '../ownership/claims';
import {
  configMap,
  configMapsOf,
  declare,
  deploy,
  namespaceGone,
  orphanOf,
  preDeleteRunsOf,
  SETTINGS,
  uninstalled,
  uninstallsOf,
} from './scene';

const world = useWorld({ settings: SETTINGS });

const startWithoutFinalizer = () => Promise.all([world.startApp('ownership'), world.startApp('deployer')]);
const stopAll = (apps) => Promise.all(Object.values(apps).map((app) => app.stop()));

async function unprotected(options?) {
  const release = await declare(world, options);
  await release.reaches('Deployed');
  await eventually(async () => {
    const { intent, lock } = (await release.record()).spec;
    return intent !== undefined && lock === undefined;
  });
  return release;
}

async function deleteCrd() {
  const crd = { name: crdName(Releases) };
  await world.client.delete(CustomResourceDefinitions, crd);
  await eventually(async () => (await world.client.get(CustomResourceDefinitions, crd)) === undefined);
}

async function expectUntouched(release, because) {
  const { namespace, name } = release.storage;
  expect(await orphanOf(release)).toMatchObject({ because, left: [`ConfigMap ${namespace}/${name}`] });
  expect(await release.workload()).toBeDefined();
  expect(uninstallsOf(world, release)).toBe(0);
}

test("the finalizer is there exactly while something is stored, is put back, and leaves another's alone", async () => {
  await world.startApps();
  const web = await deploy(world);
  const finalizers = async () => (await web.get()).metadata.finalizers;
  await eventually(async () => expect((await web.record()).spec.intent).toBeUndefined());

  await web.patch({ metadata: { finalizers: ['example.com/other'] }, spec: { suspend: true } });
  await eventually(async () => expect(await finalizers()).toEqual(['example.com/other', UNINSTALL_FINALIZER]));

  await world.helm('uninstall', 'web', '-n', web.namespace);
  await eventually(async () => expect(await finalizers()).toEqual(['example.com/other']));

  await web.edit({ suspend: false });
  await web.deployed(1);
  await web.delete();
  await eventually(async () => expect(await finalizers()).toEqual(['example.com/other']));
  expect(await web.workload()).toBeUndefined();
});

describe('a first install that has no finalizer yet', () => {
  test('is stopped and removed when its Release is deleted', async () => {
    await startWithoutFinalizer();
    const { proxy } = await world.startApp('finalizer', { proxy: true });
    const finalizerWrite = proxy.hold({ resource: 'releases', verb: 'patch' });
    const hook = world.workloads.hold({ hook: 'post-install' });
    const web = await declare(world, { hooks: ['post-install', 'pre-delete'] });
    await Promise.all([finalizerWrite.arrived, hook.arrived]);
    expect(await web.workload()).toBeDefined();

    await web.delete();
    expect(await web.find()).toBeUndefined();
    finalizerWrite.release();
    await uninstalled(web);
    expect([uninstallsOf(world, web), preDeleteRunsOf(world, web)]).toEqual([1, 1]);
  });

  test('is left running if its record was restored, a person has upgraded it, its policy is Orphan or it has a successor', async () => {
    const apps = await startWithoutFinalizer();
    const all = await Promise.all([
      unprotected(),
      unprotected(),
      unprotected(),
      unprotected({ spec: { deletion: { policy: 'Orphan' } } }),
      unprotected(),
    ]);
    const [plain, restored, upgraded, orphaned, inherited] = all;
    const successor = await declare(world, {
      namespace: inherited.namespace,
      name: 'successor',
      spec: { releaseName: 'web' },
    });
    await successor.reaches('OwnershipConflict');
    await stopAll(apps);

    const { metadata, spec } = await restored.record();
    await world.client.delete(Ownerships, metadata);
    await world.client.create(Ownerships, { metadata: { name: metadata.name }, spec });
    await world.helm('upgrade', 'web', world.chartFile(await testChart()), '-n', upgraded.namespace);
    for (const release of all) await release.delete();
    await world.startApps();

    await uninstalled(plain);
    await expectUntouched(restored, 'its owner vanished');
    await expectUntouched(upgraded, 'its owner vanished');
    await expectUntouched(orphaned, 'its deletion policy is Orphan');
    await successor.deployed(1);
    expect(uninstallsOf(world, successor)).toBe(0);
  });

  test('is left running if the CRD was deleted and made anew', async () => {
    await startWithoutFinalizer();
    const web = await unprotected();
    await deleteCrd();
    await world.install();

    await world.startApp('finalizer');
    await expectUntouched(web, 'its owner vanished');
  });
});

test('a finalizer that is stripped before the intent was cleared still ends in an orphan', async () => {
  await startWithoutFinalizer();
  const web = await unprotected({ hooks: ['pre-delete'] });
  await web.patch({ metadata: { finalizers: [UNINSTALL_FINALIZER] } });
  await web.delete();
  const hook = world.workloads.hold({ hook: 'pre-delete' });
  await world.startApp('finalizer');
  await hook.arrived;

  await web.patch({ metadata: { finalizers: null } });
  expect((await orphanOf(web)).because).toBe('its owner vanished');
  expect(preDeleteRunsOf(world, web)).toBe(1);
  expect(await web.workload()).toBeDefined();
});

test('an uninstall ends though the finalizer manager is killed in its hook, and again as it deletes the objects', async () => {
  await Promise.all([startWithoutFinalizer(), refuseMidway(world)]);
  const settings = { BELAY_LEASE: '4s' };
  const first = await world.startApp('finalizer', { settings });
  const web = await deploy(world, { hooks: ['pre-delete'], objects: [configMap('dropped')] });
  await web.edit({ values: { objects: [REFUSED_MIDWAY] } });
  await web.reaches('UpgradeFailed');
  const hook = world.workloads.hold({ hook: 'pre-delete' });
  await web.delete();
  await hook.arrived;
  await first.crash();
  hook.release();

  const proxy = await world.startProxy('finalizer');
  const prune = proxy.hold({ verb: 'delete', name: 'dropped' }, { times: Infinity });
  const second = await world.startApp('finalizer', { settings, proxy });
  await prune.arrived;
  await second.crash();
  expect(await web.history()).toEqual(['1 deployed', '2 uninstalling']);
  expect(await configMapsOf(world, web)).toContain('dropped');

  await world.startApp('finalizer', { settings });
  await uninstalled(web);
  expect(await configMapsOf(world, web)).toEqual([]);
  expect(preDeleteRunsOf(world, web)).toBe(1);
  expect(await world.events({ type: 'release.orphaned' })).toEqual([]);
});

describe('removing Belay uninstalls nothing', () => {
  test('when the Release CRD is deleted', async () => {
    await world.startApps();
    const releases = await Promise.all([deploy(world), deploy(world, { hooks: ['pre-delete'] })]);
    await deleteCrd();
    for (const release of releases) await expectUntouched(release, 'the Release CRD is being deleted');
  });

  test('when its namespace is deleted, with Releases in it that target others', async () => {
    const apps = await world.startApps();
    const proxy = await world.startProxy();
    const kubeConfig = await kubeConfigIn(world, BELAY_NAMESPACE, 'proxy', readFileSync(proxy.kubeconfig, 'utf8'));
    const inBelayNamespace = async (name, spec = {}) =>
      deploy(world, { namespace: BELAY_NAMESPACE, name, spec: { targetNamespace: await world.namespace(), ...spec } });
    const [inside, far, outside, deleted] = await Promise.all([
      inBelayNamespace('web'),
      inBelayNamespace('far', { kubeConfig }),
      deploy(world),
      deploy(world),
    ]);
    const token = await world.clientOf('finalizer');
    // A cluster that has fallen silent takes longer to give up on than the apps have left.
    const silence = proxy.blackHole();

    await world.client.delete(Namespaces, { name: BELAY_NAMESPACE });
    await deleted.delete();
    await expectUntouched(deleted, "Belay's namespace is being deleted");
    await eventually(async () => (await far.find())?.metadata.finalizers === undefined);
    expect(apps.finalizer.output()).toContain('removed the finalizers of its Releases');
    await namespaceGone(world, BELAY_NAMESPACE);
    await untilRefused(() => token.list(Releases), /refused the credentials/);
    // In a cluster, the apps die with their namespace.
    await Promise.all(Object.values(apps).map((app) => app.crash()));
    silence.release();

    await world.install();
    await world.startApps();
    await expectUntouched(inside, expect.stringMatching(/its owner vanished|Belay's namespace/));
    expect(await far.workload()).toBeDefined();
    await outside.deployed(1);
    expect(world.operations({ operation: 'uninstall' })).toEqual([]);
  });

  test('when its namespace is deleted while it is down, which belay detach then lets end', async () => {
    const apps = await world.startApps();
    const inside = await deploy(world, {
      namespace: BELAY_NAMESPACE,
      spec: { targetNamespace: await world.namespace() },
    });
    await stopAll(apps);

    await world.client.delete(Namespaces, { name: BELAY_NAMESPACE });
    await eventually(async () => isTerminating(await inside.get()));
    expect(await world.belay('detach')).toMatchObject({ exitCode: 0 });

    await namespaceGone(world, BELAY_NAMESPACE);
    expect((await inside.record()).spec.phase).toBe('Orphaned');
    expect(await inside.workload()).toBeDefined();
  });
});
