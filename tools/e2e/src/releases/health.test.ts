import { pickOwner } from '@belay/controller';
import { healthyCondition, readyCondition } from '@belay/releases';
import { beforeAll, describe, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld, type TestCluster } from '../harness';
import { leaseOf } from '../monitoring/deployments';
import { kubeConfigIn } from '../ownership/claims';
import { claim, crd, createWeb, deployment, reconciledAgain } from './scene';

// Nothing here may depend on a recheck: only a watch can tell of a change.
const world = useWorld({ settings: { BELAY_RECHECK: '10m' } });
beforeAll(() => Promise.all((['ownership', 'finalizer'] as const).map((name) => world.startApp(name))));

const API = { values: { objects: [deployment('api')] } };
const apiOf = ({ storage: { namespace } }: TestRelease) => ({ ...deployment('api'), namespace, name: 'api' });

/** Waits until `Healthy` is as in `False ObjectMissing`, for today's spec. */
async function health(release: TestRelease, state: string, message = '') {
  const live = await release.until(`${state} ${message}`, (each) => {
    const { status, reason, message: text, observedGeneration } = healthyCondition(each) ?? {};
    return `${status} ${reason}` === state && text.includes(message) && observedGeneration === each.metadata.generation;
  });
  return { ...live, healthy: healthyCondition(live) };
}

async function remove(
  release: TestRelease,
  kind = 'deployment',
  name = 'api',
  cluster: Pick<TestCluster, 'kubectl'> = world,
) {
  await cluster.kubectl('delete', kind, name, '-n', release.storage.namespace);
}
const makeAgain = (release: TestRelease) => world.apply(deployment('api', { namespace: release.namespace }));

const transitions = async ({ namespace }: TestRelease) =>
  (await world.events({ namespace }))
    .filter(({ type }) => type === 'release.degraded' || type === 'release.recovered')
    .map(({ type, reason }) => `${type} ${reason}`);
const statusWrites = ({ namespace }: TestRelease) =>
  world.writes({ user: 'belay-deployer', resource: 'releases', subresource: 'status', namespace, status: 200 });

test('a Deployment that is deleted by hand is named, once, across a restart and with a second replica', async () => {
  const first = await world.startApp('deployer');
  const web = await createWeb(world, API);
  const deployed = await web.deployed(1);
  expect(healthyCondition(deployed)).toMatchObject({ status: 'True', reason: 'Healthy' });

  await remove(web);
  const missing = `Deployment ${web.namespace}/api does not exist.`;
  const degraded = await health(web, 'False ObjectMissing', missing);
  expect(readyCondition(degraded)).toEqual(readyCondition(deployed));
  expect(degraded.status.health.objects).toMatchObject([{ kind: 'Deployment', name: 'api', missing: true }]);
  expect(await world.kubectl('get', 'releases', '-n', web.namespace)).toMatch(
    /HEALTHY.*\nweb +True +Deployed .* False /,
  );
  expect((await world.belay('status', '-n', web.namespace)).stdout).toMatch(/web +Deployed +1 +\S+ +False +\S+ +Depl/);
  const { stdout: why } = await world.belay('why', 'web', '-n', web.namespace);
  for (const words of ['Deployed, not healthy', missing, 'belay redeploy web']) expect(why).toContain(words);

  const written = statusWrites(web).length;
  await first.stop();
  const replicas = await Promise.all([1, 2].map(() => world.startApp('deployer', { proxy: true })));
  const read = { verb: 'get', resource: 'deployments', namespace: web.namespace } as const;
  await eventually(() => replicas.some(({ proxy }) => proxy.count(read) > 0));
  // Only the replica that has the Release keeps a watch.
  const owner = pickOwner(replicas.map(leaseOf), `${web.namespace}/web`);
  await eventually(() =>
    replicas.every((each) => each.proxy.openWatches({ resource: 'deployments' }) === Number(leaseOf(each) === owner)),
  );
  const held = world.workloads.hold({ namespace: web.namespace });
  await makeAgain(web);
  await health(web, 'False WorkloadNotReady', '0 of 1 Pods are created');
  held.release();
  await health(web, 'True Healthy');
  await eventually(async () =>
    expect(await transitions(web)).toEqual(['release.degraded ObjectMissing', 'release.recovered Healthy']),
  );
  await eventually(() => expect(statusWrites(web)).toHaveLength(written + 2));
  expect(await web.history()).toEqual(['1 deployed']);
});

test('objects whose watch keeps failing are read instead, until it works again', async () => {
  const { proxy } = await world.startApp('deployer', { proxy: true, settings: { BELAY_RECHECK: '300ms' } });
  const outage = proxy.fail({ verb: 'watch', resource: 'deployments' }, { status: 503, times: Infinity });
  const web = await createWeb(world, { ...API, wait: false });
  await health(web, 'True Healthy');
  await remove(web);
  await health(web, 'False ObjectMissing');
  await makeAgain(web);
  await health(web, 'True Healthy');
  outage.release();
  await eventually(() => proxy.openWatches({ resource: 'deployments', namespace: web.namespace }) === 1);
  await remove(web);
  await health(web, 'False ObjectMissing');
});

