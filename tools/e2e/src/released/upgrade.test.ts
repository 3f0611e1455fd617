import { Ownerships, type Ownership } from '@belay/api';
import { beforeAll, expect, test } from 'vitest';
import { eventually, TestRelease, useWorld } from '../harness';
import { reconciledAgain } from '../releases/scene';
import { loadState, STATE_NAMES, type State } from './load';

const world = useWorld({ settings: { BELAY_RECHECK: '1s' } });
const states: Record<string, State> = {};
/** The records as today's schema reads them before any app has run. */
let atStart: Ownership[];
const NEVER = '2999-01-01T00:00:00Z';

beforeAll(async () => {
  await Promise.all(STATE_NAMES.map(async (name) => (states[name] = await loadState(world, name))));
  // With the back-off this long, only the grant of the permission on record can explain another attempt.
  const patch = JSON.stringify({ spec: { attempts: { nextAt: NEVER } } });
  await world.kubectl('patch', 'ownership', states.denied.record.metadata.name, '--type=merge', '-p', patch);
  atStart = await world.client.list(Ownerships);
  await world.startApps();
});

const releaseIn = (namespace: string, name = 'web') => TestRelease.existing(world, { namespace, name }, 'web');
const pick = (object: object, keys: string[]) => Object.fromEntries(keys.map((key) => [key, object[key]]));
const names = (objects: { name: string }[]) => objects.map(({ name }) => name).sort();

/** The names of the live ConfigMaps that Helm made. */
async function liveObjects(namespace: string) {
  const list = await world.kubectl(
    'get',
    'configmaps',
    '-n',
    namespace,
    '-l',
    'app.kubernetes.io/managed-by=Helm',
    '-o',
    'jsonpath={.items[*].metadata.name}',
  );
  return list.split(' ').filter((name) => name !== '' && name !== 'settings');
}

interface Expected {
  history: string[];
  /** The reason of `Ready`, and a part of its message. */
  ready?: [string, (string | RegExp)?];
  /** The live ConfigMaps, and the value `colour` in the one named `web`. */
  objects?: string[];
  colour: string;
  /** The inventory, where it lists more than is live. */
  inventory?: string[];
  /** `status.cause` and the phase of the rollback, neither of which the released version stored. */
  cause?: object;
  rollback?: string;
}

const ROLLED_BACK: Partial<Expected> = {
  ready: ['UpgradeFailed', /is invalid.* rolled back to revision 1\./],
  cause: { type: 'HelmFailed' },
  rollback: 'Succeeded',
};
const EXPECTED: Record<string, Expected> = {
  'at-rest': { history: ['1 superseded', '2 deployed'], colour: 'blue' },
  waiting: { history: ['1 deployed'], colour: 'red' },
  denied: {
    history: ['1 deployed'],
    ready: ['AccessDenied', 'may not get clusterroles'],
    cause: {
      type: 'PermissionMissing',
      permission: { verb: 'get', group: 'rbac.authorization.k8s.io', resource: 'clusterroles' },
    },
    colour: 'red',
  },
  'record-rebuilt': { history: ['1 deployed'], objects: ['old', 'web'], colour: 'red' },
  'mid-settle': { history: ['1 deployed'], colour: 'red' },
  'upgrade-unrecorded': { history: ['1 superseded', '2 deployed'], objects: ['new', 'web'], colour: 'blue' },
  'rollback-unrecorded': {
    history: ['1 superseded', '2 failed', '3 deployed'],
    ...ROLLED_BACK,
    colour: 'red',
  },
  'rolled-back': {
    history: ['1 superseded', '2 failed', '3 deployed'],
    ...ROLLED_BACK,
    colour: 'red',
  },
  'rollback-failed': {
    history: ['1 deployed', '2 failed', '3 failed'],
    ready: ['UpgradeFailed', /is invalid.* The rollback to revision 1 failed: .*Job Failed/],
    colour: 'red',
    inventory: ['Not_A_Name', 'new', 'web'],
    cause: { type: 'HelmFailed' },
    rollback: 'Failed',
  },
  // Each of these needs exactly one more revision: helm was killed, or the objects may be an older revision's.
  'mid-install': { history: ['1 failed', '2 deployed'], colour: 'red' },
  'mid-upgrade': { history: ['1 superseded', '2 failed', '3 deployed'], objects: ['new', 'web'], colour: 'blue' },
  'mid-rollback': {
    history: ['1 superseded', '2 failed', '3 failed', '4 deployed'],
    ...ROLLED_BACK,
    colour: 'red',
  },
  outdated: { history: ['1 superseded', '2 superseded', '3 deployed'], colour: 'blue' },
};

