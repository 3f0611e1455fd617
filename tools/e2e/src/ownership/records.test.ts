import { API_VERSION, Ownerships, Releases } from '@belay/api';
import { formatKey, isAlreadyExists } from '@belay/k8s';
import { expect, test } from 'vitest';
import { eventually, useWorld } from '../harness';
import { aSecondAfter, Claims, recordIn, settled } from './claims';

const world = useWorld({ settings: { BELAY_RECHECK: '1s' } });
const claims = new Claims(world, ['pre-upgrade']);

/** Deletes the record, and returns the one that takes its place. */
async function lose(release) {
  const { metadata } = await release.record();
  await world.client.delete(Ownerships, metadata);
  return eventually(async () => {
    const rebuilt = await release.record();
    return rebuilt !== undefined && rebuilt.metadata.uid !== metadata.uid && rebuilt;
  });
}

/** What a backup keeps: finalizers, but no UID and no status. */
function backUp({ metadata: { namespace, name, finalizers, annotations }, spec }) {
  return { apiVersion: API_VERSION, metadata: { namespace, name, finalizers, annotations }, spec };
}

/** With the apps stopped, so that none of them sees it happen. */
async function wipe(release) {
  await release.patch({ metadata: { finalizers: null } });
  await release.delete();
}

test('a lost record is rebuilt for the labelled owner, though an older claimant waits and asks to adopt', async () => {
  await world.startApps();
  const namespace = await world.namespace({ tenant: true });
  const older = await claims.claim(namespace, 'older', { serviceAccountName: 'powerless', adopt: true });
  await older.reaches('AccessDenied');
  await aSecondAfter(older);
  const owner = await claims.claim(namespace, 'younger');
  await settled(owner);
  await older.edit({ serviceAccountName: null });
  await older.reaches('OwnershipConflict', 'next in line');
  const { spec } = await owner.record();

  expect((await lose(owner)).spec.owner).toEqual(spec.owner);
  await settled(owner);
  expect((await owner.record()).spec).toMatchObject({ inventory: spec.inventory, chart: spec.chart });
  await older.reaches('OwnershipConflict', `owned by Release ${namespace}/younger`);
  expect(world.operations()).toEqual(['install']);
});

test('a record that is lost under a running upgrade comes back locked, and the upgrade makes one revision', async () => {
  const apps = await world.startApps({ proxy: true });
  const { namespace, owner } = await claims.owned();
  const hook = world.workloads.hold({ hook: 'pre-upgrade' });
  await owner.edit({ values: { a: 1 } });
  await hook.arrived;
  const { since: _, ...lock } = (await owner.record()).spec.lock;

  expect((await lose(owner)).spec.lock).toMatchObject(lock);
  // The deployer checks on its lock, and would stop the upgrade if it had lost it.
  const check = { verb: 'get', resource: 'ownerships', name: recordIn(namespace) };
  const checks = apps.deployer.proxy.count(check);
  await eventually(() => apps.deployer.proxy.count(check) > checks + 3);
  hook.release();

  await settled(owner, 2);
  expect(await owner.history()).toEqual(['1 superseded', '2 deployed']);
  expect(world.operations()).toEqual(['install', 'upgrade']);
});

const ORDERS = [
  'owner successor',
  'successor owner',
  'owner successor record',
  'owner record successor',
  'successor owner record',
  'successor record owner',
  'record owner successor',
  'record successor owner',
];

test('objects restored from a backup, in any order, rebind with no uninstall and no upgrade', async () => {
  const before = await world.startApps();
  const cases = await Promise.all(
    [...ORDERS, 'all before Belay'].map(async (order) => ({ order, ...(await claims.rivals()) })),
  );
  await Promise.all(Object.values(before).map((app) => app.stop()));

  const backups = new Map();
  for (const { order, owner, successor } of cases) {
    const [ownerWas, successorWas, recordWas] = [await owner.get(), await successor.get(), await owner.record()];
    backups.set(order, { owner: backUp(ownerWas), successor: backUp(successorWas), record: backUp(recordWas) });
    await Promise.all([wipe(owner), wipe(successor), world.client.delete(Ownerships, recordWas.metadata)]);
  }
  const restore = (order, what) =>
    world.client.create(what === 'record' ? Ownerships : Releases, backups.get(order)[what]).catch((error) => {
      // A restore skips what exists, and the record may have been rebuilt by then.
      if (what !== 'record' || !isAlreadyExists(error)) throw error;
    });

  for (const what of ['successor', 'record', 'owner']) await restore('all before Belay', what);
  await world.startApps();
  await Promise.all(
    cases.slice(0, -1).map(async ({ order, owner, successor }) => {
      // The apps do all that they will about each object before the next is restored.
      const processed = {
        owner: () => settled(owner),
        successor: async () => successor.reaches((await owner.find()) ? 'OwnershipConflict' : 'NotAdopted'),
        record: () => eventually(async () => (await owner.find()) ?? (await owner.record())?.spec.phase === 'Orphaned'),
      };
      for (const what of order.split(' ')) {
        await restore(order, what);
        await processed[what]();
      }
    }),
  );

  for (const { order, owner, successor, uid } of cases) {
    await settled(owner);
    await successor.reaches('OwnershipConflict', `owned by Release ${formatKey(owner)}`);
    expect(await owner.history(), order).toEqual(['1 deployed']);
    expect(await owner.workload(), order).toMatchObject({ uid });
    expect((await owner.record()).spec, order).not.toHaveProperty('orphaned');
  }
  expect(world.operations()).toEqual(cases.map(() => 'install'));
}, 300_000);

test('a waiting Release that asks to adopt takes nothing when it is restored before the owner, until it is told to', async () => {
  const before = await world.startApps();
  const adopting = { adopt: true, values: { of: 'successor' } };
  const [waiting, unmarked] = await Promise.all([claims.rivals(adopting), claims.rivals(adopting)]);
  const markOn = async (release) => (await release.get()).metadata.annotations?.['belay.dev/waited-as'];
  const marked = (release) =>
    eventually(async () => expect(await markOn(release)).toBe((await release.get()).metadata.uid));
  await Promise.all([marked(waiting.successor), marked(unmarked.successor)]);
  await Promise.all(Object.values(before).map((app) => app.stop()));

  const ownerWas = backUp(await waiting.owner.get());
  for (const { owner, successor } of [waiting, unmarked]) {
    const [successorWas, recordWas] = [await successor.get(), await owner.record()];
    await Promise.all([wipe(owner), wipe(successor), world.client.delete(Ownerships, recordWas.metadata)]);
    await world.client.create(Releases, backUp(successorWas));
  }
  await world.startApps();
  for (const { successor } of [waiting, unmarked])
    await successor.reaches('NotAdopted', 'remove the annotation belay.dev/waited-as');

  await world.client.create(Releases, ownerWas);
  await settled(waiting.owner);
  await waiting.successor.reaches('OwnershipConflict');
  await marked(waiting.successor);
  expect(await waiting.owner.history()).toEqual(['1 deployed']);

  await unmarked.successor.patch({ metadata: { annotations: { 'belay.dev/waited-as': null } } });
  await settled(unmarked.successor, 2);

  // Its mark is of its own UID again, so it adopts what the owner leaves behind, and then loses the mark.
  await waiting.owner.edit({ deletion: { policy: 'Orphan' } });
  await waiting.owner.delete();
  await settled(waiting.successor, 2);
  await eventually(async () => expect(await markOn(waiting.successor)).toBeUndefined());
});
