import { Secrets } from '@belay/k8s';
import { beforeAll, expect, test } from 'vitest';
import { eventually, TestRelease, useWorld } from '../harness';
import { Person, STUCK } from './stuck';

const world = useWorld({ settings: { BELAY_STUCK_AFTER: '1s', BELAY_RECHECK: '500ms' } });
let apps;

beforeAll(async () => {
  const [ownership, deployer, finalizer, plunger] = await Promise.all([
    world.startApp('ownership'),
    world.startApp('deployer'),
    world.startApp('finalizer'),
    world.startApp('plunger', { proxy: true }),
  ]);
  apps = { ownership, deployer, finalizer, plunger };
});

const declare = async (person: Person, spec = {}) =>
  TestRelease.create(world, person.release, {
    chart: await world.chartInConfigMap(person.chart, person.namespace),
    ...spec,
  });
const repairs = ({ namespace }) => world.events({ type: 'release.repaired', namespace });
const backups = ({ namespace }) =>
  world.client.list(Secrets, { namespace: 'belay-system', labels: { 'belay.dev/release-namespace': namespace } });

/** Returns when the plunger has repaired a release that got stuck later than any before it. */
async function plungerHasHadItsChance() {
  const person = await Person.create(world);
  await STUCK['a killed install'].make(person);
  await (await declare(person, { adopt: true })).deployed();
}

const STATES = Object.entries(STUCK).map(([name, state], at) => [name, state, at % 2 ? 3 : 4] as const);

test.each(STATES.filter(([, state]) => state.withoutRepair))(
  'a Release that adopts %s upgrades it with no repair, after which helm works on it again',
  async (_, state, helm) => {
    const person = await Person.create(world, helm);
    await state.make(person);
    const uids = await person.uids();

    const web = await declare(person, { adopt: true, values: state.values?.(person) });
    await web.deployed(state.withoutRepair.length);
    expect([await web.history(), await person.uids()]).toEqual([state.withoutRepair, uids]);
    await web.edit({ suspend: true });
    await person.deploy(state.values?.(person));
  },
);

test.each(STATES.filter(([, state]) => !state.withoutRepair))(
  'a Release that adopts %s has it repaired and deployed, and its objects stay',
  async (_, state, helm) => {
    const person = await Person.create(world, helm);
    await state.make(person);
    const uids = await person.uids();

    const web = await declare(person, { adopt: true, values: state.values?.(person) });
    await web.deployed(state.repaired.length + 1);

    expect(uids).not.toContain(undefined);
    expect(await person.uids()).toEqual(uids);
    expect(world.operations(person.release).at(-1)).toBe(state.followUp);
    expect((await web.history()).filter((line) => line.endsWith('deployed'))).toHaveLength(1);
    const [backup, ...more] = await backups(person);
    expect(more).toEqual([]);
    await eventually(async () => expect(await repairs(person)).toMatchObject([{ reason: state.reason }]));
    const [{ message }] = await repairs(person);
    expect(message).toMatch(state.cause);
    expect(message).toContain(`belay-system/${backup.metadata.name}`);
    expect(await apps.plunger.metrics()).toContain(`belay_repairs_total{kind="Release",repair="${state.reason}"}`);
  },
);

