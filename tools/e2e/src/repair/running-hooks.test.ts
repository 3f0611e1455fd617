import { Events, Secrets } from '@belay/k8s';
import { beforeAll, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { sampleOf } from '../monitoring/deployments';
import { Person } from './stuck';

const world = useWorld({ settings: { BELAY_STUCK_AFTER: '1s', BELAY_RECHECK: '500ms' } });
let plunger, ownership;

beforeAll(async () => {
  [plunger, ownership] = await Promise.all([
    world.startApp('plunger', { proxy: true }),
    ...(['ownership', 'deployer', 'finalizer'] as const).map((name) => world.startApp(name)),
  ]);
});

/** The pre-upgrade Job `migrate`, with this metadata. */
const migration = (metadata: object = {}, annotations: object = {}) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { name: 'migrate', ...metadata, annotations: { 'helm.sh/hook': 'pre-upgrade', ...annotations } },
  spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'hook', image: 'hook' }] } } },
});
const deployment = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web' },
  spec: {
    selector: { matchLabels: { app: 'web' } },
    template: { metadata: { labels: { app: 'web' } }, spec: { containers: [{ name: 'web', image: 'web' }] } },
  },
};
const PENDING = ['1 deployed', '2 pending-upgrade'];

/** A person, whose release a Release owns if `owned`. */
async function deployedPerson({ owned = false, helm = 4 as 3 | 4 } = {}) {
  const person = await Person.create(world, helm);
  if (!owned) return { person, web: (await person.deploy()) as never };
  const chart = await world.chartInConfigMap(await testChart(), person.namespace);
  const web = await TestRelease.create(world, person.release, { chart });
  await web.deployed(1);
  return { person, web };
}

/** Starts the person's upgrade, and returns once its first hook Job runs. */
async function migrate(person: Person, objects: object[], namespace = person.namespace) {
  const hold = world.workloads.hold({ namespace, hook: 'pre-upgrade' });
  const args = [`--set-json=objects=${JSON.stringify(objects)}`, '--disable-openapi-validation', '--wait'];
  const run = person.helm('upgrade', 'web', world.chartFile(await testChart()), ...args);
  const ended = run.then(
    () => 'succeeded',
    () => 'failed',
  );
  const { object: job } = await Promise.race([hold.arrived, run as Promise<never>]);
  const kill = async () => void (run.kill('SIGKILL'), await ended);
  return { hold, job, ended, kill };
}

/** Returns once the revision is older than the second that both the plunger and doctor are told to wait. */
async function untilOld(person: Person) {
  const { metadata } = (await world.get({
    apiVersion: 'v1',
    kind: 'Secret',
    namespace: person.namespace,
    name: 'sh.helm.release.v1.web.v2',
  })) as any;
  const written = Math.max(...metadata.managedFields.map(({ time }) => Date.parse(time)));
  await eventually(() => Date.now() > written + 2000);
}

/** The plunger reads the Job once for each decision, so after two more reads it has made one in full. */
async function untilPlungerHasDecided(namespace: string) {
  const reads = () => plunger.proxy.count({ resource: 'jobs', namespace });
  const before = reads();
  await eventually(() => expect(reads()).toBeGreaterThan(before + 1));
}

async function doctor({ namespace }: Person, olderThan = '1s') {
  const args = ['-n', namespace, '--fix', '--yes', '--older-than', olderThan, '-o', 'json'];
  const { stdout, exitCode } = await world.belay('doctor', ...args);
  return { exitCode, ...JSON.parse(stdout).findings[0] };
}

// This test comes first, because later tests leave revisions unfinished.
test('a release counts as stuck only once its migration has ended', async () => {
  const { person } = await deployedPerson();
  const stuck = (count) =>
    eventually(async () => expect(await sampleOf(ownership, 'belay_stuck_releases{kind="none"}')).toBe(count));
  const { hold, kill } = await migrate(person, [migration()]);
  await kill();
  await untilOld(person);
  await stuck(0);
  hold.release();
  await stuck(1);
});

test("the plunger leaves a person's long migration alone, and names its Job", async () => {
  const { person, web } = await deployedPerson({ owned: true });
  const { namespace } = person;
  const { job, kill } = await migrate(person, [migration()]);

  await untilOld(person);
  await untilPlungerHasDecided(namespace);
  expect(await person.history()).toEqual(PENDING);
  const { message } = await web.reaches('OperationInProgress', `hook Job ${namespace}/migrate has not finished`);
  const live = await world.get({ apiVersion: 'batch/v1', kind: 'Job', namespace, name: 'migrate' });
  expect(live?.metadata.uid).toBe(job.metadata.uid);

  await kill();
  await world.kubectl(...message.split('run: kubectl ')[1].split(' '));
  await web.deployed(3);
  expect(await person.history()).toEqual(['1 superseded', '2 failed', '3 deployed']);
});

