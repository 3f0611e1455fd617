import { ownerHashOf } from '@belay/releases';
import { beforeAll, describe, expect, test } from 'vitest';
import { preDeleteRunsOf, uninstalled, uninstallsOf } from '../deletion/scene';
import { eventually, testChart, useWorld } from '../harness';
import { aSecondAfter, Claims, handedOver, reconcilesAgain, recordIn, settled, UNTIL_RELEASED } from './claims';

const world = useWorld({ settings: { BELAY_RECHECK: '500ms' } });
const claims = new Claims(world);
let apps;

beforeAll(async () => {
  apps = await world.startApps({ proxy: true });
});

const holdFinalizerOf = ({ namespace, name }) =>
  apps.finalizer.proxy.hold({ resource: 'releases', subresource: '', namespace, name, write: true }, UNTIL_RELEASED);
const holdRecordWrite = (app, namespace, options?) =>
  app.proxy.hold({ resource: 'ownerships', name: recordIn(namespace), write: true }, { ...UNTIL_RELEASED, ...options });

async function expectUninstalledOnce({ namespace, owner, successor }) {
  await Promise.all([owner.gone(), successor.gone()]);
  await eventually(async () => expect(await owner.record()).toBeUndefined());
  expect(await owner.history()).toEqual([]);
  expect(await owner.workload()).toBeUndefined();
  expect(world.operations({ namespace, operation: 'uninstall' })).toHaveLength(1);
  await eventually(async () => expect(await world.events({ namespace, type: 'release.uninstalled' })).toHaveLength(1));
  expect(await world.events({ namespace, type: 'release.orphaned' })).toEqual([]);
}

describe('the queue', () => {
  test('claimants wait oldest first, each names the owner and its place, and they move up', async () => {
    const { namespace, owner, successor, uid } = await claims.rivals();
    await aSecondAfter(successor);
    const second = await claims.claim(namespace, 'a');
    const third = await claims.claim(namespace, 'b');
    const behind = (name, place) =>
      `Helm release ${namespace}/web is owned by Release ${namespace}/${name}. This Release is ${place}`;
    await second.reaches('OwnershipConflict', behind('owner', 'number 2 in line'));
    await third.reaches('OwnershipConflict', behind('owner', 'number 3 in line'));
    await successor.reaches('OwnershipConflict', behind('owner', 'next in line'));

    await second.delete();
    await third.reaches('OwnershipConflict', behind('owner', 'number 2 in line'));
    await owner.delete();
    await handedOver({ owner, successor, uid });
    await third.reaches('OwnershipConflict', behind('next', 'next in line'));
    await successor.delete();
    await handedOver({ owner: successor, successor: third, uid });
    expect(world.operations()).toEqual(['install']);
  });

  test('of two Releases with different charts the first keeps the release, and deleting the second touches nothing', async () => {
    const { namespace, owner, successor, uid } = await claims.rivals({
      chart: await world.publish(await testChart({ name: 'other' })),
    });
    const record = await owner.record();
    await eventually(async () => expect(await claims.eventReasons(successor)).toEqual(['OwnershipConflict']));

    await successor.delete();
    expect(await successor.find()).toBeUndefined();
    // A later claim that the apps have answered shows that they have seen the deletion.
    const later = await claims.claim(namespace, 'later');
    await later.reaches('OwnershipConflict', 'next in line');
    await later.delete();
    expect(await owner.record()).toEqual(record);
    expect(await owner.workload()).toMatchObject({ uid });
    expect(world.operations()).toEqual(['install']);
  });

  test('a successor with another chart installs after the uninstall', async () => {
    const { owner, successor, uid } = await claims.rivals({
      chart: await world.publish(await testChart({ name: 'other' })),
    });
    await owner.delete();
    await settled(successor);
    expect(world.operations()).toEqual(['install', 'uninstall', 'install']);
    expect((await successor.workload())?.uid).not.toBe(uid);
  });
});