test('a release that no Release owns, a suspended one, and a running upgrade are left alone', async () => {
  const [stranger, unadopted, paused, slow] = await Promise.all(
    [3, 4, 3, 4].map((helm) => Person.create(world, helm as 3 | 4)),
  );
  const [suspended, upgrading] = await Promise.all([declare(paused), declare(slow)]);
  await Promise.all([suspended.deployed(1), upgrading.deployed(1)]);
  await suspended.edit({ suspend: true });
  await suspended.deployed(1);
  const hook = world.workloads.hold({ namespace: slow.namespace, hook: 'pre-upgrade' });
  await upgrading.edit({ values: { a: 1 } });
  await Promise.all([
    hook.arrived,
    STUCK['a killed install'].make(stranger),
    STUCK['a killed install'].make(unadopted),
    paused.interrupt('pre-upgrade', 'upgrade', 'web', 'CHART'),
  ]);
  await (await declare(unadopted)).reaches('NotAdopted');

  await plungerHasHadItsChance();
  expect(await stranger.history()).toEqual(['1 pending-install']);
  expect(await unadopted.history()).toEqual(['1 pending-install']);
  expect(await paused.history()).toEqual(['1 deployed', '2 pending-upgrade']);
  expect(await slow.history()).toEqual(['1 deployed', '2 pending-upgrade']);

  // Doctor leaves them to the plunger too, and finds nothing wrong with the upgrade.
  const doctor = ({ namespace }) => world.belay('doctor', '-n', namespace, '--fix', '--yes', '--older-than', '0s');
  const [ofPaused, ofSlow] = await Promise.all([doctor(paused), doctor(slow)]);
  expect(ofPaused).toMatchObject({
    exitCode: 3,
    stdout: expect.stringContaining(`belay resume web -n ${paused.namespace}`),
  });
  expect(ofSlow).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('Belay is at work on it (upgrade)') });
  expect(world.writes({ userAgent: /belay-cli/ })).toEqual([]);

  hook.release();
  await upgrading.deployed(2);
  await suspended.edit({ suspend: null });
  await suspended.deployed(3);
  expect(await repairs(slow)).toEqual([]);
});

test('a removed API costs nothing at rest, and keeps no Release from being uninstalled', async () => {
  const person = await Person.create(world);
  await person.serve('Widget', ['v1', 'v2']);
  const web = await declare(person, { values: { objects: [person.object('Widget', 'v1')] } });
  await web.deployed(1);
  await person.serve('Widget', ['v2']);
  await web.edit({ suspend: true });

  await plungerHasHadItsChance();
  const asked = apps.plunger.proxy.requests({
    where: ({ path }) => path.includes(`${person.namespace}.`) || path.includes(`/${person.namespace}/`),
  });
  expect(asked).toEqual([]);

  await web.delete();
  await web.gone();
  expect(await person.uids()).toEqual([undefined, undefined]);
  expect(await web.history()).toEqual([]);
});

test('an object is pruned though its version stopped being served just after Belay last used it', async () => {
  const person = await Person.create(world);
  await person.serve('Widget', ['v1', 'v2']);
  const web = await declare(person, { values: { objects: [person.object('Widget', 'v1')] } });
  await web.deployed(1);
  await person.serve('Widget', ['v2']);
  await web.edit({ values: null });
  await web.deployed(2);
  expect(await person.uids()).toEqual([expect.any(String), undefined]);
});

test('a damaged old revision, which helm uninstall skips, does not outlive its Release', async () => {
  const person = await Person.create(world);
  await person.deploy();
  const web = await declare(person, { adopt: true });
  await web.deployed(2);
  await person.damage(1);

  await web.delete();
  await web.gone();
  expect(await web.history()).toEqual([]);
});

test('a Release stays the owner when the only revision with its storage labels is damaged', async () => {
  const person = await Person.create(world);
  await person.deploy();
  const web = await declare(person, { adopt: true });
  await web.deployed(2);
  await person.damage(2);

  await web.edit({ adopt: false, values: { a: 1 } });
  await web.deployed(3);
  expect((await web.workload())?.values).toEqual({ a: 1 });
});

test("a release in another cluster is repaired there, and backed up in Belay's namespace", async () => {
  const remote = await world.remote();
  const person = await Person.create(remote);
  await STUCK['a killed upgrade'].make(person);
  const uids = await person.uids();

  const namespace = await world.namespace({ tenant: true });
  await world.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace, name: 'edge' },
    stringData: { value: remote.kubeconfigText },
  });
  const chart = await world.chartInConfigMap(person.chart, namespace);
  const spec = { chart, adopt: true, targetNamespace: person.namespace, kubeConfig: { secretRef: { name: 'edge' } } };
  const before = await backups(person);
  const web = await TestRelease.create(world, { namespace, name: 'web' }, spec, remote);

  await web.deployed(3);
  expect(await person.uids()).toEqual(uids);
  expect(await backups(person)).toHaveLength(before.length + 1);
  expect(await remote.client.list(Secrets, { labelSelector: 'belay.dev/backup' })).toEqual([]);

  await web.delete();
  await web.gone();
  await eventually(async () => expect(await backups(person)).toEqual(before));
});