describe('with one deployer', () => {
  let proxy;
  beforeAll(async () => ({ proxy } = await world.startApp('deployer', { proxy: true })));

  test('a scale-up is no event until it has taken as long as a rollout may', async () => {
    const web = await createWeb(world, API);
    await web.deployed(1);
    const scale = async (replicas: number) => {
      const held = world.workloads.hold({ namespace: web.namespace });
      await world.kubectl('scale', 'deployment', 'api', '-n', web.namespace, `--replicas=${replicas}`);
      return held;
    };
    const brief = await scale(2);
    await health(web, 'Unknown Progressing', `Waiting for Deployment ${web.namespace}/api.`);
    brief.release();
    await health(web, 'True Healthy');

    await web.edit({ timeout: '2s' });
    await health(web, 'True Healthy');
    const lasting = await scale(3);
    await health(web, 'False WorkloadNotReady');
    lasting.fail();
    await health(web, 'False WorkloadFailed', 'progress deadline');
    await eventually(async () => expect(await transitions(web)).toEqual(['release.degraded WorkloadNotReady']));
  });

  test('a watch that is behind makes no new revision healthy, and no new object missing', async () => {
    const web = await createWeb(world, { ...API, wait: false });
    const before = await health(web, 'True Healthy', 'revision 1');
    const { namespace } = web;
    const behind = proxy.holdEvents({ namespace, where: ({ impersonated }) => impersonated !== undefined });
    const held = world.workloads.hold({ namespace });
    const api = deployment('api');
    const objects = [{ ...api, spec: { ...(api.spec as object), replicas: 2 } }];
    await web.edit({ values: { objects } });
    expect(healthyCondition(await web.deployed(2))).toMatchObject({ status: 'Unknown', reason: 'Progressing' });
    held.release();
    await eventually(async () => expect((await world.get(apiOf(web))).status.readyReplicas).toBe(2));

    const added = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'added' } };
    await web.edit({ values: { objects: [...objects, added] } });
    const after = await web.deployed(3);
    expect(healthyCondition(after).status).toBe('True');
    expect(after.status.health).toMatchObject({ revision: 3 });
    expect(after.status.health.revisionUid).not.toBe(before.status.health.revisionUid);
    behind.release();
    expect(await transitions(web)).toEqual([]);
  });

  test('Releases share their watches, cost no read while they are well, and end the watches when they go', async () => {
    const web = await createWeb(world, API);
    const { namespace } = web;
    const { chart } = (await web.deployed(1)).spec;
    const values = { objects: [deployment('other')] };
    const shop = await TestRelease.create(world, { namespace, name: 'shop' }, { chart, values });
    expect(healthyCondition(await shop.deployed(1)).status).toBe('True');
    await eventually(() => expect(proxy.openWatches({ namespace })).toBe(2));
    expect(new Set(proxy.requests({ verb: 'watch', namespace }).map(({ impersonated }) => impersonated))).toEqual(
      new Set([`system:serviceaccount:${namespace}:default`]),
    );

    proxy.forget();
    await world.kubectl('label', 'deployment', 'api', 'other', '-n', namespace, 'touched=yes');
    await reconciledAgain(web);
    await remove(shop, 'configmap', 'shop');
    await health(shop, 'False ObjectMissing', `ConfigMap ${namespace}/shop`);
    expect(proxy.requests({ namespace, resource: 'deployments' })).toEqual([]);

    for (const release of [web, shop]) await release.delete();
    await eventually(() => expect(proxy.openWatches({ namespace })).toBe(0));
  });

  test('ignore and rules count as in a wait, a Job may go by its TTL, and a kind may stop being served', async () => {
    const group = 'health.example.com';
    await world.apply(crd(group, { phase: { type: 'string' } }));
    await world.kubectl('wait', '--for=condition=Established', `crd/databases.${group}`);
    const namespace = await world.namespace({ tenant: true });
    await world.bindClusterAdmin(namespace);
    const database = { apiVersion: `${group}/v1`, kind: 'Database', metadata: { name: 'db', namespace }, phase: 'Up' };
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'none' }] } };
    const job = {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { name: 'seed' },
      spec: { ttlSecondsAfterFinished: 600, template },
    };
    const rules = [{ group, kind: 'Database', current: "phase == 'Up'", failed: "phase == 'Broken'" }];
    world.workloads.hold({ namespace, name: 'backups' });
    const web = await TestRelease.create(
      world,
      { namespace, name: 'web' },
      {
        chart: await world.chartInConfigMap(await testChart(), namespace),
        values: { objects: [database, job, claim('backups', { labels: { idle: 'yes' } })] },
        health: { ignore: [{ labelSelector: 'idle=yes' }], rules },
      },
    );
    expect(healthyCondition(await web.deployed(1)).status).toBe('True');

    proxy.forget();
    await remove(web, 'job', 'seed');
    await eventually(() => proxy.count({ verb: 'get', resource: 'jobs', namespace, status: 404 }) > 0);
    await world.apply({ ...database, phase: 'Broken' });
    const broken = await health(web, 'False WorkloadFailed');
    expect(broken.healthy.message).toBe(`Database ${namespace}/db has failed (spec.health.rules[0].failed is true).`);
    await world.apply(database);
    await health(web, 'True Healthy');

    await web.edit({ health: { ignore: [{ name: '(' }] } });
    await health(web, 'Unknown InvalidSpec', 'spec.health.ignore[0] is invalid');
    await web.edit({ health: { ignore: null } });
    await health(web, 'Unknown Progressing', `Waiting for PersistentVolumeClaim ${namespace}/backups.`);
    await world.kubectl('delete', 'crd', `databases.${group}`);
    await health(web, 'False ObjectMissing', `Database ${namespace}/db does not exist`);
  });

  test('it is followed while a change is held back and after a rollback, but not while suspended', async () => {
    const web = await createWeb(world, { ...API, remediation: { rollback: true, retries: 0 } });
    await web.deployed(1);
    world.workloads.fail({ namespace: web.namespace, name: 'broken' });
    await web.edit({ values: { objects: [deployment('api'), deployment('broken')] } });
    await health(web, 'True Healthy', 'revision 3');
    await web.reaches('UpgradeFailed');

    await web.edit({ values: { n: 1, objects: [deployment('api')] }, dependsOn: [{ name: 'absent' }] });
    await web.reaches('DependencyNotReady');
    await remove(web);
    await health(web, 'False ObjectMissing');
    await web.edit({ suspend: true });
    await health(web, 'Unknown Suspended');
    await eventually(() => expect(proxy.openWatches({ namespace: web.namespace })).toBe(0));
    await web.edit({ suspend: null, dependsOn: null });
    await health(web, 'True Healthy', 'revision 4');
    await eventually(async () =>
      expect(await transitions(web)).toEqual(['release.degraded ObjectMissing', 'release.recovered Healthy']),
    );
  });

  test('an identity that may not watch is told so, and learns nothing until it may', async () => {
    const namespace = await world.namespace();
    const role = (verbs: string[]) =>
      world.apply({
        apiVersion: 'rbac.authorization.k8s.io/v1',
        kind: 'Role',
        metadata: { namespace, name: 'belay' },
        rules: [
          { apiGroups: [''], resources: ['secrets', 'configmaps'], verbs: ['*'] },
          { apiGroups: ['apps'], resources: ['deployments'], verbs: ['get', 'create', 'patch', 'delete', ...verbs] },
        ],
      });
    await role(['list']);
    await world.kubectl(
      'create',
      'rolebinding',
      'belay',
      '-n',
      namespace,
      '--role=belay',
      `--serviceaccount=${namespace}:belay`,
    );
    const chart = await world.chartInConfigMap(await testChart(), namespace);
    const web = await TestRelease.create(
      world,
      { namespace, name: 'web' },
      { ...API, chart, serviceAccountName: 'belay' },
    );
    const denied = await web.deployed(1);
    expect(healthyCondition(denied)).toMatchObject({ status: 'Unknown', reason: 'AccessDenied' });
    expect(healthyCondition(denied).message).toContain(`may not watch deployments.apps in namespace ${namespace}.`);
    expect((await world.belay('why', 'web', '-n', namespace)).stdout).toContain('--resource=deployments.apps');

    await remove(web);
    await reconciledAgain(web);
    await health(web, 'Unknown AccessDenied');
    await role(['list', 'watch']);
    await health(web, 'False ObjectMissing');
  });

  test('a workload in a remote cluster is followed there', async () => {
    const remote = await world.remote();
    const namespace = await world.namespace();
    const spec = {
      ...API,
      chart: await world.chartInConfigMap(await testChart(), namespace),
      kubeConfig: await kubeConfigIn(world, namespace, 'edge', remote.kubeconfigText),
      targetNamespace: await remote.namespace(),
      dependsOn: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'go' }],
    };
    const web = await TestRelease.create(world, { namespace, name: 'web' }, spec, remote);
    await web.reaches('DependencyNotReady', `ConfigMap ${spec.targetNamespace}/go does not exist`);
    await remote.kubectl('create', 'configmap', 'go', '-n', spec.targetNamespace);
    expect(healthyCondition(await web.deployed(1)).status).toBe('True');
    await remove(web, 'deployment', 'api', remote);
    await health(web, 'False ObjectMissing', `Deployment ${spec.targetNamespace}/api does not exist.`);

    await world.kubectl('delete', 'secret', 'edge', '-n', namespace);
    await web.edit({ interval: '1h' });
    await health(web, 'Unknown Unreadable');
  });
});
