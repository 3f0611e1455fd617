import { deleteRevision, readHistory } from '@belay/helm';
import { ConfigMaps, Namespaces } from '@belay/k8s';
import { beforeAll, expect, test } from 'vitest';
import { eventually, testChart, untilRefused, useWorld, type Replica } from '../harness';
import {
  allowAcrossCluster,
  clusterRole,
  configMap,
  configMapsOf,
  declare,
  deploy,
  identitiesUsed,
  namespaceGone,
  orphanOf,
  SETTINGS,
  tenantMay,
  uninstalled,
  uninstallsOf,
} from './scene';

const world = useWorld({ settings: SETTINGS });
let apps: Replica[];
beforeAll(async () => void (apps = Object.values(await world.startApps())));

const ORPHAN = { deletion: { policy: 'Orphan' } };

function setFirstRevisionFinalizers(namespace: string, finalizers: string[]) {
  const patch = JSON.stringify({ metadata: { finalizers } });
  return world.kubectl('patch', 'secret', 'sh.helm.release.v1.web.v1', '-n', namespace, '--type=merge', '-p', patch);
}

test('an orphan is announced with its leftovers, and only a Release that asks to adopt takes it, with no new revision', async () => {
  const objects = [configMap('extra')];
  const web = await deploy(world, { objects, spec: ORPHAN });
  const { namespace } = web;
  const workload = await web.workload();
  await web.delete();
  expect((await orphanOf(web)).left).toEqual([`ConfigMap ${namespace}/extra`, `ConfigMap ${namespace}/web`]);
  await eventually(async () =>
    expect(await world.events({ type: 'release.orphaned', namespace })).toMatchObject([
      { message: expect.stringMatching(/its deletion policy is Orphan\. Left behind: .*extra/) },
    ]),
  );

  const next = await declare(world, { namespace, name: 'next', objects, spec: { releaseName: 'web' } });
  await next.reaches('NotAdopted');
  expect((await next.record()).spec.phase).toBe('Orphaned');
  await next.edit({ adopt: true });
  await next.deployed(1);
  expect(await next.workload()).toEqual(workload);
  expect(world.operations(web.storage)).toEqual(['install']);
  await eventually(async () => {
    const { phase, owner, leftovers, orphaned } = (await next.record()).spec;
    expect([phase, owner.name, leftovers, orphaned]).toEqual(['Owned', 'next', undefined, undefined]);
  });

  await next.delete();
  await uninstalled(next);
});

test("a Release of the last owner's name takes its orphan back without adopt", async () => {
  const web = await deploy(world, { spec: ORPHAN });
  await web.delete();
  await orphanOf(web);

  const again = await deploy(world, { namespace: web.namespace });
  await eventually(async () => expect((await again.record()).spec.phase).toBe('Owned'));
  expect(world.operations(web.storage)).toEqual(['install']);
});

test("an orphan's list shrinks with it, and its record goes once nothing is left", async () => {
  const web = await deploy(world, { objects: [configMap('extra')], spec: ORPHAN });
  const { namespace } = web;
  await web.delete();
  await orphanOf(web);

  await world.client.delete(ConfigMaps, { namespace, name: 'extra' });
  await eventually(async () => expect((await orphanOf(web)).left).toEqual([`ConfigMap ${namespace}/web`]));
  await world.helm('uninstall', 'web', '-n', namespace);
  await uninstalled(web);
  expect(uninstallsOf(world, web)).toBe(0);
});

test.for(['deployed', 'pending-upgrade'])(
  'a Release whose %s revision is deleted, but not the one it adopted, leaves an orphan on record',
  async (status) => {
    const namespace = await world.namespace({ tenant: true });
    await world.helm('install', 'web', world.chartFile(await testChart()), '-n', namespace);
    const hook = status === 'deployed' ? undefined : world.workloads.hold({ namespace, hook: 'post-upgrade' });
    const hooks = ['post-upgrade'];
    const web = await declare(world, { namespace, hooks, objects: [configMap('extra')], spec: { adopt: true } });
    await (hook?.arrived ?? web.deployed(2));
    const hasFinalizer = async () => Boolean((await web.get()).metadata.finalizers?.length);
    await eventually(hasFinalizer);
    await web.edit({ adopt: false });
    await world.kubectl('delete', 'secret', 'sh.helm.release.v1.web.v2', '-n', namespace);
    hook?.release();
    await eventually(async () => !(await hasFinalizer()));

    await web.delete();
    expect((await orphanOf(web)).left).toEqual([`ConfigMap ${namespace}/extra`, `ConfigMap ${namespace}/web`]);
  },
);

