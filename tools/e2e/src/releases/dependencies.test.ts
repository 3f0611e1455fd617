import { beforeAll, describe, expect, test } from 'vitest';
import { TestRelease, useWorld } from '../harness';
import { conditionsOf, createWeb } from './scene';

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