describe('a hand-over in place', () => {
  test('a rename that creates the new Release and prunes the old one at once makes no revision', async () => {
    const { namespace, owner, uid } = await claims.owned();
    const successor = await claims.claim(namespace, 'next');
    await owner.delete();
    await handedOver({ owner, successor, uid });
    expect(await successor.history()).toEqual(['1 deployed']);
    expect(world.operations()).toEqual(['install']);
    await eventually(async () =>
      expect((await claims.eventReasons(owner)).slice(-2)).toEqual(['HandedOver', 'HandOverComplete']),
    );
  });

  test.each([
    ['has seen it', false],
    ['is behind', true],
  ])('a successor that comes just before the lock stops the uninstall, if the cache %s', async (_, isBehind) => {
    const { namespace, owner, uid } = await claims.owned();
    const lock = holdRecordWrite(apps.finalizer, namespace);
    const handOver = holdRecordWrite(apps.ownership, namespace, { skip: 1 });
    await owner.delete();
    expect((await lock.arrived).body).toMatchObject({ spec: { lock: { operation: 'uninstall' } } });
    const watch = isBehind ? apps.finalizer.proxy.holdEvents({ resource: 'releases' }) : undefined;
    const successor = await claims.claim(namespace, 'next');
    await handOver.arrived;

    lock.release();
    await eventually(() => lock.caught.some(({ status }) => status === 200));
    await eventually(async () => expect((await owner.record()).spec.lock).toBeUndefined());
    watch?.release();
    handOver.release();
    await handedOver({ owner, successor, uid });
    expect(world.operations()).toEqual(['install']);
  });

  test.each([
    ['has the same chart from an OCI registry', async () => ({ chart: await world.push(await testChart()) })],
    ['is suspended, whatever its values', () => ({ suspend: true, values: { later: true } })],
  ])('makes no revision for a successor that %s', async (_, spec) => {
    const { owner, successor, uid } = await claims.rivals(await spec());
    await owner.delete();
    await owner.gone();
    const { metadata, spec: wanted } = await successor.protected();
    await successor.reaches(wanted.suspend ? 'Suspended' : 'Deployed');
    expect(await claims.ownerLabelOn(successor)).toBe(ownerHashOf({ kind: 'Release', ...metadata }));
    expect(await successor.workload()).toMatchObject({ uid, values: {} });
    expect(world.operations()).toEqual(['install']);
  });

  test('a successor with another version upgrades once, in place', async () => {
    const rivals = await claims.rivals({ chart: await world.publish(await testChart({ version: '2.0.0' })) });
    await rivals.owner.delete();
    await handedOver(rivals, 2);
    expect(await rivals.successor.workload()).toMatchObject({ chartVersion: '2.0.0' });
    expect(world.operations()).toEqual(['install', 'upgrade']);
  });

  test('a successor whose ConfigMap is still missing holds the uninstall back, and then takes over', async () => {
    const rivals = await claims.rivals({ chart: { configMapRef: { name: 'app-chart', key: 'chart.tgz' } } });
    await rivals.owner.delete();
    await rivals.owner.reaches(
      'UninstallBlocked',
      `Release ${rivals.namespace}/next may want to take this release over`,
    );

    await world.chartInConfigMap(await testChart(), rivals.namespace);
    await handedOver(rivals);
    expect(world.operations()).toEqual(['install']);
  });
});

/** Each deletes the owner, and stops the hand-over at one point. */
const halfWay = {
  'neither finalizer nor owner label': async () => {
    const rivals = await claims.rivals();
    const hold = holdFinalizerOf(rivals.successor);
    await rivals.owner.delete();
    await hold.arrived;
    return { ...rivals, hold, revision: 1 };
  },
  'the finalizer but no owner label': async () => {
    const rivals = await claims.rivals();
    const hold = holdRecordWrite(apps.finalizer, rivals.namespace);
    await rivals.owner.delete();
    expect((await hold.arrived).body).toMatchObject({ spec: { lock: { operation: 'stamp' } } });
    await rivals.successor.protected();
    return { ...rivals, hold, revision: 1 };
  },
  'the owner label of its own upgrade but no finalizer': async () => {
    const rivals = await claims.rivals({ values: { a: 1 } });
    const hold = holdFinalizerOf(rivals.successor);
    await rivals.owner.delete();
    await hold.arrived;
    await rivals.successor.reaches('Deployed', 'revision 2');
    return { ...rivals, hold, revision: 2 };
  },
};

