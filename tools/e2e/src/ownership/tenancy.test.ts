import { Ownerships, UNINSTALL_FINALIZER } from '@belay/api';
import { BELAY_NAMESPACE } from '@belay/sandbox';
import { beforeAll, describe, expect, test } from 'vitest';
import { eventually, useWorld } from '../harness';
import { Claims, handedOver, kubeConfigIn, reconcilesAgain, recordIn, settled, UNTIL_RELEASED } from './claims';

const world = useWorld({ settings: { BELAY_RECHECK: '500ms' } });
const claims = new Claims(world);
let apps;

beforeAll(async () => {
  apps = await world.startApps({ proxy: true });
});

/** What a tenant's Release says to reach a release in another namespace, and how Belay answers. */
const routes = {
  targetNamespace: {
    spec: () => ({}),
    answer: ['AccessDenied', 'may not deploy to namespace'],
  },
  // The administrator's, so that only Belay stands in its way.
  'a kubeconfig for the local cluster': {
    spec: async (tenant) => ({ kubeConfig: await kubeConfigIn(world, tenant, 'home', world.kubeconfigText) }),
    answer: ['OwnershipConflict', 'has the owner label of another Release'],
  },
};

describe.each(Object.keys(routes))('a tenant that names another namespace by %s, with adopt,', (route) => {
  const { answer } = routes[route];
  async function outsider(targetNamespace, spec = {}) {
    const tenant = await world.namespace({ tenant: true });
    return claims.claim(tenant, 'web', {
      targetNamespace,
      adopt: true,
      ...(await routes[route].spec(tenant)),
      ...spec,
    });
  }

  test('cannot block a release by coming first, hold a place in its queue, or inherit it', async () => {
    const namespace = await world.namespace({ tenant: true });
    const first = await outsider(namespace, { suspend: true });
    await first.reaches(route === 'targetNamespace' ? 'AccessDenied' : 'Suspended');

    const owner = await claims.claim(namespace, 'owner');
    await settled(owner);
    const successor = await claims.claim(namespace, 'next');
    await successor.reaches('OwnershipConflict', 'next in line');
    await successor.delete();

    await owner.delete();
    await owner.gone();
    expect(await owner.workload()).toBeUndefined();
    expect(claims.operationsOfAnyone(namespace)).toEqual(['install', 'uninstall']);
    await first.delete();
  });

  test('cannot take it when its record is lost, or uninstall it with a finalizer of its own making', async () => {
    const { namespace, owner, uid } = await claims.owned();
    const other = await outsider(namespace, { values: { mine: true } });
    await other.reaches(...answer);
    await world.client.delete(Ownerships, (await owner.record()).metadata);
    await settled(owner);

    // Held, or Belay would take the finalizer off before the deletion could meet it.
    const removal = apps.finalizer.proxy.hold(
      { resource: 'releases', namespace: other.namespace, write: true },
      UNTIL_RELEASED,
    );
    await other.patch({ metadata: { finalizers: [UNINSTALL_FINALIZER] } });
    await removal.arrived;
    await other.delete();
    removal.release();
    await other.gone();

    await settled(owner);
    expect(await owner.workload()).toMatchObject({ uid, values: {} });
    expect(claims.operationsOfAnyone(namespace)).toEqual(['install']);
  });
});

describe("the platform's release in a tenant's namespace", () => {
  async function platformRelease(spec = {}, hasClusterRole = true) {
    const namespace = await world.namespace({ tenant: true });
    const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: namespace } };
    const values = { objects: hasClusterRole ? [role] : [] };
    const owner = await claims.claim(BELAY_NAMESPACE, namespace, { targetNamespace: namespace, values, ...spec });
    await settled(owner);
    const successor = await claims.claim(namespace, 'next', { adopt: true, values });
    const findRole = () => world.get({ ...role, name: namespace });
    return { namespace, owner, successor, findRole, uid: (await owner.workload())?.uid };
  }

  test('is not inherited by the tenant if it has an object that the tenant could not write', async () => {
    const { owner, successor, findRole } = await platformRelease();
    await successor.reaches('AccessDenied', 'may not patch clusterroles.rbac.authorization.k8s.io');
    await successor.edit({ suspend: true });
    await owner.delete();
    await owner.gone();
    expect(await findRole()).toBeUndefined();
    expect(world.operations()).toEqual(['install', 'uninstall']);
    await successor.delete();
  });

  test('is not adopted by the tenant as an orphan either', async () => {
    const { namespace, owner, successor, findRole } = await platformRelease({ deletion: { policy: 'Orphan' } });
    await owner.delete();
    await owner.gone();
    await reconcilesAgain(apps.ownership, { verb: 'get', resource: 'ownerships', name: recordIn(namespace) });
    await successor.reaches('AccessDenied', 'may not patch clusterroles');
    expect((await owner.record()).spec).toMatchObject({ phase: 'Orphaned', owner: { namespace: BELAY_NAMESPACE } });

    await successor.delete();
    expect(await successor.find()).toBeUndefined();
    expect(await findRole()).toBeDefined();
    expect(world.operations()).toEqual(['install']);
  });

  test('passes to the tenant if the tenant could write all of it', async () => {
    const rivals = await platformRelease({}, false);
    await rivals.successor.reaches('OwnershipConflict', 'next in line');
    await rivals.owner.delete();
    await handedOver(rivals);
  });
});

test('a Release without permissions blocks nobody, and the command in its status grants them', async () => {
  const namespace = await world.namespace();
  const tenant = await claims.claim(namespace, 'web');
  const { message } = await tenant.reaches(
    'AccessDenied',
    `ServiceAccount ${namespace}/default may not create secrets`,
  );
  const owner = await claims.claim(BELAY_NAMESPACE, namespace, { targetNamespace: namespace });
  await settled(owner);

  for (const command of message.split('run: ')[1].split(' && ')) {
    await world.kubectl(...command.replaceAll("'", '').split(' ').slice(1));
  }
  await tenant.reaches('OwnershipConflict', 'next in line');
  await tenant.delete();
});

test("Belay writes only as the Release's ServiceAccount, and a refusal brings no stronger identity", async () => {
  const namespace = await world.namespace({ tenant: true });
  const elsewhere = await world.namespace();
  const outside = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: elsewhere, name: 'outside' } };
  const web = await claims.claim(namespace, 'web');
  await settled(web);
  await web.edit({ values: { objects: [outside] } });
  await web.reaches('AccessDenied', `configmaps in namespace ${elsewhere}`);

  expect(await world.get({ ...outside, ...outside.metadata })).toBeUndefined();
  const identities = () =>
    world.writes({ user: /^belay-/, resource: ['secrets', 'configmaps'] }).map(({ impersonated }) => impersonated);
  await eventually(() =>
    expect(new Set(identities())).toEqual(new Set([`system:serviceaccount:${namespace}:default`])),
  );
});
