import { ConfigMaps } from '@belay/k8s';
import { beforeAll, describe, expect, test } from 'vitest';
import { eventually, REFUSED_MIDWAY, refuseMidway, testChart, TestRelease, useWorld } from '../harness';
import {
  allowAcrossCluster,
  configMap,
  configMapsOf,
  declare,
  deploy,
  orphanOf,
  postponeRetry,
  preDeleteRunsOf,
  SETTINGS,
  uninstalled,
  uninstallsOf,
} from './scene';

const world = useWorld({ settings: SETTINGS });
beforeAll(() => Promise.all([world.startApps(), refuseMidway(world)]));

const KEEP = { annotations: { 'helm.sh/resource-policy': 'keep' } };

async function failMidway() {
  const web = await deploy(world, { objects: [configMap('dropped')] });
  await web.edit({ values: { objects: [configMap('added'), REFUSED_MIDWAY] } });
  await web.reaches('UpgradeFailed');
  expect(await configMapsOf(world, web)).toEqual(['added', 'dropped', 'web']);
  return web;
}

describe('pruning', () => {
  test('what a failed upgrade added or dropped is removed by the next upgrade', async () => {
    const web = await failMidway();
    await web.edit({ values: { objects: [] } });
    await web.deployed();
    expect(await configMapsOf(world, web)).toEqual(['web']);
  });

  test('what a failed upgrade added or dropped is removed by the uninstall', async () => {
    const web = await failMidway();
    await web.delete();
    await uninstalled(web);
    expect(await configMapsOf(world, web)).toEqual([]);
  });

  test("an object that is kept, is another release's or is a CRD survives an upgrade and an uninstall", async () => {
    const namespace = await world.namespace({ tenant: true });
    await allowAcrossCluster(world, namespace, 'apiextensions.k8s.io', 'customresourcedefinitions');
    const crd = (step) => ({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `things.${step}.example.com` },
      spec: {
        group: `${step}.example.com`,
        scope: 'Namespaced',
        names: { kind: 'Thing', plural: 'things' },
        versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
      },
    });
    const survivors = (step) => ['both', 'chart', 'live', 'taken'].map((why) => `${step}-${why}`);
    const objectsFor = (step) => [
      ...survivors(step).map((name) => configMap(name, /both|chart/.test(name) ? KEEP : {})),
      configMap(`${step}-plain`),
      crd(step),
    ];
    const annotate = (name, annotations) =>
      world.client.request({
        method: 'PATCH',
        path: `/api/v1/namespaces/${namespace}/configmaps/${name}`,
        contentType: 'application/merge-patch+json',
        body: { metadata: { annotations } },
      });
    const editByHand = async (step) => {
      await annotate(`${step}-chart`, { 'helm.sh/resource-policy': null });
      await annotate(`${step}-live`, KEEP.annotations);
      await annotate(`${step}-taken`, { 'meta.helm.sh/release-name': 'other' });
    };
    const web = await deploy(world, { namespace, objects: [...objectsFor('upgrade'), ...objectsFor('uninstall')] });

    await editByHand('upgrade');
    await web.edit({ values: { objects: objectsFor('uninstall') } });
    await web.deployed(2);
    await editByHand('uninstall');
    await web.delete();
    await uninstalled(web);

    expect(await configMapsOf(world, web)).toEqual([...survivors('uninstall'), ...survivors('upgrade')]);
    expect(world.writes({ verb: 'delete', resource: 'customresourcedefinitions' })).toEqual([]);
    const [event] = await eventually(async () => {
      const events = await world.events({ type: 'release.uninstalled', namespace });
      return events.length > 0 && events;
    });
    expect(event.message).toMatch(/Kept on purpose: .*uninstall-live/);
  });

  test('a Release that is orphaned during a wait leaves no pending revision to block helm', async () => {
    const web = await deploy(world, { hooks: ['post-upgrade'], spec: { deletion: { policy: 'Orphan' } } });
    const hook = world.workloads.hold({ namespace: web.namespace, hook: 'post-upgrade' });
    await web.edit({ values: { objects: [configMap('added')] } });
    await hook.arrived;

    await web.delete();
    expect((await orphanOf(web)).left).toEqual(['added', 'web'].map((name) => `ConfigMap ${web.namespace}/${name}`));
    expect(await web.history()).toEqual(['1 deployed', '2 failed']);
  });

  test('a delete during a running upgrade stops it, and removes what it had made', async () => {
    const web = await deploy(world, { hooks: ['post-upgrade', 'pre-delete'] });
    const hook = world.workloads.hold({ namespace: web.namespace, hook: 'post-upgrade' });
    await web.edit({ values: { objects: [configMap('added')] } });
    await hook.arrived;

    await web.delete();
    await uninstalled(web);
    expect(await configMapsOf(world, web)).toEqual([]);
    expect([uninstallsOf(world, web), preDeleteRunsOf(world, web)]).toEqual([1, 1]);
  });
});