describe.each(Object.keys(halfWay))('while the successor has %s', (point) => {
  test('the leaving owner keeps its finalizer', async () => {
    const rivals = await halfWay[point]();
    const { namespace, owner } = rivals;
    await reconcilesAgain(apps.ownership, { verb: 'get', resource: 'ownerships', name: recordIn(namespace) });
    await reconcilesAgain(apps.finalizer, { verb: 'get', resource: 'releases', namespace, name: 'owner' });
    await owner.reaches('Uninstalling', `over to Release ${namespace}/next`);
    expect((await owner.record()).spec).toMatchObject({ owner: { name: 'next' }, previousOwner: { name: 'owner' } });

    rivals.hold.release();
    await handedOver(rivals, rivals.revision);
  });

  test('deleting the successor returns ownership, and the first owner uninstalls', async () => {
    const rivals = await halfWay[point]();
    await rivals.successor.delete();
    await eventually(async () => expect(await claims.eventReasons(rivals.owner)).toContain('HandedBack'));
    rivals.hold.release();
    await expectUninstalledOnce(rivals);
    expect(await claims.eventReasons(rivals.owner)).toContain('Uninstalled');
  });
});

test('an uninstall that a hand-over has called off starts anew, hooks too, if the successor leaves', async () => {
  const chart = await world.publish(await testChart({ version: '3.0.0', hooks: ['pre-delete'] }));
  const { namespace, owner } = await claims.owned({ chart });
  const workload = { verb: 'delete', resource: 'configmaps', namespace };
  const refusal = apps.finalizer.proxy.fail(workload, { ...UNTIL_RELEASED, status: 403 });
  await owner.delete();
  await owner.reaches('UninstallBlocked');
  expect(preDeleteRunsOf(world, owner)).toBe(1);

  const holds = [holdFinalizerOf({ namespace, name: 'next' }), holdRecordWrite(apps.deployer, namespace)];
  const successor = await claims.claim(namespace, 'next', { chart });
  await eventually(async () => expect(await owner.history()).toEqual(['1 failed']));
  await successor.delete();
  await eventually(async () => expect(await claims.eventReasons(owner)).toContain('HandedBack'));
  for (const rule of [...holds, refusal]) rule.release();

  // The workload has run on meanwhile, so a backup that the hook made the first time may be out of date.
  await uninstalled(owner);
  expect([uninstallsOf(world, owner), preDeleteRunsOf(world, owner)]).toEqual([2, 2]);
});

describe('deleting owner and successor together uninstalls once and orphans nothing', () => {
  test.each(['owner next', 'next owner'])('with kubectl delete releases %s', async (names) => {
    const rivals = await claims.rivals();
    await world.kubectl('delete', 'releases', '-n', rivals.namespace, '--wait=false', ...names.split(' '));
    await expectUninstalledOnce(rivals);
  });

  test.each([
    ['the hand-over', 0],
    ['the end of the hand-over', 1],
  ])('when the successor goes just before %s is written', async (_, skip) => {
    const rivals = await claims.rivals();
    const write = holdRecordWrite(apps.ownership, rivals.namespace, { skip });
    await rivals.owner.delete();
    await write.arrived;
    await rivals.successor.delete();
    write.release();
    await expectUninstalledOnce(rivals);
  });
});

describe('adoption', () => {
  test.each([3, 4])('a release of the Helm %i CLI is taken only with adopt, and is not restarted', async (helm) => {
    const namespace = await world.namespace({ tenant: true });
    const packaged = await world.scaffoldChart();
    await world[`helm${helm}`]('install', 'web', world.chartFile(packaged), '-n', namespace, '--set', 'replicaCount=2');
    const deployment = async () => {
      const { metadata, spec } = await world.get({
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        namespace,
        name: 'web-app',
      });
      return { uid: metadata.uid, generation: metadata.generation, spec };
    };
    const before = await deployment();
    const spec = { chart: await world.publish(packaged), values: { replicaCount: 2 } };

    const other = await claims.claim(namespace, 'other', spec);
    await other.reaches('NotAdopted', 'Set spec.adopt to true');
    await other.delete();
    expect(await other.find()).toBeUndefined();

    const web = await claims.claim(namespace, 'web', spec);
    await web.reaches('NotAdopted');
    expect(world.operations()).toEqual([]);
    await web.edit({ adopt: true });
    await settled(web, 2);
    expect(await deployment()).toEqual(before);
    expect(world.operations()).toEqual(['upgrade']);
  });

  test('adopt takes nothing from a Release that still exists', async () => {
    const { owner, successor } = await claims.rivals({ adopt: true, values: { a: 1 } });
    await settled(owner);
    expect(world.operations()).toEqual(['install']);
    await successor.delete();
  });
});
