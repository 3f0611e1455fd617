import { beforeAll, describe, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import {
  allowAcrossCluster,
  clusterRole,
  configMap,
  configMapsOf,
  deploy,
  identitiesUsed,
  orphanOf,
  postponeRetry,
  preDeleteRunsOf,
  runPrintedCommand,
  SETTINGS,
  tenantMay,
  uninstalled,
} from './scene';

// One helm at a time, so that a deletion which kept its slot would stop every other.
const world = useWorld({ settings: { ...SETTINGS, BELAY_CONCURRENCY: '1' } });
beforeAll(async () => void (await world.startApps()));

const hookOf = ({ namespace }) => ({ apiVersion: 'batch/v1', kind: 'Job', namespace, name: 'web-pre-delete' });

async function deleteIntoHook() {
  const web = await deploy(world, { hooks: ['pre-delete'] });
  const hook = world.workloads.hold({ namespace: web.namespace, hook: 'pre-delete' });
  await web.delete();
  await hook.arrived;
  const { status } = await web.reaches('Uninstalling', /pre-delete hook Job \S+web-pre-delete is running/);
  expect(status.cause).toMatchObject({ type: 'HookRunning', object: hookOf(web) });
  return { web, hook };
}

const setUps = {
  'is still running': async () => (await deleteIntoHook()).web,
  'has failed': async () => {
    const web = await deploy(world, { hooks: ['pre-delete'] });
    world.workloads.fail({ namespace: web.namespace, hook: 'pre-delete' });
    await web.delete();
    await postponeRetry(world, web);
    const { status } = await web.reaches(
      'UninstallBlocked',
      /pre-delete hook Job \S+web-pre-delete .* failed.*skipHooks/,
    );
    expect(status.cause).toEqual({
      type: 'HookFailed',
      object: hookOf(web),
      summary: expect.stringMatching(/^The pre-delete hook(?!.*skipHooks).*$/),
    });
    return web;
  },
};

describe.each(Object.keys(setUps))('while a pre-delete hook %s', (state) => {
  test('skipHooks ends the uninstall without it', async () => {
    const web = await setUps[state]();
    const before = preDeleteRunsOf(world, web);
    await web.edit({ deletion: { skipHooks: true } });
    await uninstalled(web);
    expect(preDeleteRunsOf(world, web)).toBe(before);
  });

  test.each([
    ['policy Orphan', { policy: 'Orphan' }, /its deletion policy is Orphan/],
    ['orphanAfter', { orphanAfter: '1s' }, /blocked for too long.*hook Job \S+web-pre-delete/],
  ])('%s leaves the workload running, on record', async (_, deletion, because) => {
    const web = await setUps[state]();
    const before = preDeleteRunsOf(world, web);
    await web.edit({ deletion });
    expect(await orphanOf(web)).toMatchObject({
      because: expect.stringMatching(because),
      left: [`ConfigMap ${web.namespace}/web`],
    });
    expect(await web.workload()).toBeDefined();
    expect(preDeleteRunsOf(world, web)).toBe(before);
    expect(world.objectWrites({ release: `${web.namespace}/web`, verb: 'delete' })).toEqual([]);
  });

  test('stripping the finalizer ends the attempts, and records an orphan', async () => {
    const web = await setUps[state]();
    const before = preDeleteRunsOf(world, web);
    await web.patch({ metadata: { finalizers: null } });
    expect(await orphanOf(web)).toMatchObject({
      because: 'its owner vanished',
      left: [`ConfigMap ${web.namespace}/web`],
    });
    expect((await web.record()).spec.lock).toBeUndefined();
    expect(await web.workload()).toBeDefined();
    expect(preDeleteRunsOf(world, web)).toBe(before);
    expect(world.objectWrites({ release: `${web.namespace}/web`, verb: 'delete' })).toEqual([]);
  });
});

test('a failed hook is run again by itself, and the status goes on naming it meanwhile', async () => {
  const { web, hook } = await deleteIntoHook();
  const first = await hook.arrived;
  hook.fail();
  const retry = world.workloads.hold(
    ({ namespace, object }) => namespace === web.namespace && object.metadata.uid !== first.object.metadata.uid,
  );
  await retry.arrived;
  await eventually(async () => (await web.get()).status.nextAttemptAt === undefined);
  await web.reaches('UninstallBlocked', /pre-delete hook Job \S+web-pre-delete .* failed/);

  retry.release();
  await uninstalled(web);
  expect(preDeleteRunsOf(world, web)).toBe(2);
});

test('an object whose finalizer nobody serves is named with it, and Belay does not strip it', async () => {
  const web = await deploy(world, { objects: [configMap('held', { finalizers: ['example.com/nobody'] })] });
  const { namespace } = web;
  await web.delete();
  const { message, status } = await web.reaches('UninstallBlocked');
  expect(message).toContain(`ConfigMap ${namespace}/held (held by finalizer example.com/nobody)`);
  expect(status.cause).toMatchObject({ type: 'ObjectTerminating', object: { kind: 'ConfigMap', name: 'held' } });
  expect(await configMapsOf(world, web)).toEqual(['held']);
  await eventually(async () =>
    expect(await world.events({ type: 'release.failed', namespace })).toMatchObject([{ reason: 'UninstallBlocked' }]),
  );

  await world.kubectl(
    'patch',
    'configmap',
    'held',
    '-n',
    namespace,
    '--type=merge',
    '-p={"metadata":{"finalizers":null}}',
  );
  await uninstalled(web);
  const updates = world.writes({ user: 'belay-finalizer', name: 'held', verb: ['patch', 'update'] });
  expect(updates).toEqual([]);
});

const accountsIn = (namespace: string) =>
  ['belay-web', 'default'].map((name) => `system:serviceaccount:${namespace}:${name}`);

test('without its binding, the status names the permission, and the printed command lets the uninstall go on', async () => {
  const web = await deploy(world);
  const { namespace } = web;
  await world.kubectl('delete', 'rolebinding', '-n', namespace, 'default-admin');
  await tenantMay(world, namespace, { verb: 'get', group: '', resource: 'secrets', namespace }, false);

  await web.delete();
  const { message, status } = await web.reaches(
    'UninstallBlocked',
    `ServiceAccount ${namespace}/default may not get secrets`,
  );
  expect(status.cause).toMatchObject({
    type: 'PermissionMissing',
    user: `system:serviceaccount:${namespace}:default`,
    permission: { verb: 'get', resource: 'secrets', namespace },
  });
  await postponeRetry(world, web);
  expect(await web.workload()).toBeDefined();

  await runPrintedCommand(world, message);
  await uninstalled(web);
  expect(identitiesUsed(world).sort()).toEqual(accountsIn(namespace));
});

test('without the permission to one kind, the rest is removed, and that kind once the printed command is run', async () => {
  const namespace = await world.namespace({ tenant: true });
  const permission = { verb: 'get', group: 'rbac.authorization.k8s.io', resource: 'clusterroles' };
  await allowAcrossCluster(world, namespace, permission.group, permission.resource);
  const role = clusterRole(`${namespace}-web`);
  const web = await deploy(world, { namespace, objects: [role] });
  await world.kubectl('delete', 'clusterrolebinding', namespace);
  await tenantMay(world, namespace, permission, false);

  await web.delete();
  const { message, status } = await web.reaches('UninstallBlocked', `ClusterRole ${namespace}-web was refused`);
  expect(status.cause).toMatchObject({ type: 'PermissionMissing', permission, object: { kind: 'ClusterRole' } });
  expect(await web.workload()).toBeUndefined();

  await runPrintedCommand(world, message);
  await uninstalled(web);
  expect(await world.get({ ...role, ...role.metadata })).toBeUndefined();
  expect(identitiesUsed(world).sort()).toEqual(accountsIn(namespace));
});

test('a dead cluster is named and holds up no other; its releases are orphaned at orphanAfter, or go when it is back', async () => {
  const remote = await world.remote();
  const namespace = await world.namespace();
  const metadata = { namespace, name: 'edge' };
  await world.apply({ apiVersion: 'v1', kind: 'Secret', metadata, stringData: { value: remote.kubeconfigText } });
  const spec = {
    chart: await world.chartInConfigMap(await testChart(), namespace),
    kubeConfig: { secretRef: { name: 'edge' } },
    targetNamespace: await remote.namespace(),
  };
  const patient = await TestRelease.create(world, { namespace, name: 'patient' }, spec, remote);
  const hasty = await TestRelease.create(world, { namespace, name: 'hasty' }, spec, remote);
  await Promise.all([patient.deployed(1), hasty.deployed(1)]);
  await remote.plane.stopApiServer();

  await Promise.all([patient.delete(), hasty.delete()]);
  const cause = `The cluster of the kubeconfig in Secret ${namespace}/edge cannot be reached`;
  const { status } = await patient.reaches('UninstallBlocked', cause);
  expect(status.cause).toMatchObject({ type: 'ClusterUnreachable', object: { kind: 'Secret', ...metadata } });
  const deletedAt = Date.parse((await hasty.reaches('UninstallBlocked', cause)).metadata.deletionTimestamp);
  const local = await deploy(world);
  await local.delete();
  await uninstalled(local);

  const seconds = Math.ceil((Date.now() - deletedAt) / 1000) + 2;
  await hasty.edit({ deletion: { orphanAfter: `${seconds}s` } });
  const { because, left, at } = await orphanOf(hasty);
  expect(because).toContain(cause);
  expect(left).toEqual([`ConfigMap ${spec.targetNamespace}/hasty`]);
  expect(at).toBeGreaterThanOrEqual(deletedAt + seconds * 1000);

  await remote.plane.startApiServer();
  await uninstalled(patient);
  expect(await hasty.history()).toEqual(['1 deployed']);
});
