import { OUTCOME_ANNOTATION } from '@belay/sandbox';
import { describe, expect, test } from 'vitest';
import { eventually, testChart, useWorld } from '../harness';

const world = useWorld();

const labels = { app: 'web' };
const pod = { containers: [{ name: 'web', image: 'web' }] };
const pods = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
const object = (apiVersion, kind, spec, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name: 'web', ...metadata },
  spec,
});
const job = (metadata, spec = {}) =>
  object('batch/v1', 'Job', { ...spec, template: { spec: { ...pod, restartPolicy: 'Never' } } }, metadata);

const EVERY_KIND = [
  object('apps/v1', 'Deployment', { ...pods, replicas: 3 }),
  object('apps/v1', 'Deployment', { ...pods, replicas: 0 }, { name: 'idle' }),
  object('apps/v1', 'StatefulSet', { ...pods, replicas: 2, serviceName: 'web' }),
  object('apps/v1', 'DaemonSet', pods),
  job({}),
  job({ name: 'indexed' }, { completionMode: 'Indexed', completions: 3 }),
  object('v1', 'Pod', pod),
  object('v1', 'PersistentVolumeClaim', {
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage: '1Gi' } },
  }),
  object('v1', 'Service', { type: 'LoadBalancer', ports: [{ port: 80 }] }),
];

const conditions = async (ref) =>
  ((await world.get(ref)).status.conditions ?? []).filter(({ status }) => status === 'True').map(({ type }) => type);

/** Once a newer Job is complete, the older ones have been reconciled. */
async function untilJobsAreSeen(namespace) {
  const sentinel = await world.apply(job({ namespace, name: 'sentinel' }));
  await eventually(async () => expect(await conditions({ ...sentinel, ...sentinel.metadata })).toContain('Complete'));
}

describe.each(['helm3', 'helm4'])('under %s', (helm) => {
  test("helm create's chart is installed, upgraded and tested with --wait", async () => {
    const namespace = await world.namespace();
    const chart = world.chartFile(await world.scaffoldChart({ helm: Number(helm.at(-1)) }));
    const flags = ['-n', namespace, '--timeout', '1m'];

    await world[helm]('install', 'web', chart, '--wait', ...flags);
    await world[helm]('upgrade', 'web', chart, '--wait', '--set', 'replicaCount=2,image.tag=next', ...flags);

    expect(await world[helm]('test', 'web', ...flags)).toMatch(/Phase:\s+Succeeded/);
    expect(await world.kubectl('get', 'deployment', '-n', namespace)).toContain('2/2');
  });

  test('--wait passes for every kind of workload', async () => {
    const namespace = await world.namespace();
    const chart = world.chartFile(await testChart({ defaults: { objects: EVERY_KIND } }));

    const output = await world[helm](
      'install',
      'web',
      chart,
      '-n',
      namespace,
      '--wait',
      '--wait-for-jobs',
      '--timeout',
      '1m',
    );

    expect(output).toContain('STATUS: deployed');
  });

  test('a held hook keeps its revision pending, and fails it when told to', async () => {
    const namespace = await world.namespace();
    const chart = world.chartFile(await testChart({ hooks: ['pre-install'] }));
    const hook = world.workloads.hold({ namespace, hook: 'pre-install' });

    const install = world[helm]('install', 'web', chart, '-n', namespace).catch((error) => error);
    expect(await hook.arrived).toMatchObject({ kind: 'Job', name: 'web-pre-install' });
    await untilJobsAreSeen(namespace);
    expect(await world[helm]('status', 'web', '-n', namespace)).toContain('STATUS: pending-install');
    hook.fail();

    expect((await install).message).toContain('failed pre-install');
  });
});

test('a hold catches the next rollout of a ready Deployment, until it is released', async () => {
  const namespace = await world.namespace();
  const ref = { apiVersion: 'apps/v1', kind: 'Deployment', namespace, name: 'web' };
  const scale = (replicas) => world.apply(object('apps/v1', 'Deployment', { ...pods, replicas }, { namespace }));
  const readyReplicas = async () => (await world.get(ref)).status.readyReplicas;
  await scale(1);
  await eventually(async () => expect(await readyReplicas()).toBe(1));

  const rollout = world.workloads.hold({ namespace, kind: 'Deployment' });
  await scale(2);
  expect((await rollout.arrived).object.metadata.generation).toBe(2);
  expect(await readyReplicas()).toBe(1);
  rollout.release();

  await eventually(async () => expect(await readyReplicas()).toBe(2));
});

test('every kind can be failed, and a failed Deployment heals when the rule is lifted', async () => {
  const namespace = await world.namespace();
  const table = (kind) => world.kubectl('get', kind, 'web', '-n', namespace, '-o', 'jsonpath={.status}');
  const rule = world.workloads.fail({ namespace });
  for (const manifest of EVERY_KIND) await world.apply({ ...manifest, metadata: { ...manifest.metadata, namespace } });

  await eventually(async () => {
    expect(await table('deployment')).toContain('ProgressDeadlineExceeded');
    expect(JSON.parse(await table('statefulset'))).toMatchObject({ observedGeneration: 1, availableReplicas: 0 });
    expect(JSON.parse(await table('daemonset'))).toMatchObject({ observedGeneration: 1, numberReady: 0 });
    expect(await table('job')).toContain('BackoffLimitExceeded');
    expect(await table('pod')).toContain('"phase":"Failed"');
    expect(await table('pvc')).toContain('"phase":"Lost"');
  });
  rule.release();

  await eventually(async () => expect(await table('deployment')).toContain('NewReplicaSetAvailable'));
  expect(await table('job')).toContain('BackoffLimitExceeded');
});

test.each([
  ['removed', {}, 'Complete'],
  ['set to fail', { [OUTCOME_ANNOTATION]: 'fail' }, 'Failed'],
])('the annotation holds a Job until it is %s', async (_, annotations, outcome) => {
  const namespace = await world.namespace();
  const ref = { apiVersion: 'batch/v1', kind: 'Job', namespace, name: 'web' };
  await world.apply(job({ namespace, annotations: { [OUTCOME_ANNOTATION]: 'hold' } }));
  await untilJobsAreSeen(namespace);
  expect(await conditions(ref)).toEqual([]);

  await world.apply(job({ namespace, annotations }));

  await eventually(async () => expect(await conditions(ref)).toContain(outcome));
});