test('a hook that the Release may not read counts as running, and does not hold up a deletion', async () => {
  const { person, web } = await deployedPerson({ owned: true });
  const elsewhere = await world.namespace();
  await (await migrate(person, [migration({ namespace: elsewhere })], elsewhere)).kill();

  await untilOld(person);
  await untilPlungerHasDecided(elsewhere);
  expect(await person.history()).toEqual(PENDING);
  await web.reaches('OperationInProgress', `to get jobs in namespace ${elsewhere}`);

  await web.delete();
  await web.gone();
  expect(await person.history()).toEqual([]);
});

test("doctor spares a person's long migration, and the rollout that follows its deleted Job", async () => {
  const { person } = await deployedPerson();
  const { namespace } = person;
  const rollout = world.workloads.hold({ namespace, kind: 'Deployment' });
  const hook = migration({}, { 'helm.sh/hook-delete-policy': 'hook-succeeded' });
  const { hold, ended } = await migrate(person, [hook, deployment]);

  await untilOld(person);
  const spared = await doctor(person);
  expect(spared).toMatchObject({ exitCode: 3, state: 'spared', because: expect.stringContaining('/migrate has not') });
  expect(spared.next[0].commands).toEqual([`kubectl -n ${namespace} delete job migrate`]);

  hold.release();
  const { object } = await rollout.arrived;
  expect(await world.get({ apiVersion: 'batch/v1', kind: 'Job', namespace, name: 'migrate' })).toBeUndefined();
  // The Job is gone and the revision is old, so only the Deployment shows that helm has been at work since.
  const { unchangedSince } = JSON.parse(
    (await world.belay('doctor', '-n', namespace, '--older-than', '1s', '-o', 'json')).stdout,
  ).findings[0];
  expect(Date.parse(unchangedSince)).toBeGreaterThan(Date.parse(object.metadata.creationTimestamp));

  rollout.release();
  expect(await ended).toBe('succeeded');
  expect(await person.history()).toEqual(['1 superseded', '2 deployed']);
  expect(await world.client.list(Secrets, { namespace, labelSelector: 'belay.dev/backup' })).toEqual([]);
});

test('doctor counts the age from the end of a Job with a generated name, and --older-than 0s overrides', async () => {
  const { person } = await deployedPerson({ helm: 3 });
  const hook = migration(
    { name: undefined, generateName: 'migrate-' },
    { 'helm.sh/hook-delete-policy': 'hook-failed' },
  );
  const { hold, job, kill } = await migrate(person, [hook]);
  await kill();

  await untilOld(person);
  expect(await doctor(person)).toMatchObject({ state: 'spared', because: expect.stringContaining(job.metadata.name) });
  const before = Date.now();
  hold.release();
  await eventually(async () => {
    const { state, because, unchangedSince } = await doctor(person, '1h');
    expect({ state, because }).toEqual({ state: 'spared', because: expect.stringContaining('changed less than') });
    expect(Date.parse(unchangedSince)).toBeGreaterThanOrEqual(before);
  });

  const { person: other } = await deployedPerson();
  await (await migrate(other, [migration()])).kill();
  expect(await doctor(other, '0s')).toMatchObject({ exitCode: 0, state: 'repaired' });
});

test.each([
  [
    'cannot pull its image',
    async ({ metadata: { namespace }, spec: { template } }) => {
      const annotations = { 'sandbox.belay.dev/outcome': 'hold' };
      const metadata = { namespace, name: 'migrate-1', labels: template.metadata.labels, annotations };
      await world.apply({ apiVersion: 'v1', kind: 'Pod', metadata, spec: migration().spec.template.spec });
      const state = { waiting: { reason: 'ImagePullBackOff' } };
      const status = { containerStatuses: [{ name: 'hook', image: 'hook', state }] };
      const patch = ['--subresource=status', '--type=merge', '-p', JSON.stringify({ status })];
      await world.kubectl('patch', 'pod', 'migrate-1', '-n', namespace, ...patch);
    },
  ],
  [
    'is refused its Pod',
    ({ metadata: { namespace, name, uid } }) =>
      world.client.create(Events, {
        metadata: { namespace, name: 'refused' },
        involvedObject: { kind: 'Job', namespace, name, uid },
        reason: 'FailedCreate',
      }),
  ],
])('a Job that %s is no sign of life', async (_, block) => {
  const { person } = await deployedPerson();
  const { job, kill } = await migrate(person, [migration()]);
  await kill();
  await block(job as any);

  await untilOld(person);
  expect(await doctor(person)).toMatchObject({ exitCode: 0, state: 'repaired' });
});
