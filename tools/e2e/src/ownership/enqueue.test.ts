import { readyCondition } from '@belay/releases';
import { expect, test } from 'vitest';
import { orphanOf, uninstalled } from '../deletion/scene';
import { eventually, testChart, useWorld } from '../harness';
import { Claims, handedOver, recordIn, settled } from './claims';

const world = useWorld();
const claims = new Claims(world, ['pre-upgrade']);

/** From now on every cache keeps the records as they are. */
const freezeRecords = ({ ownership, deployer, finalizer }) =>
  [ownership, deployer, finalizer].map(({ proxy }) => proxy.holdEvents({ resource: 'ownerships' }));

test('a claimant whose conflict is stored after the owner left goes back to Progressing, and deploys', async () => {
  const { deployer } = await world.startApps({ proxy: true, settings: { BELAY_RECHECK: '1h' } });
  const { namespace, owner, uid } = await claims.owned();
  const hook = world.workloads.hold({ hook: 'pre-upgrade' });
  const status = { resource: 'releases', subresource: 'status', namespace, name: 'next' };

  const conflict = deployer.proxy.hold(status);
  const successor = await claims.claim(namespace, 'next', { values: { a: 1 } });
  expect(JSON.stringify((await conflict.arrived).body)).toContain('OwnershipConflict');

  // The whole hand-over, with its events, happens while the successor's worker is still busy with that write.
  await owner.delete();
  await owner.gone();
  conflict.release();

  await hook.arrived;
  await successor.reaches('Progressing');
  hook.release();
  await handedOver({ owner, successor, uid }, 2);
  await eventually(() => {
    const stored = world.writes({ ...status, status: 200 }).map(({ reply }) => readyCondition(reply)?.reason);
    expect([...new Set(stored)]).toEqual(['OwnershipConflict', 'Progressing', 'Deployed']);
  });
  expect(world.operations()).toEqual(['install', 'upgrade']);
});

test('a deletion with no rival needs no list of all Releases, and no recheck', async () => {
  const { finalizer } = await world.startApps({ proxy: true, settings: { BELAY_RECHECK: '1h' } });
  const { owner } = await claims.owned();
  finalizer.proxy.forget();

  await owner.delete();
  await uninstalled(owner);
  expect(finalizer.proxy.requests({ verb: 'list', resource: 'releases' })).toEqual([]);
});

test('a cache that misses a change of policy takes the lock once, and uninstalls nothing', async () => {
  const { finalizer } = await world.startApps({ proxy: true, settings: { BELAY_RECHECK: '500ms' } });
  const { namespace, owner } = await claims.owned();
  const lock = finalizer.proxy.hold({ resource: 'ownerships', name: recordIn(namespace), write: true });
  await owner.delete();
  await lock.arrived;
  for (const resource of ['ownerships', 'releases']) finalizer.proxy.holdEvents({ resource });
  await owner.edit({ deletion: { policy: 'Orphan' } });
  // The lock's write is then refused at first, so the cache does not take its result either.
  await world.kubectl('label', 'ownership', (await owner.record()).metadata.name, 'touched=yes');
  lock.release();

  await orphanOf(owner);
  expect(world.operations()).toEqual(['install']);
  const locks = world.writes({ resource: 'ownerships', status: 200, user: 'belay-finalizer' });
  expect(locks.filter(({ body }) => body.spec?.lock)).toHaveLength(1);
});

const paths = {
  'NATS alone': () => world.startApps({ proxy: true, settings: { BELAY_RECHECK: '1h' } }),
  'the recheck alone': async () => {
    await world.nats.stop();
    return world.startApps({ proxy: true, settings: { BELAY_RECHECK: '500ms' } });
  },
};

test.each(Object.keys(paths))('with the watches on records held back, %s passes a release on', async (path) => {
  const apps = await paths[path]();
  const [same, other] = await Promise.all([
    claims.rivals(),
    claims.rivals({ chart: await world.publish(await testChart({ name: 'other' })) }),
  ]);
  const watches = freezeRecords(apps);

  await same.owner.delete();
  await handedOver(same);
  expect(world.operations()).toEqual(['install', 'install']);

  await other.owner.delete();
  await settled(other.successor);
  expect(world.operations()).toEqual(['install', 'install', 'uninstall', 'install']);
  for (const { caught } of watches) expect(caught).not.toEqual([]);
});

test("the previous owner does not take its successor's operation for its own uninstall, and goes at once", async () => {
  const { finalizer } = await world.startApps({ proxy: true, settings: { BELAY_RECHECK: '1h' } });
  const rivals = await claims.rivals();
  const label = { resource: 'secrets', namespace: rivals.namespace, write: true };
  const reply = finalizer.proxy.holdReply(label);

  await rivals.owner.delete();
  await reply.arrived;
  const { lock } = (await rivals.successor.record()).spec;
  expect(lock.operation).toBe('stamp');
  await rivals.owner.gone();
  expect((await rivals.successor.record()).spec.lock).toEqual(lock);

  reply.release();
  await handedOver(rivals);
});

test('a hand-over ends though the ownership manager dies right after each of its writes', async () => {
  const apps = await world.startApps({ proxy: true, settings: { BELAY_RECHECK: '500ms' } });
  const rivals = await claims.rivals();
  const { proxy } = apps.ownership;
  const write = { resource: 'ownerships', name: recordIn(rivals.namespace), write: true };

  // It dies before it has published anything.
  const handOver = proxy.crashAfter(write, () => apps.ownership.kill());
  await rivals.owner.delete();
  await handOver.arrived;

  const end = proxy.crashAfter(write, async () => (await second).kill());
  const second = world.startApp('ownership', { proxy, wait: false });
  await end.arrived;
  await handedOver(rivals);
  expect(world.operations()).toEqual(['install']);
});