describe('an uninstall', () => {
  test('needs no chart, runs the hooks, and overrides suspend', async () => {
    const namespace = await world.namespace({ tenant: true });
    const web = await deploy(world, { namespace, hooks: ['pre-delete', 'post-delete'] });
    await world.client.delete(ConfigMaps, { namespace, name: 'app-chart' });
    await web.edit({ suspend: true });

    await web.delete();
    await uninstalled(web);
    const hooks = world.writes({ verb: ['create', 'patch'], resource: 'jobs', subresource: '', namespace });
    expect(hooks.map(({ name }) => name)).toEqual(['web-pre-delete', 'web-post-delete']);
  });

  test("does not wait for a chart's repository that is down", async () => {
    const repository = await world.startRepository();
    const metadata = { namespace: await world.namespace({ tenant: true }), name: 'web' };
    const web = await TestRelease.create(world, metadata, {
      chart: await repository.publish(await testChart({ hooks: ['pre-delete'] })),
    });
    await web.deployed(1);
    await repository.stop();

    await web.delete();
    await uninstalled(web);
    expect([uninstallsOf(world, web), preDeleteRunsOf(world, web)]).toEqual([1, 1]);
  });

  test('ends although a post-delete hook fails, and says so', async () => {
    const web = await deploy(world, { hooks: ['post-delete'] });
    const hook = world.workloads.hold({ namespace: web.namespace, hook: 'post-delete' });
    await web.delete();
    await web.reaches('Uninstalling', `post-delete hook Job ${web.namespace}/web-post-delete is running`);
    hook.fail();

    await uninstalled(web);
    await eventually(async () =>
      expect(await world.events({ type: 'release.uninstalled', namespace: web.namespace })).toMatchObject([
        { message: expect.stringMatching(/post-delete hook Job .*web-post-delete.* failed/) },
      ]),
    );
  });

  test('of a first install that failed after it applied objects tries the hooks once, and goes on', async () => {
    const web = await declare(world, { hooks: ['pre-delete'], objects: [REFUSED_MIDWAY] });
    await web.reaches('InstallFailed');
    await web.protected();
    expect(await web.workload()).toBeDefined();

    world.workloads.fail({ namespace: web.namespace, hook: 'pre-delete' });
    await web.delete();
    await uninstalled(web);
    expect([uninstallsOf(world, web), preDeleteRunsOf(world, web)]).toEqual([1, 1]);
  });

  test('during a pre-install Job stops that Job, and runs no hook for objects that were never applied', async () => {
    const hook = world.workloads.hold({ hook: 'pre-install' });
    const web = await declare(world, { hooks: ['pre-install', 'pre-delete'] });
    await hook.arrived;
    await web.protected();

    await web.delete();
    await uninstalled(web);
    expect(await world.kubectl('get', 'jobs', '-n', web.namespace, '-o', 'name')).toBe('');
    expect(preDeleteRunsOf(world, web)).toBe(0);
  });

  test('of a release that never reached deployed is given up at its timeout, with no orphanAfter', async () => {
    const held = configMap('held', { finalizers: ['example.com/nobody'] });
    const web = await declare(world, { objects: [held, REFUSED_MIDWAY] });
    await web.reaches('InstallFailed');
    await web.protected();
    await web.delete();
    await web.reaches('UninstallBlocked', /example.com\/nobody[^]*Belay gives up/);

    await web.edit({ timeout: '1s' });
    expect(await orphanOf(web)).toMatchObject({
      because: expect.stringContaining('blocked for too long'),
      left: [`ConfigMap ${web.namespace}/held`],
    });
  });

  test("leaves alone a release that a person has installed again under the Release's name", async () => {
    const web = await deploy(world, { hooks: ['pre-delete'] });
    world.workloads.fail({ namespace: web.namespace, hook: 'pre-delete' });
    await web.delete();
    await postponeRetry(world, web);
    // As after `helm uninstall` and `helm install`, but in one write, so that Belay never sees the storage gone.
    const labels = ['digest', 'owner', 'revision', 'replica'].map((label) => `belay.dev/${label}-`);
    await world.kubectl('label', 'secret', '-n', web.namespace, 'sh.helm.release.v1.web.v1', ...labels);

    await web.gone();
    expect(await web.workload()).toBeDefined();
    expect(await web.history()).toHaveLength(1);
  });
});
