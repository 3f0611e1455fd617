import { Leases } from '@belay/k8s';
import { Ownerships } from '@belay/api';
import { withSpec } from '@belay/releases';
import { expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { conditionsOf, createWeb, reconciledAgain } from './scene';

const LEASE = 5000;
const world = useWorld({ settings: { BELAY_LEASE: `${LEASE}ms`, BELAY_RECHECK: '500ms' } });

const LONG_LEASE = { BELAY_LEASE: '10m' };
const INSTALL_AND_UPGRADE = ['install', 'upgrade'];

async function startAll(options = {}) {
  const [deployer] = await Promise.all([
    world.startApp('deployer', { proxy: true, ...options }),
    world.startApp('ownership', { settings: LONG_LEASE }),
    world.startApp('finalizer', { settings: LONG_LEASE }),
  ]);
  return deployer;
}

/** Changes the values, and returns once the upgrade's hook is running. */
async function slowUpgrade(web: TestRelease, values = { n: 1 }) {
  const hook = world.workloads.hold({ hook: 'pre-upgrade', namespace: web.namespace });
  await web.edit({ values });
  await hook.arrived;
  return hook;
}

async function installed(spec = {}) {
  const web = await createWeb(world, spec, ['pre-upgrade']);
  await web.deployed(1);
  return web;
}

const showsRevision = (web: TestRelease, revision: number) =>
  eventually(async () => {
    const release = await web.get();
    expect(release.status.revision).toBe(revision);
    expect(conditionsOf(release)).toEqual({ Ready: 'Unknown', Reconciling: 'True' });
  });

async function expectOneUpgrade(web: TestRelease) {
  await web.deployed(2);
  await reconciledAgain(web);
  expect(await web.history()).toEqual(['1 superseded', '2 deployed']);
  expect(world.operations(web.storage)).toEqual(INSTALL_AND_UPGRADE);
}

/** Waits until a replica's Lease was renewed two whole periods after now. */
async function twoLeasePeriods(replica: string) {
  const end = Date.now() + 2 * LEASE;
  await eventually(async () => {
    const lease = await world.client.get(Leases, { namespace: 'belay-system', name: replica });
    return Date.parse(lease.spec.renewTime) > end;
  });
}

const lockHolder = async (web: TestRelease) => (await web.record()).spec.lock.replica;

test('a hook that outlasts two lease periods makes one revision, with no status stored and every cache stale', async () => {
  const deployer = await startAll();
  const [noStatus, staleCaches] = await Promise.all([installed(), installed()]);

  const status = { resource: 'releases', subresource: 'status', namespace: noStatus.namespace };
  const outage = deployer.proxy.fail(status, { times: Infinity });
  const stale = [deployer.proxy.holdEvents({ resource: ['secrets', 'ownerships'], fromHelm: false })];
  const hooks = await Promise.all([slowUpgrade(noStatus), slowUpgrade(staleCaches)]);
  stale.push(deployer.proxy.holdEvents({ resource: 'releases' }));

  await showsRevision(staleCaches, 2);
  await twoLeasePeriods(await lockHolder(noStatus));
  for (const hook of hooks) hook.release();
  await staleCaches.deployed(2);

  // The upgrade is over, and neither the status nor a cache says so: this is when it would be run again.
  await eventually(async () => (await noStatus.record()).spec.lock === undefined);
  const refused = outage.caught.length;
  await eventually(() => outage.caught.length >= refused + 2);
  expect((await noStatus.get()).status.revision).toBe(1);

  for (const rule of [outage, ...stale]) rule.release();
  await Promise.all([expectOneUpgrade(noStatus), expectOneUpgrade(staleCaches)]);
});

test('such a hook makes one revision through metadata edits, a graceful restart and two replicas', async () => {
  const old = await startAll();
  const web = await installed();
  const hook = await slowUpgrade(web);
  await showsRevision(web, 2);

  const stopped = old.stop();
  await Promise.all([world.startApp('deployer'), world.startApp('deployer')]);
  let edits = 0;
  const edit = () =>
    web.patch({ metadata: { labels: { edit: `${++edits}` }, annotations: { 'belay.dev/retry': `${edits}` } } });
  let isOver = false;
  await Promise.all([
    twoLeasePeriods(await lockHolder(web)).finally(() => (isOver = true)),
    eventually(() => edit().then(() => isOver)),
  ]);
  // The new replicas have the key, and report on the old replica's upgrade.
  await reconciledAgain(web, 'Progressing');
  expect(old.running).toBe(true);

  hook.release();
  expect(await stopped).toBe('exited with status 0');
  await expectOneUpgrade(web);
  expect(await world.events({ type: 'release.deployed' })).toHaveLength(2);
});

test('two replicas that both have the key of a Release upgrade it once', async () => {
  // Neither learns of the other, so both decide on the upgrade, and only the lock stands between them.
  const proxies = await Promise.all([world.startProxy('deployer'), world.startProxy('deployer')]);
  for (const proxy of proxies) proxy.holdEvents({ resource: 'leases' });
  const [, loser] = await Promise.all([
    startAll({ proxy: proxies[0], settings: LONG_LEASE }),
    world.startApp('deployer', { proxy: proxies[1], settings: LONG_LEASE }),
  ]);
  const web = await installed();
  await eventually(async () => (await web.record()).spec.lock === undefined);

  const isUpgrade = ({ body }) => body?.spec?.lock?.operation === 'upgrade';
  const locks = proxies.map((proxy) => proxy.hold({ resource: 'ownerships', write: true, where: isUpgrade }));
  await web.edit({ values: { n: 1 } });
  await Promise.all(locks.map(({ arrived }) => arrived));
  locks[0].release();
  await eventually(async () => expect((await web.record()).spec.inventory.revision).toBe(2));
  // The loser's plan is now stale, and the lock is free for it to take.
  const lockWrites = () => proxies[1].count({ resource: 'ownerships', write: true, status: 200 });
  const before = lockWrites();
  locks[1].release();
  // On a very slow machine its request has timed out by now, and the plan has gone with it.
  const gaveUp = () => loser.logs().some(({ msg }) => msg.startsWith('operation broke off'));
  await eventually(() => lockWrites() >= before + 2 || gaveUp());
  await expectOneUpgrade(web);
});

test('a replica stops its upgrade when it loses the lock, and when it cannot renew its Lease', async () => {
  const deployer = await startAll();
  const [lostLock, lapsed] = await Promise.all([installed(), installed()]);
  const hooks = await Promise.all([slowUpgrade(lostLock), slowUpgrade(lapsed)]);
  const setHolder = async (replica?: string) =>
    world.client.patch(Ownerships, await lostLock.record(), (live) =>
      withSpec(live, { lock: replica && { ...live.spec.lock, replica } }),
    );
  const stopped = (web: TestRelease) =>
    eventually(async () => expect(await web.history()).toEqual(['1 deployed', '2 failed']));

  await world.apply({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { namespace: 'belay-system', name: 'other-1', labels: { 'belay.dev/app': 'other' } },
    spec: { holderIdentity: 'other-1', leaseDurationSeconds: 600 },
  });
  await setHolder('other-1');
  await stopped(lostLock);
  expect(await lapsed.history()).toEqual(['1 deployed', '2 pending-upgrade']);

  const outage = deployer.proxy.fail({ resource: 'leases', write: true }, { times: Infinity });
  await stopped(lapsed);
  expect(world.operations(lapsed.storage)).toEqual(INSTALL_AND_UPGRADE);

  // Being stopped is no failure of the inputs: nothing backs off, and no failure is announced.
  for (const rule of [...hooks, outage]) rule.release();
  await setHolder(undefined);
  await Promise.all([lostLock.deployed(3), lapsed.deployed(3)]);
  expect(await world.events({ type: 'release.failed' })).toEqual([]);
});

test("a replica with an older listing, or a stale ConfigMap cache, does not undo another's upgrade", async () => {
  const behind = await startAll({ settings: LONG_LEASE });
  const chart = await world.publish(await testChart());
  const [ranged, packaged] = await Promise.all([installed({ chart: { ...chart, version: '1.x' } }), installed()]);

  for (const web of [ranged, packaged]) await eventually(async () => (await web.record()).spec.lock === undefined);

  // This replica is frozen during the upgrades, with the old charts in memory. A new replica takes every key from it.
  behind.proxy.holdEvents({ resource: 'configmaps', fromHelm: false });
  behind.freeze();
  await world.publish(await testChart({ version: '1.1.0' }));
  await world.chartInConfigMap(await testChart({ version: '1.1.0' }), packaged.namespace);
  const ahead = await world.startApp('deployer', { settings: LONG_LEASE });
  await Promise.all([ranged.deployed(2), packaged.deployed(2)]);
  await ahead.stop();

  behind.thaw();
  for (const web of [ranged, packaged]) {
    // This edits the values, since a new interval would make the replica list the repository again.
    await web.edit({ values: { n: 1 } });
    await web.reaches('Deployed');
    expect(await web.workload()).toMatchObject({ chartVersion: '1.1.0', values: { n: 1 } });
    expect(await web.history()).toEqual(['1 superseded', '2 superseded', '3 deployed']);
  }
});
