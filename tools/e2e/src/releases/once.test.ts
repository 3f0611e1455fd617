import { Leases } from '@belay/k8s';
import { Ownerships } from '@belay/api';
import { withSpec } from '@belay/releases';
import { expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { conditionsOf, createWeb, jobWrites, reconciledAgain } from './scene';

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
  expect(jobWrites(world, web)).toEqual(['create web-pre-upgrade']);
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

  expect(await old.stop()).toBe('exited with status 0');
  expect((await web.record()).spec.lock).toBeUndefined();
  await Promise.all([world.startApp('deployer'), world.startApp('deployer')]);
  const holder = await eventually(() => lockHolder(web));
  let edits = 0;
  const edit = () => web.patch({ metadata: { labels: { edit: `${++edits}` }, annotations: { note: `${edits}` } } });
  let isOver = false;
  await Promise.all([
    twoLeasePeriods(holder).finally(() => (isOver = true)),
    eventually(() => edit().then(() => isOver)),
  ]);
  await reconciledAgain(web, 'Progressing');

  hook.release();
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
  await eventually(async () => (await web.history()).includes('2 deployed') && !(await web.record()).spec.lock);
  // The loser's plan is now stale, and the lock is free for it to take.
  const lockWrites = () => proxies[1].count({ resource: 'ownerships', write: true, status: 200 });
  const before = lockWrites();
  locks[1].release();
  // On a very slow machine its request has timed out by now, and the plan has gone with it.
  const gaveUp = () => loser.logs().some(({ msg }) => msg.startsWith('operation failed'));
  await eventually(() => lockWrites() >= before + 2 || gaveUp());
  await expectOneUpgrade(web);
});

test('a replica writes nothing without the lock or without its Lease, and then resumes the same revisions', async () => {
  const deployer = await startAll();
  const [lostLock, lapsed] = await Promise.all([installed(), installed()]);
  const hooks = await Promise.all([slowUpgrade(lostLock), slowUpgrade(lapsed)]);
  const setHolder = async (replica?: string) =>
    world.client.patch(Ownerships, await lostLock.record(), (live) =>
      withSpec(live, { lock: replica && { ...live.spec.lock, replica } }),
    );
  const hasStopped = () => deployer.logs().some(({ reason }) => reason === 'the lock was lost');

  await world.apply({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { namespace: 'belay-system', name: 'other-1', labels: { 'belay.dev/app': 'other' } },
    spec: { holderIdentity: 'other-1', leaseDurationSeconds: 600 },
  });
  await setHolder('other-1');
  await eventually(hasStopped);

  const outage = deployer.proxy.fail({ resource: 'leases', write: true }, { times: Infinity });
  await eventually(async () => (await lapsed.record()).spec.lock === undefined);
  for (const hook of hooks) hook.release();
  const refused = outage.caught.length;
  await eventually(() => outage.caught.length >= refused + 2);
  for (const web of [lostLock, lapsed]) expect(await web.history()).toEqual(['1 deployed', '2 pending-upgrade']);

  // Being stopped is no failure of the inputs: nothing backs off, and no failure is announced.
  outage.release();
  await setHolder(undefined);
  await Promise.all([expectOneUpgrade(lostLock), expectOneUpgrade(lapsed)]);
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