test.each(Object.keys(EXPECTED))(
  'the state %s keeps its owner and its record, and gets no needless revision',
  async (name) => {
    const {
      history,
      ready = ['Deployed'],
      objects = ['web'],
      inventory = objects,
      colour,
      cause,
      rollback,
    } = EXPECTED[name];
    const web = releaseIn(name);
    await eventually(async () => {
      expect(await web.history()).toEqual(history);
      const { spec } = await web.record();
      expect(spec.lock).toBeUndefined();
      expect(spec.inventory).toMatchObject({ revision: history.length, everDeployed: true });
    });
    // The captured status may already say this, so today's deployer is made to write one of its own.
    await reconciledAgain(web, ready[0]);
    const { status } = await web.reaches(...ready);
    expect(status).toMatchObject({ revision: history.length, chartVersion: '1.0.0' });
    expect({ cause: status.cause }).toMatchObject({ cause });
    await web.protected();
    expect(await web.history()).toEqual(history);
    expect(await liveObjects(name)).toEqual(objects);
    expect((await world.get({ apiVersion: 'v1', kind: 'ConfigMap', ...web.storage })).data.colour).toBe(colour);

    const [before, after] = [states[name].record, await web.record()];
    expect([after.metadata.uid, after.spec.confirmedAs]).toEqual([before.metadata.uid, before.metadata.uid]);
    expect(names(after.spec.inventory.objects)).toEqual(inventory);
    const fields = ['release', 'owner', 'phase', 'access', 'tests', ...(before.spec.chart ? ['chart'] : [])];
    expect(pick(after.spec, fields)).toEqual(pick(before.spec, fields));
    expect(after.spec.attempts?.rollback?.phase).toBe(rollback);
    const counts = ['of', 'failures', 'failedRevisions', 'revision', 'reason', 'message'];
    expect(pick(after.spec.attempts ?? {}, counts)).toEqual(pick(before.spec.attempts ?? {}, counts));
  },
);

test('an inventory of revision 0 is read as one with no revision', () => {
  const unknown = atStart.filter(({ spec }) => spec.inventory && spec.inventory.revision === undefined);
  expect(unknown.map(({ spec }) => spec.release.namespace)).toEqual(['mid-install', 'mid-settle', 'record-rebuilt']);
});

test('every captured state is checked', () => {
  expect(
    [...Object.keys(EXPECTED), 'mid-uninstall', 'not-installed', 'orphaned', 'orphaned-without-storage'].sort(),
  ).toEqual(STATE_NAMES.toSorted());
});

test('an uninstall that was killed is finished', async () => {
  const web = releaseIn('mid-uninstall');
  await web.gone();
  expect(await web.history()).toEqual([]);
  expect(await liveObjects(web.namespace)).toEqual([]);
  await eventually(async () => expect(await web.record()).toBeUndefined());
});

test.each(['orphaned', 'orphaned-without-storage'])(
  'the state %s keeps its last owner and its leftovers',
  async (name) => {
    const fields = ['owner', 'phase', 'orphaned', 'leftovers'];
    expect(pick((await releaseIn(name).record()).spec, fields)).toEqual(pick(states[name].record.spec, fields));
    expect((await world.belay('status', '-n', name)).stdout).toMatch(/web +Orphaned .*deletion policy is Orphan/);
    expect(await liveObjects(name)).toEqual(['old', 'web']);
  },
);

test("a Release of the last owner's name takes an orphan back with no revision", async () => {
  const { chart } = states.waiting.releases[0].spec;
  const web = await TestRelease.create(
    world,
    { namespace: 'orphaned', name: 'web' },
    { chart, values: { colour: 'red', extra: ['old'] } },
  );
  await web.deployed(1);
  expect(await liveObjects('orphaned')).toEqual(['old', 'web']);
});

test('a Release that was suspended before its install is installed once it is resumed', async () => {
  const web = releaseIn('not-installed');
  await reconciledAgain(web, 'Suspended');
  await web.edit({ suspend: null });
  await web.deployed(1);
  expect((await web.record()).metadata.uid).toBe(states['not-installed'].record.metadata.uid);
});

test('a waiting Release still waits, and takes over with no revision when the owner is deleted', async () => {
  const second = releaseIn('waiting', 'second');
  await reconciledAgain(second, 'OwnershipConflict');
  await releaseIn('waiting').delete();
  const { metadata } = await second.deployed(1);
  await releaseIn('waiting').gone();
  expect((await second.record()).spec.owner).toMatchObject({ name: 'second', uid: metadata.uid });
  expect(await second.history()).toEqual(['1 deployed']);
});

test('granting the permission that an attempt lacked ends its back-off', async () => {
  const web = releaseIn('denied');
  expect((await web.get()).status.nextAttemptAt).toBe(NEVER);
  await world.kubectl('create', 'clusterrole', 'roles', '--verb=*', '--resource=clusterroles');
  await world.kubectl(
    'create',
    'clusterrolebinding',
    'roles',
    '--clusterrole=roles',
    '--serviceaccount=denied:default',
  );
  await web.deployed(2);
});

test.each(['rolled-back', 'rollback-unrecorded'])(
  'in the state %s, going back to the old values needs no revision',
  async (name) => {
    const web = releaseIn(name);
    await web.edit({ values: { colour: 'red', extra: null } });
    await web.deployed(3);
    await eventually(async () => expect((await web.record()).spec.attempts).toBeUndefined());
  },
);

test('in all, Belay stored only the revisions that were needed, and ran only the hooks that were interrupted', () => {
  const namespacesOf = (resource: string) =>
    world.plane
      .writes()
      .filter((write) => write.resource === resource && write.status === 201 && write.impersonated && !write.dryRun)
      .map(({ namespace }) => namespace)
      .sort();
  expect(namespacesOf('secrets')).toEqual([
    'denied',
    'mid-install',
    'mid-rollback',
    'mid-upgrade',
    'not-installed',
    'outdated',
  ]);
  expect(namespacesOf('jobs')).toEqual(['mid-install', 'mid-rollback', 'mid-uninstall', 'mid-upgrade']);
});

test('only the rollbacks that had not ended are announced, and no failure is', async () => {
  const namespacesOf = async (match) => (await world.events(match)).map(({ namespace }) => namespace).sort();
  await eventually(async () =>
    expect(await namespacesOf({ reason: 'RolledBack' })).toEqual(['mid-rollback', 'rollback-unrecorded']),
  );
  expect(await namespacesOf({ type: 'release.failed' })).toEqual([]);
});
