import { beforeAll, describe, expect, test } from 'vitest';
import { TestRelease, useWorld } from '../harness';
import { conditionsOf, crd, createWeb, deployment } from './scene';

// Nothing here may depend on a recheck.
const world = useWorld({ settings: { BELAY_RECHECK: '10m' } });
beforeAll(() => world.startApps());

describe('dependsOn', () => {
  const beside = async (other: TestRelease, name: string, spec: object) =>
    TestRelease.create(world, { namespace: other.namespace, name }, { chart: (await other.get()).spec.chart, ...spec });

  test('a dependent waits, starts at once, stays Ready when its dependency fails, and is deleted first', async () => {
    const web = await createWeb(world, { dependsOn: [{ name: 'db' }] }, ['pre-delete']);
    const { namespace } = web;
    const waiting = await web.reaches('DependencyNotReady', `Release ${namespace}/db does not exist`);
    expect(conditionsOf(waiting)).toEqual({ Ready: 'False', Reconciling: 'True' });
    expect(world.operations(web.storage)).toEqual([]);
    const db = await beside(web, 'db', {});
    await web.deployed(1);
    await db.deployed(1);

    await db.edit({ suspend: true, values: { n: 1 } });
    await db.reaches('Suspended');
    await web.edit({ interval: '1h' });
    await web.deployed(1);
    await web.edit({ values: { n: 1 } });
    await web.reaches('DependencyNotReady', 'db is not ready');
    await db.edit({ suspend: null });
    await web.deployed(2);

    const slow = world.workloads.hold({ namespace, name: 'web-pre-delete' });
    await world.kubectl('delete', 'releases', 'db', 'web', '-n', namespace, '--wait=false');
    const { status } = await db.reaches(
      'Uninstalling',
      `Waiting for Release ${namespace}/web, which depends on this one, to go first`,
    );
    expect(status.cause).toMatchObject({
      type: 'DependentRemains',
      object: { kind: 'Release', namespace, name: 'web' },
    });
    await slow.arrived;
    expect(world.operations(db.storage)).toEqual(['install', 'upgrade']);
    expect(await db.workload()).toBeDefined();
    slow.release();
    await web.gone();
    await db.gone();
    expect(await db.workload()).toBeUndefined();
  });

  test('an object of any kind is waited for until it is ready, and holds up neither Ready nor a deletion', async () => {
    const dependsOn = [
      { apiVersion: 'v1', kind: 'Secret', name: 'db' },
      { apiVersion: 'apps/v1', kind: 'Deployment', name: 'queue' },
    ];
    const web = await createWeb(world, { dependsOn });
    const { namespace } = web;
    const { status } = await web.reaches(
      'DependencyNotReady',
      `: Secret ${namespace}/db does not exist, Deployment ${namespace}/queue does not exist.`,
    );
    expect(status.cause.object).toEqual({ ...dependsOn[0], namespace });
    // A Release with the name of such an object is neither waited for nor in a cycle.
    const db = await beside(web, 'db', { dependsOn: [{ name: 'web' }] });
    const held = world.workloads.hold({ namespace, name: 'queue' });
    await world.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'db' } });
    await world.apply(deployment('queue', { namespace }));
    await web.reaches('DependencyNotReady', `: Deployment ${namespace}/queue is not ready (0 of 1 Pods are created).`);
    expect(world.operations(web.storage)).toEqual([]);
    held.release();
    await db.deployed(1);

    await world.kubectl('delete', 'secret', 'db', '-n', namespace);
    await web.edit({ interval: '1h' });
    expect((await web.deployed(1)).status.cause).toBeUndefined();
    await web.edit({ values: { n: 1 } });
    await web.reaches('DependencyNotReady', `Secret ${namespace}/db does not exist`);
    await db.edit({ dependsOn: null });
    await db.delete();
    await db.gone();
  });

  test('an object is read as the identity of the Release, judged by its rules, and may be of a kind to come', async () => {
    const group = 'dependency.example.com';
    const other = await world.namespace();
    await world.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace: other, name: 'there' } });
    const secrets = ['there', 'absent'].map((name) => ({ apiVersion: 'v1', kind: 'Secret', namespace: other, name }));
    const web = await createWeb(world, { dependsOn: secrets });
    const { namespace } = web;
    const refused = "cannot be read (the Release's identity may not get secrets)";
    await web.reaches('DependencyNotReady', `Secret ${other}/there ${refused}, Secret ${other}/absent ${refused}.`);

    await world.bindClusterAdmin(namespace);
    const database = { apiVersion: `${group}/v1`, kind: 'Database', metadata: { namespace, name: 'db' } };
    await web.edit({
      dependsOn: [
        { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', name: 'system:absent' },
        { apiVersion: database.apiVersion, kind: database.kind, name: 'db' },
      ],
      health: { rules: [{ group, kind: 'Database', current: "phase == 'Up'" }] },
    });
    await web.reaches(
      'DependencyNotReady',
      `ClusterRole system:absent does not exist, Database ${namespace}/db does not`,
    );
    await world.kubectl('create', 'clusterrole', 'system:absent', '--verb=get', '--resource=pods');
    await world.apply(crd(group, { phase: { type: 'string' } }));
    await world.kubectl('wait', '--for=condition=Established', `crd/databases.${group}`);
    await world.apply({ ...database, phase: 'Starting' });
    await web.reaches(
      'DependencyNotReady',
      `: Database ${namespace}/db is not ready (spec.health.rules[0].current is not`,
    );
    await world.apply({ ...database, phase: 'Up' });
    await web.deployed(1);
  });

  test.each([
    [{ kind: 'Secret', name: 'db' }, 'give both apiVersion and kind'],
    [{ apiVersion: 'v1', name: 'db' }, 'give both apiVersion and kind'],
    [{ name: 'system:db' }, 'the name of a Release'],
    [{ apiVersion: 'v1', kind: 'Secret', name: '../db' }, 'dependsOn[0].name'],
    [{ apiVersion: '../v1', kind: 'Secret', name: 'db' }, 'dependsOn[0].apiVersion'],
  ])('the entry %j is refused when it is applied', async (entry, message) => {
    const spec = { chart: { configMapRef: { name: 'chart' } }, dependsOn: [entry] };
    await expect(TestRelease.create(world, { namespace: 'default', name: 'web' }, spec)).rejects.toThrow(message);
  });

  test('a cycle is named, and blocks no deletion', async () => {
    const web = await createWeb(world);
    const { namespace } = web;
    const db = await beside(web, 'db', { dependsOn: [{ name: 'web', namespace }] });
    await db.deployed(1);
    await web.edit({ dependsOn: [{ name: 'db' }] });
    await web.reaches('Deployed', `cycle: ${namespace}/web -> ${namespace}/db -> ${namespace}/web`);
    const circular = await beside(web, 'circular', { dependsOn: [{ name: 'circular' }] });
    expect(conditionsOf(await circular.reaches('DependencyNotReady', 'cycle'))).toEqual({
      Ready: 'False',
      Stalled: 'True',
    });

    await world.kubectl('delete', 'releases', '--all', '-n', namespace, '--wait=false');
    for (const release of [web, db, circular]) await release.gone();
    expect([await web.workload(), await db.workload()]).toEqual([undefined, undefined]);
  });
});
