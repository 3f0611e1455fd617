import { Ownerships } from '@belay/api';
import { CustomResourceDefinitions, Leases, microTime, Secrets, withMetadata } from '@belay/k8s';
import { withSpec } from '@belay/releases';
import { expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { HOOKS, Person } from './stuck';

// BELAY_STUCK_AFTER is long, so that no test here passes because an operation was presumed dead.
const world = useWorld({ settings: { BELAY_STUCK_AFTER: '1h', BELAY_RECHECK: '500ms', BELAY_LEASE: '1m' } });
const HOME = 'belay-system';

const start = (...names) => Promise.all(names.map((name) => world.startApp(name)));
const repairs = ({ namespace }) => world.events({ type: 'release.repaired', namespace });
const backups = ({ namespace }) =>
  world.client.list(Secrets, { namespace: HOME, labels: { 'belay.dev/release-namespace': namespace } });

async function declare({ namespace = undefined as string | undefined, chart = undefined, ...spec } = {} as any) {
  namespace ??= await world.namespace({ tenant: true });
  const source = await world.publish(chart ?? (await testChart({ hooks: HOOKS })));
  return TestRelease.create(world, { namespace, name: 'web' }, { chart: source, ...spec });
}

async function deployed(spec = {}) {
  const web = await declare(spec);
  await web.deployed(1);
  return web;
}

/** Has the deployer run an upgrade as far as its hook. */
async function beginUpgrade(web: TestRelease) {
  const hook = world.workloads.hold({ namespace: web.namespace, hook: 'pre-upgrade' });
  await web.edit({ values: { a: 1 } });
  await hook.arrived;
  return hook;
}

const holderOf = async (web: TestRelease) => (await web.record())!.spec.lock!.replica;

/** Gives up the Lease of a replica that has stopped renewing it, so that no live one needs a short lease. */
async function expire(name: string) {
  const lease = await world.client.get(Leases, { namespace: HOME, name });
  await world.client.patch(Leases, lease!, (live) => ({
    ...withMetadata(live, { labels: { ...live.metadata.labels, 'belay.dev/draining': 'true' } }),
    spec: { ...live.spec, holderIdentity: undefined, renewTime: microTime(Date.now()) },
  }));
}

async function editRecord(web: TestRelease, change) {
  await world.client.patch(Ownerships, (await web.record())!, (live) => withSpec(live, change(live.spec)));
}

const CRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: knots.example.com }
spec:
  group: example.com
  scope: Namespaced
  names: { kind: Knot, plural: knots }
  versions: [{ name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }]
