import { beforeAll, expect, test } from 'vitest';
import { eventually, useWorld, type TestManifest } from '../harness';
import { crd, giveClaim, uidOf } from '../releases/scene';
import { configMap, deploy, SETTINGS, tenantMay, uninstalled } from './scene';

const GROUP = 'owners.example.com';

const world = useWorld({ settings: SETTINGS });
beforeAll(() => Promise.all([world.startApps(), world.apply(crd(GROUP))]));

const database = (name: string, annotations?: object): TestManifest => ({
  apiVersion: `${GROUP}/v1`,
  kind: 'Database',
  metadata: { name, annotations },
});

async function setAccessToDatabases(namespace: string, allowed: boolean) {
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { namespace, name: 'databases' } };
  const rules = [{ apiGroups: [GROUP], resources: ['databases'], verbs: [allowed ? '*' : 'watch'] }];
  await world.apply({ ...rbac, kind: 'Role', rules });
  await world.apply({
    ...rbac,
    kind: 'RoleBinding',
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'databases' },
    subjects: [{ kind: 'ServiceAccount', namespace, name: 'default' }],
  });
  await tenantMay(world, namespace, { verb: 'get', group: GROUP, resource: 'databases', namespace }, allowed);
}

async function deployWithDatabases(objects: TestManifest[], hooks?: string[]) {
  const namespace = await world.namespace({ tenant: true });
  await eventually(() => world.kubectl('get', `databases.${GROUP}`, '-n', namespace));
  await setAccessToDatabases(namespace, true);
  return deploy(world, { namespace, objects, hooks });
}

test('a deletion in the middle of an upgrade leaves the owner that the upgrade dropped, and nothing else', async () => {
  const [owner, plain] = [database('owner'), configMap('plain')];
  const web = await deployWithDatabases([owner, plain], ['pre-upgrade']);
  const { namespace } = web;
  const uid = await giveClaim(world, owner, namespace);
  const hook = world.workloads.hold({ namespace, hook: 'pre-upgrade' });
  await web.edit({ values: { objects: [] } });
  await hook.arrived;

  await web.delete();
  await uninstalled(web);
  expect([await uidOf(world, owner, namespace), await uidOf(world, plain, namespace)]).toEqual([uid, undefined]);
});

test('an owner that an upgrade dropped while it could not be read is kept, also once it can be', async () => {
  const owner = database('owner');
  const web = await deployWithDatabases([owner]);
  const { namespace } = web;
  const uid = await giveClaim(world, owner, namespace);
  await setAccessToDatabases(namespace, false);
  await web.edit({ values: { objects: [] } });
  expect((await web.deployed(2)).status.kept).toMatchObject([{ kind: 'Database', name: 'owner' }]);

  await setAccessToDatabases(namespace, true);
  await web.delete();
  await uninstalled(web);
  expect(await uidOf(world, owner, namespace)).toBe(uid);
});

test.for(['before-hook-creation', 'hook-succeeded'])(
  'the policy %s deletes no hook that owns a claim, and still one of its kind that owns none',
  async (policy) => {
    const hooksWith = (annotations?: object) =>
      ['owner', 'plain'].map((name) => database(name, { 'helm.sh/hook': 'pre-install,pre-upgrade', ...annotations }));
    const [owner, plain] = hooksWith();
    const web = await deployWithDatabases([owner, plain]);
    const { namespace } = web;
    const [uid, plainUid] = [await giveClaim(world, owner, namespace), await uidOf(world, plain, namespace)];

    await web.edit({ values: { objects: hooksWith({ 'helm.sh/hook-delete-policy': policy }) } });
    await web.deployed(2);
    expect(await uidOf(world, owner, namespace)).toBe(uid);
    expect(await uidOf(world, plain, namespace)).not.toBe(plainUid);
  },
);
