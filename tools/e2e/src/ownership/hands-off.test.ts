import { Ownerships, UNINSTALL_FINALIZER } from '@belay/api';
import { beforeAll, describe, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { Claims, handedOver, reconcilesAgain, recordIn, settled, UNTIL_RELEASED } from './claims';

const world = useWorld({ settings: { BELAY_RECHECK: '500ms' } });
const claims = new Claims(world);
let apps;
let otherChart;

beforeAll(async () => {
  apps = await world.startApps({ proxy: true });
  otherChart = await world.publish(await testChart({ name: 'other' }));
});

const ORPHAN = { deletion: { policy: 'Orphan' } };
const DATA = { values: { objects: [{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'data' } }] } };

/** An owner with the policy Orphan, and an object that other inputs would prune. */
async function orphaning() {
  const owned = await claims.owned({ ...ORPHAN, ...DATA });
  const secret = { apiVersion: 'v1', kind: 'Secret', namespace: owned.namespace, name: 'data' };
  const state = async () => [await owned.owner.history(), await owned.owner.workload(), await world.get(secret)];
  const before = await state();
  return { ...owned, expectUntouched: async () => expect(await state()).toEqual(before) };
}

async function expectRefused(claimant: TestRelease, message: string | RegExp) {
  const { namespace, name } = claimant;
  await claimant.reaches('NotAdopted', message);
  await eventually(async () => expect((await claimant.get()).metadata.finalizers ?? []).toEqual([]));
  await reconcilesAgain(apps.deployer, { verb: 'get', resource: 'releases', namespace, name });
  expect((await claimant.reaches('NotAdopted', message)).status.revision).toBeUndefined();
}

/** Deletes a Release behind Belay's back: no app sees it with its finalizer and terminating. */
async function vanish(release: TestRelease, meanwhile = async () => {}) {
  apps.finalizer.freeze();
  apps.ownership.freeze();
  try {
    await release.patch({ metadata: { finalizers: null } });
    await release.delete();
    await meanwhile();
  } finally {
    apps.finalizer.thaw();
    apps.ownership.thaw();
  }
}

describe('a claimant that waits for an owner with the policy Orphan', () => {
  test('is NotAdopted if its values differ, and changes nothing until it asks to adopt', async () => {
    const { namespace, owner, uid, expectUntouched } = await orphaning();
    const claimant = await claims.claim(namespace, 'next', { values: { a: 1 } });
    await claimant.reaches('OwnershipConflict', 'with other inputs it takes over only if spec.adopt is true');
    expect((await world.belay('why', 'next', '-n', namespace)).stdout).not.toContain('Take over in place');

    await owner.delete();
    await owner.gone();
    await expectRefused(claimant, `left behind by Release ${namespace}/owner. Set spec.adopt`);
    expect((await owner.record()).spec).toMatchObject({ phase: 'Orphaned', owner: { name: 'owner' } });
    await expectUntouched();

    await claimant.edit({ adopt: true });
    await settled(claimant, 2);
    expect(await claimant.workload()).toMatchObject({ uid, values: { a: 1 } });
  });

  test('is told that its chart differs, and its deletion changes nothing', async () => {
    const { namespace, owner, expectUntouched } = await orphaning();
    const claimant = await claims.claim(namespace, 'next', { ...DATA, chart: otherChart });
    await owner.delete();
    await expectRefused(claimant, 'It runs the chart app, and this Release has another chart, other');
    await claimant.delete();
    await claimant.gone();
    await expectUntouched();
  });

  test('inherits nothing from an owner that vanishes, even on a record that did not have the policy', async () => {
    const { namespace, owner, expectUntouched } = await orphaning();
    // As version 0.1.0 wrote it.
    const { name } = (await owner.record()).metadata;
    await world.kubectl('patch', 'ownership', name, '--type=merge', '-p', '{"spec":{"deletionPolicy":null}}');
    await eventually(async () => expect((await owner.record()).spec.deletionPolicy).toBe('Orphan'));
    const claimant = await claims.claim(namespace, 'next');
    await claimant.reaches('OwnershipConflict');
    await vanish(owner);
    await expectRefused(claimant, 'left behind by');
    await expectUntouched();
  });

  test('takes over by itself with equal inputs, though the owner is deleted before they are compared', async () => {
    const { namespace, owner, uid, expectUntouched } = await orphaning();
    const status = { resource: 'releases', subresource: 'status', namespace, name: 'next' };
    const comparison = apps.deployer.proxy.hold(status, UNTIL_RELEASED);
    const successor = await claims.claim(namespace, 'next', { ...ORPHAN, ...DATA });
    await owner.delete();
    await owner.reaches('Uninstalling', `whether Release ${namespace}/next takes`);
    comparison.release();
    await handedOver({ owner, successor, uid });
    await expectUntouched();
    expect(await world.events({ namespace, type: 'release.orphaned' })).toEqual([]);
  });
});