test('vanished storage ends a deletion at once: what can go is removed, and the rest recorded', async () => {
  const held = configMap('held', { finalizers: ['example.com/nobody'] });
  const web = await deploy(world, { objects: [configMap('forbidden'), held, configMap('plain')] });
  const { namespace } = web;
  const policy = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'forbidden' } };
  await world.apply({
    ...policy,
    kind: 'ValidatingAdmissionPolicy',
    spec: {
      matchConstraints: {
        resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['DELETE'], resources: ['configmaps'] }],
      },
      validations: [{ expression: 'oldObject.metadata.name != "forbidden"' }],
    },
  });
  const binding = { policyName: 'forbidden', validationActions: ['Deny'] };
  await world.apply({ ...policy, kind: 'ValidatingAdmissionPolicyBinding', spec: binding });
  await untilRefused(
    () => world.kubectl('delete', 'configmap', 'forbidden', '-n', namespace, '--dry-run=server'),
    /denied request/,
  );
  await web.edit({ suspend: true });
  const [revision] = await readHistory(world.client, web.storage);
  await deleteRevision(world.client, revision);
  await web.reaches('Suspended');

  await web.delete();
  expect(await orphanOf(web)).toMatchObject({
    because: "Helm's storage had vanished",
    left: [`ConfigMap ${namespace}/forbidden`, `ConfigMap ${namespace}/held`],
  });
  expect(await configMapsOf(world, web)).toEqual(['forbidden', 'held']);
  expect(uninstallsOf(world, web)).toBe(0);
});

test('a deleted namespace goes, and a ClusterRole of its release is removed if its identity still may, or else listed', async () => {
  const permission = { verb: 'delete', group: 'rbac.authorization.k8s.io', resource: 'clusterroles' };
  const withClusterRole = async () => {
    const namespace = await world.namespace({ tenant: true });
    await allowAcrossCluster(world, namespace, permission.group, permission.resource);
    return deploy(world, { namespace, hooks: ['pre-delete'], objects: [clusterRole(`${namespace}-web`)] });
  };
  const roleOf = ({ namespace }) => world.get({ ...clusterRole(''), name: `${namespace}-web` });
  const all = await Promise.all([deploy(world, { hooks: ['pre-delete'] }), withClusterRole(), withClusterRole()]);
  const [plain, able, unable] = all;
  await world.kubectl('delete', 'clusterrolebinding', unable.namespace);
  await tenantMay(world, unable.namespace, permission, false);

  for (const { namespace } of all) await world.client.delete(Namespaces, { name: namespace });
  for (const { namespace } of all) await namespaceGone(world, namespace);

  await uninstalled(plain);
  await uninstalled(able);
  expect(await roleOf(able)).toBeUndefined();
  expect(await orphanOf(unable)).toMatchObject({
    because: 'its namespace is being deleted',
    left: [`ClusterRole ${unable.namespace}-web`],
  });
  expect(await roleOf(unable)).toBeDefined();
  expect(identitiesUsed(world)).toEqual(
    all.map(({ namespace }) => `system:serviceaccount:${namespace}:default`).sort(),
  );
});

test('a ClusterRole is removed even if its deleted namespace loses its RoleBinding before its Secrets', async () => {
  const namespace = await world.namespace({ tenant: true });
  await allowAcrossCluster(world, namespace, 'rbac.authorization.k8s.io', 'clusterroles');
  const web = await deploy(world, { namespace, objects: [clusterRole(`${namespace}-web`)] });
  await setFirstRevisionFinalizers(namespace, ['example.com/last']);
  await world.kubectl('delete', 'rolebinding', 'default-admin', '-n', namespace);
  await tenantMay(world, namespace, { verb: 'patch', group: '', resource: 'secrets', namespace }, false);

  await world.client.delete(Namespaces, { name: namespace });
  await web.gone();
  expect(await world.get({ ...clusterRole(''), name: `${namespace}-web` })).toBeUndefined();

  await setFirstRevisionFinalizers(namespace, []);
  await namespaceGone(world, namespace);
  await uninstalled(web);
});

// It stops the apps that the other tests share, so it must stay the last.
test("a deleted namespace that loses a Release's revision before the one it adopted leaves its ClusterRole on record", async () => {
  const namespace = await world.namespace({ tenant: true });
  await allowAcrossCluster(world, namespace, 'rbac.authorization.k8s.io', 'clusterroles');
  await world.helm('install', 'web', world.chartFile(await testChart()), '-n', namespace);
  const web = await declare(world, { namespace, objects: [clusterRole(`${namespace}-web`)], spec: { adopt: true } });
  await web.deployed(2);
  await eventually(async () => Boolean((await web.get()).metadata.finalizers?.length));
  await setFirstRevisionFinalizers(namespace, ['example.com/last']);

  for (const app of apps) await app.stop();
  await world.client.delete(Namespaces, { name: namespace });
  await eventually(async () => (await web.history()).length === 1);
  await world.startApps();
  await web.gone();
  await setFirstRevisionFinalizers(namespace, []);
  await namespaceGone(world, namespace);

  await eventually(async () => expect((await orphanOf(web)).left).toEqual([`ClusterRole ${namespace}-web`]));
});