`;

test('an install and an upgrade whose deployer is killed are carried on once its Lease expires', async () => {
  await start('ownership', 'finalizer', 'plunger');
  const deployer = await world.startApp('deployer', { settings: { BELAY_LEASE: '12s' } });
  const upgraded = await deployed();
  const hook = world.workloads.hold({ hook: 'post-install', namespace: HOME });
  const installed = await declare({
    namespace: HOME,
    chart: await testChart({ name: 'knots', hooks: HOOKS, files: { 'crds/knots.yaml': CRD } }),
  });
  const [job, upgradeHook] = await Promise.all([hook.arrived, beginUpgrade(upgraded)]);
  const workloads = [await installed.workload(), await upgraded.workload()];

  await deployer.crash();
  hook.release();
  upgradeHook.release();
  await start('deployer');

  await Promise.all([installed.deployed(1), upgraded.deployed(2)]);
  expect([await installed.workload(), await upgraded.workload()]).toEqual([
    workloads[0],
    { ...workloads[1], values: { a: 1 } },
  ]);
  expect(await world.events({ type: 'release.repaired' })).toEqual([]);
  expect(world.operations(installed.storage)).toEqual(['install']);
  expect(world.operations(upgraded.storage)).toEqual(['install', 'upgrade']);
  const same = await world.get({ apiVersion: 'batch/v1', kind: 'Job', namespace: HOME, name: job.name });
  expect(same!.metadata.uid).toBe(job.object.metadata.uid);
  expect(await world.client.get(CustomResourceDefinitions, { name: 'knots.example.com' })).toBeDefined();
});

test("what is Belay's own is still known after its dead lock was replaced or its record lost, and nothing else is", async () => {
  const [deployer] = await start('deployer', 'ownership', 'finalizer');
  const [relocked, lost, rolledBack, latecomer, theirs] = await Promise.all([1, 2, 3, 4, 5].map(() => deployed()));
  const uid = (await rolledBack.workload())!.uid;
  const rollBack = async ({ namespace }) =>
    (await Person.create(world, 3, namespace)).interrupt('pre-rollback', 'rollback', 'web', '1');

  // A replica that set out to roll two releases back, and got to only one of them.
  const replica = 'deployer-rolling-back';
  const renewal = { holderIdentity: replica, leaseDurationSeconds: 3600, renewTime: microTime(Date.now()) };
  await world.client.create(Leases, {
    metadata: { namespace: HOME, name: replica, labels: { 'belay.dev/app': 'other' } },
    spec: renewal,
  });
  const lock = { replica, operation: 'rollback', revision: 2, since: new Date().toISOString() };
  await Promise.all([rolledBack, latecomer].map((web) => editRecord(web, () => ({ lock }))));
  await Promise.all([rollBack(rolledBack), rollBack(theirs), beginUpgrade(relocked), beginUpgrade(lost)]);

  const dead = await holderOf(relocked);
  await deployer.crash();
  world.workloads.releaseAll();
  await world.client.delete(Ownerships, (await lost.record())!.metadata);
  await start('deployer');
  await Promise.all([expire(dead), expire(replica)]);
  await relocked.deployed(2);
  for (const web of [lost, rolledBack]) {
    await web.reaches('OperationInProgress', 'Belay was interrupted, and has no journal');
    expect((await web.record())!.spec.lock).toBeUndefined();
  }
  // A revision's creation time is in whole seconds, so the next rollback must begin in a later one.
  const { until } = await eventually(async () => (await latecomer.record())!.spec.lastRun ?? false);
  await eventually(() => Date.now() > Date.parse(until) + 1000);
  await rollBack(latecomer);

  await start('plunger');
  await Promise.all([lost.deployed(3), rolledBack.deployed(3)]);
  expect(await rolledBack.history()).toEqual(['1 superseded', '2 failed', '3 deployed']);
  expect((await rolledBack.workload())!.uid).toBe(uid);
  for (const web of [theirs, latecomer]) {
    const { message } = await web.reaches('OperationInProgress', "someone else's helm may still be running");
    const due = Date.parse(/repairs it at (\S+)/.exec(message)![1]);
    expect(due).toBeGreaterThan(Date.parse(lock.since) + 3_599_000);
    expect(await web.history()).toEqual(['1 deployed', '2 pending-rollback']);
  }
});

test('a Release that is declared again after its uninstall was interrupted is deployed once its hook has ended', async () => {
  const [finalizer] = await start('finalizer', 'deployer', 'ownership', 'plunger');
  const first = await deployed();
  const workload = await first.workload();
  const hook = world.workloads.hold({ hook: 'pre-delete' });
  await first.delete();
  await hook.arrived;
  const dead = await holderOf(first);
  await finalizer.crash();
  await first.patch({ metadata: { finalizers: null } });
  await first.gone();
  expect(await first.history()).toEqual(['1 uninstalling']);

  const second = await declare({ namespace: first.namespace });
  await expire(dead);
  await second.reaches('Progressing', 'web-pre-delete');
  hook.release();
  await second.reaches('Deployed');
  expect(await second.history()).toEqual(['1 failed', '2 deployed']);
  expect(await second.workload()).toEqual(workload);
});

test("a frozen replica's late write to an object is refused, and it changes no storage when it thaws", async () => {
  const [frozen] = await Promise.all([
    world.startApp('deployer', { proxy: true }),
    start('ownership', 'finalizer', 'plunger'),
  ]);
  const web = await deployed({ chart: await testChart() });
  const { uid } = (await web.workload())!;
  const late = frozen.proxy.hold({ resource: 'configmaps', write: true });
  await web.edit({ values: { by: 'late' } });
  const request = await late.arrived;
  frozen.freeze();

  await web.edit({ values: { by: 'next' } });
  await start('deployer');
  await expire(await holderOf(web));
  await web.deployed(3);
  late.release();
  await eventually(() => expect(request.status).toBe(409));

  const writes = world.storageWrites(web.storage);
  frozen.thaw();
  await frozen.stop();
  expect(world.storageWrites(web.storage)).toEqual(writes);
  expect(await web.history()).toEqual(['1 superseded', '2 failed', '3 deployed']);
  expect(await web.workload()).toMatchObject({ uid, values: { by: 'next' } });
});

test('of two plungers, one finishes the repair that the other froze in, and the late write is refused', async () => {
  const [first, [deployer]] = await Promise.all([
    world.startApp('plunger', { proxy: true }),
    start('deployer', 'ownership', 'finalizer'),
  ]);
  const web = await deployed();
  const hook = await beginUpgrade(web);
  const dead = await holderOf(web);
  await deployer.crash();
  hook.release();
  await editRecord(web, () => ({ journal: undefined }));
  const write = first.proxy.hold({ verb: 'patch', resource: 'secrets' });
  await expire(dead);
  const request = await write.arrived;
  first.freeze();
  const [backup] = await backups(web);

  await start('plunger', 'deployer');
  await expire(await holderOf(web));
  await web.deployed(3);
  write.release();
  await eventually(() => expect(request.status).toBe(409));
  first.thaw();
  await first.stop();

  expect(await web.history()).toEqual(['1 superseded', '2 failed', '3 deployed']);
  expect(await backups(web)).toEqual([backup]);
  expect(backup.metadata.annotations).toMatchObject({ status: 'pending-upgrade', version: '2' });
  await eventually(async () => expect(await repairs(web)).toHaveLength(1));
});

test('a removed API is repaired only once discovery confirms it and after a backup', async () => {
  await start('deployer', 'ownership', 'finalizer');
  const person = await Person.create(world);
  await person.serve('Widget', ['v1', 'v2']);
  const web = await deployed({ namespace: person.namespace, values: { objects: [person.object('Widget', 'v1')] } });
  const uids = await person.uids();
  await person.serve('Widget', ['v2']);
  await web.edit({ values: { a: 1 } });
  const { status } = await web.reaches('UpgradeFailed');
  expect(status.cause).toMatchObject({ type: 'MissingApi', object: { kind: 'Widget' } });
  const before = await person.secret(1);

  const proxy = await world.startProxy('plunger');
  const outage = proxy.fail({ path: new RegExp(`^/apis/${person.namespace}\\.`) }, { times: Infinity, status: 503 });
  const noBackup = proxy.fail({ verb: 'create', resource: 'secrets' }, { times: Infinity, status: 403 });
  await world.startApp('plunger', { proxy });
  await eventually(() => outage.caught.length >= 3);
  expect(noBackup.caught).toEqual([]);
  expect(proxy.count({ verb: 'get', resource: 'secrets' })).toBe(1);

  outage.release();
  await eventually(async () =>
    (await world.events({ type: 'release.failed' })).some(({ reason }) => reason === 'RepairFailed'),
  );
  expect(await person.secret(1)).toEqual(before);

  noBackup.release();
  await eventually(async () => expect(await repairs(web)).toHaveLength(1));
  await web.edit({ values: { objects: [person.object('Widget', 'v2')] } });
  await web.deployed(2);
  expect(await person.uids()).toEqual(uids);
  expect(world.operations(web.storage)).toEqual(['install', 'upgrade']);
  expect((await backups(web)).map(({ data }) => data)).toEqual([before!.data]);
  expect((await repairs(web))[0].message).toContain(`Revision 1 names Widget in ${person.namespace}.example.com/v1`);
});