describe("a Release of the last owner's name", () => {
  test('with another chart is NotAdopted, with or without the record, and uninstalls nothing', async () => {
    const { namespace, owner, uid, expectUntouched } = await orphaning();
    await owner.delete();
    await owner.gone();
    const words = 'It runs the chart app, and this Release has another chart, other';

    const first = await claims.claim(namespace, 'owner', { chart: otherChart });
    await expectRefused(first, words);
    await first.delete();
    await first.gone();
    await world.client.delete(Ownerships, (await owner.record()).metadata);
    const second = await claims.claim(namespace, 'owner', { chart: otherChart });
    await expectRefused(second, words);
    await reconcilesAgain(apps.ownership, { verb: 'get', resource: 'ownerships', name: recordIn(namespace) });
    expect(await owner.record()).toBeUndefined();
    await expectUntouched();

    await second.edit({ adopt: true });
    await settled(second, 2);
    expect(await second.workload()).toMatchObject({ uid });
  });

  test('with another chart and a copied finalizer does not rebind to a record that still names the old one', async () => {
    const { namespace, owner, uid, expectUntouched } = await orphaning();
    const { spec } = await owner.get();
    const metadata = { namespace, name: 'owner', finalizers: [UNINSTALL_FINALIZER] };
    await vanish(owner, async () => {
      await TestRelease.create(world, metadata, { releaseName: 'web', chart: otherChart });
    });
    await expectRefused(owner, 'another chart');
    await eventually(async () => expect((await owner.record()).spec.phase).toBe('Orphaned'));
    await expectUntouched();

    // Nor does it keep the release from one that asks to adopt.
    const adopter = await claims.claim(namespace, 'next', { chart: spec.chart, ...DATA, adopt: true });
    await settled(adopter);
    expect(await adopter.workload()).toMatchObject({ uid });
  });

  test('waits while its chart is unavailable, and takes its orphan back once that is the same', async () => {
    const { namespace, owner, uid, expectUntouched } = await orphaning();
    await owner.delete();
    await owner.gone();
    const chart = { configMapRef: { name: 'app-chart', key: 'chart.tgz' } };
    const again = await claims.claim(namespace, 'owner', { chart, values: { a: 1 } });
    expect((await again.reaches('ChartUnavailable')).metadata.finalizers).toBeUndefined();
    expect((await again.record()).spec.phase).toBe('Orphaned');
    await expectUntouched();

    await world.chartInConfigMap(await testChart(), namespace);
    await settled(again, 2);
    expect(await again.workload()).toMatchObject({ uid, values: { a: 1 } });
  });
});

describe("an untrusted tenant's dependsOn", () => {
  const create = async (namespace, name, spec = {}, hooks: string[] = []) =>
    TestRelease.create(
      world,
      { namespace, name },
      { chart: await world.publish(await testChart({ name, hooks })), ...spec },
    );

  test('holds up no deletion, though its own uninstall is blocked, and is never named', async () => {
    const [home, foreign] = [await world.namespace({ tenant: true }), await world.namespace({ tenant: true })];
    const mine = await create(home, 'mine', { timeout: '1h' });
    const theirs = await create(foreign, 'theirs', { dependsOn: [{ name: 'mine', namespace: home }] }, ['pre-delete']);
    await Promise.all([mine.deployed(), theirs.deployed()]);
    const hook = world.workloads.hold({ namespace: foreign, hook: 'pre-delete' });
    await theirs.delete();
    await hook.arrived;

    await mine.delete();
    await mine.gone();
    expect(await mine.workload()).toBeUndefined();
    expect(await theirs.find()).toBeDefined();
    const statuses = apps.finalizer.proxy.requests({ namespace: home, write: true });
    expect(JSON.stringify([statuses, await world.events({ namespace: home })])).not.toContain(foreign);
    hook.release();
    await theirs.gone();
  });

  test("closes no cycle: it is not shown, and leaves the order of another tenant's deletions alone", async () => {
    const [home, foreign] = [await world.namespace({ tenant: true }), await world.namespace({ tenant: true })];
    const shared = await create(foreign, 'shared');
    const db = await create(home, 'db', { dependsOn: [{ name: 'shared', namespace: foreign }] });
    const front = await create(home, 'front', { dependsOn: [{ name: 'db' }] }, ['pre-delete']);
    await front.deployed();
    await (await create(foreign, 'private', { dependsOn: [{ name: 'front', namespace: home }] })).deployed();
    await shared.edit({ dependsOn: [{ name: 'private' }] });
    await shared.deployed();

    await db.edit({ interval: '1h' });
    expect((await db.reaches('Deployed')).message).toBe(`Helm release ${home}/db is deployed at revision 1.`);
    const hook = world.workloads.hold({ namespace: home, hook: 'pre-delete' });
    await world.kubectl('delete', 'releases', 'front', 'db', '-n', home, '--wait=false');
    await db.reaches('Uninstalling', `Release ${home}/front, which depends on this one, to go first`);
    hook.release();
    await db.gone();
  });
});
