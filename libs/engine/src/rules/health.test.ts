import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { healthOf, outcomeOfHook, whyPodIsNotReady } from './health';

const NOW = Date.parse('2030-01-01T00:00:00Z');
const GROUPS = {
  apps: 'Deployment StatefulSet DaemonSet ReplicaSet',
  batch: 'Job',
  'apiextensions.k8s.io': 'CustomResourceDefinition',
  'example.com': 'Widget',
};
function refOf(kind) {
  const group = Object.keys(GROUPS).find((each) => GROUPS[each].split(' ').includes(kind));
  return { apiVersion: group ? `${group}/v1` : 'v1', kind, name: 'a' };
}

const inWords = ({ state, why }) => (why === undefined ? state : `${state}: ${why}`);
const health = (kind, live, custom?) => inWords(healthOf(refOf(kind), live && { metadata: {}, ...live }, NOW, custom));
/** Each as in `Ready=False/Reason`. */
const conditions = (...all) => ({
  conditions: all.map((text) => text.split(/[=/]/)).map(([type, status, reason]) => ({ type, status, reason })),
});
const containers = (...reasons) => reasons.map((reason) => ({ state: { waiting: { reason } } }));

describe('an object of any kind', () => {
  const seen = (generation, observedGeneration) => ({ metadata: { generation }, status: { observedGeneration } });

  test.each([
    [undefined, 'waiting: it does not exist'],
    [{ metadata: { deletionTimestamp: 'now' } }, 'waiting: it is being deleted'],
    [{}, 'ready'],
    [seen(2, 1), 'waiting: its controller has not seen its newest spec'],
    [seen(2, 2), 'ready'],
    [seen(2, 3), 'ready'],
    [seen(2, '1'), 'ready'],
    [seen(undefined, 0), 'ready'],
    [{ status: conditions('Ready=True', 'Reconciling=True') }, 'waiting: its condition Reconciling is True'],
    [{ status: conditions('Stalled=True/NoQuota') }, 'failed: its condition Stalled is True (NoQuota)'],
    [{ status: conditions('Stalled=False', 'Other=True', 'Ready=True') }, 'ready'],
    [{ status: conditions('Other=True', 'Ready=False') }, 'waiting: its condition Ready is False'],
    [{ spec: { paused: true }, status: conditions('Ready=Unknown') }, 'waiting: its condition Ready is Unknown'],
  ])('%j is %s', (live, expected) => expect(health('Widget', live)).toBe(expected));

  test.each(['password is x', 'x'.repeat(65), ['Word']])(
    'has no reason quoted that is more than a word: %#',
    (reason) => {
      const status = { conditions: [{ type: 'Ready', status: 'False', reason }] };
      expect(health('Widget', { status })).toBe('waiting: its condition Ready is False');
    },
  );

  test("is judged by a user's rule in place of its conditions, once its controller has seen it", () => {
    const custom = () => ({ state: 'ready' });
    expect(health('Job', { status: conditions('Stalled=True') }, custom)).toBe('ready');
    expect(health('Job', seen(2, 1), custom)).toMatch(/^waiting/);
  });

  test('has a health whatever the shape of its status', () => {
    const kinds = [...Object.values(GROUPS).join(' ').split(' '), 'Pod', 'Service', 'PersistentVolumeClaim'];
    const odd = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.array(fc.jsonValue({ maxDepth: 1 }), { maxLength: 2 }));
    const fields = fc.constantFrom('conditions', 'replicas', 'phase', 'observedGeneration', 'containerStatuses');
    fc.assert(
      fc.property(fc.constantFrom(...kinds), fc.oneof(odd, fc.dictionary(fields, odd)), (kind, status) => {
        expect(health(kind, { status })).toMatch(/^(?:ready$|waiting: \w)/);
      }),
    );
  });
});

describe('a workload', () => {
  const UP = {
    Deployment: {
      replicas: 2,
      updatedReplicas: 2,
      readyReplicas: 2,
      availableReplicas: 2,
      ...conditions('Available=True'),
    },
    StatefulSet: { replicas: 2, readyReplicas: 2, currentReplicas: 2, currentRevision: 'a', updateRevision: 'a' },
    DaemonSet: {
      observedGeneration: 0,
      desiredNumberScheduled: 3,
      currentNumberScheduled: 3,
      updatedNumberScheduled: 3,
      numberAvailable: 3,
      numberReady: 3,
    },
    ReplicaSet: { replicas: 2, fullyLabeledReplicas: 2, availableReplicas: 2, readyReplicas: 2 },
  };
  const deadline = { progressDeadlineSeconds: 600 };
  const progress = (text) => conditions('Available=True', `Progressing=${text}`);
  const partition = { updateStrategy: { rollingUpdate: { partition: 1 } } };
  const [ROLLING, SURPLUS, UNSEEN] = [
    'its rollout has not ended',
    'old Pods are still there',
    'its controller has not seen it',
  ].map((why) => `waiting: ${why}`);

  test.each([
    ['Deployment', {}, {}, 'ready'],
    ['Deployment', { replicas: 1 }, {}, 'waiting: 1 of 2 Pods are created'],
    ['Deployment', { updatedReplicas: undefined }, {}, 'waiting: 0 of 2 Pods are updated'],
    ['Deployment', { readyReplicas: '2' }, {}, 'waiting: 0 of 2 Pods are ready'],
    ['Deployment', { availableReplicas: 1 }, {}, 'waiting: 1 of 2 Pods are available'],
    ['Deployment', { replicas: 0 }, { replicas: undefined }, 'waiting: 0 of 1 Pods are created'],
    ['Deployment', { replicas: 3 }, {}, SURPLUS],
    ['Deployment', conditions('Available=False'), {}, ROLLING],
    ['Deployment', {}, { progressDeadlineSeconds: 2 ** 31 - 1 }, 'ready'],
    ['Deployment', progress('True/NewReplicaSetAvailable'), deadline, 'ready'],
    ['Deployment', progress('False/NewReplicaSetAvailable'), deadline, ROLLING],
    ['Deployment', progress('True/ReplicaSetUpdated'), deadline, ROLLING],
    ['Deployment', progress('False/ProgressDeadlineExceeded'), deadline, 'failed: it has passed its progress deadline'],
    ['Deployment', { replicas: 0 }, { paused: true }, 'ready'],
    ['StatefulSet', {}, {}, 'ready'],
    ['StatefulSet', { replicas: 1 }, {}, 'waiting: 1 of 2 Pods are created'],
    ['StatefulSet', { readyReplicas: 1 }, {}, 'waiting: 1 of 2 Pods are ready'],
    ['StatefulSet', { currentReplicas: 1 }, {}, 'waiting: 1 of 2 Pods are current'],
    ['StatefulSet', { replicas: 3 }, {}, SURPLUS],
    ['StatefulSet', { updateRevision: 'b' }, {}, ROLLING],
    ['StatefulSet', { updateRevision: 'b', updatedReplicas: 1 }, partition, 'ready'],
    ['StatefulSet', {}, partition, 'waiting: 0 of 1 Pods are updated'],
    ['StatefulSet', { replicas: 0 }, { updateStrategy: { type: 'OnDelete' } }, 'ready'],
    ['DaemonSet', {}, {}, 'ready'],
    ['DaemonSet', { desiredNumberScheduled: 0, numberReady: 0 }, {}, 'ready'],
    ['DaemonSet', { observedGeneration: undefined }, {}, UNSEEN],
    ['DaemonSet', { desiredNumberScheduled: undefined }, {}, UNSEEN],
    ['DaemonSet', { currentNumberScheduled: 2 }, {}, 'waiting: 2 of 3 Pods are scheduled'],
    ['DaemonSet', { updatedNumberScheduled: 2 }, {}, 'waiting: 2 of 3 Pods are updated'],
    ['DaemonSet', { numberAvailable: 2 }, {}, 'waiting: 2 of 3 Pods are available'],
    ['DaemonSet', { numberReady: 2 }, {}, 'waiting: 2 of 3 Pods are ready'],
    ['ReplicaSet', {}, {}, 'ready'],
    ['ReplicaSet', conditions('ReplicaFailure=True'), {}, 'waiting: it cannot make its Pods'],
    ['ReplicaSet', { fullyLabeledReplicas: 1 }, {}, 'waiting: 1 of 2 Pods are created'],
    ['ReplicaSet', { availableReplicas: 1 }, {}, 'waiting: 1 of 2 Pods are available'],
    ['ReplicaSet', { readyReplicas: 1 }, {}, 'waiting: 1 of 2 Pods are ready'],
    ['ReplicaSet', { replicas: 3 }, {}, SURPLUS],
  ])('a %s that is up but for %j and %j is %s', (kind, status, spec, expected) => {
    expect(health(kind, { spec: { replicas: 2, ...spec }, status: { ...UP[kind], ...status } })).toBe(expected);
  });
});

const crashing = { containerStatuses: containers('CrashLoopBackOff') };
const unschedulable = conditions('PodScheduled=False/Unschedulable');

test.each([
  ['Job', { active: 1 }, 'waiting: it has not completed'],
  ['Job', conditions('Complete=True'), 'ready'],
  ['Job', conditions('Failed=True/DeadlineExceeded'), 'failed: its condition Failed is True (DeadlineExceeded)'],
  ['Pod', { phase: 'Succeeded' }, 'ready'],
  ['Pod', { phase: 'Failed' }, 'ready'],
  ['Pod', { phase: 'Running', ...conditions('Ready=True') }, 'ready'],
  ['Pod', { phase: 'Running' }, 'waiting: it is not ready'],
  ['Pod', { phase: 'Running', ...crashing }, 'failed: CrashLoopBackOff'],
  ['Pod', { phase: 'Pending', ...crashing, ...conditions('Ready=True') }, 'waiting: CrashLoopBackOff'],
  ['PersistentVolumeClaim', { phase: 'Bound' }, 'ready'],
  ['PersistentVolumeClaim', { phase: 'Pending' }, 'waiting: it is not bound'],
  ['CustomResourceDefinition', conditions('Established=True'), 'ready'],
  ['CustomResourceDefinition', {}, 'waiting: it is not served yet'],
  ['CustomResourceDefinition', conditions('Established=False/Installing'), 'waiting: it is not served yet'],
  ['CustomResourceDefinition', conditions('Established=False'), 'failed: its condition Established is False'],
  ['CustomResourceDefinition', conditions('NamesAccepted=False'), "failed: its names clash with another CRD's"],
])('a %s with the status %j is %s', (kind, status, expected) => expect(health(kind, { status })).toBe(expected));

test.each([
  [{ type: 'LoadBalancer' }, 'waiting: it has no cluster IP'],
  [{ type: 'LoadBalancer', clusterIP: '10.0.0.1' }, 'ready'],
  [{ type: 'ExternalName' }, 'ready'],
])('a Service with %j is %s', (spec, expected) => expect(health('Service', { spec })).toBe(expected));

test.each([
  [15_000, unschedulable, 'waiting: Unschedulable'],
  [15_001, unschedulable, 'failed: Unschedulable'],
  [15_001, { containerStatuses: containers('ErrImagePull') }, 'waiting: ErrImagePull'],
])('a Pod that is %i ms old, with %j, is %s', (age, status, expected) => {
  expect(health('Pod', { metadata: { creationTimestamp: new Date(NOW - age).toISOString() }, status })).toBe(expected);
});

test.each([
  [
    { containerStatuses: [{ state: { running: {} } }, ...containers('ContainerCreating', 'ErrImagePull')] },
    'ErrImagePull',
  ],
  [{ initContainerStatuses: containers('PodInitializing', 'InvalidImageName'), ...crashing }, 'InvalidImageName'],
  [{ containerStatuses: containers('PodInitializing', 'not a word') }, undefined],
])('a Pod with %j is held up by %s', (status, why) => expect(whyPodIsNotReady({ status })).toBe(why));

test.each([
  ['Job', conditions('Complete=True'), 'ready'],
  ['Pod', { phase: 'Succeeded' }, 'ready'],
  ['Pod', { phase: 'Failed' }, 'failed: its phase is Failed'],
  ['Pod', { phase: 'Running', ...conditions('Ready=True') }, 'waiting: it has not ended'],
])('a hook %s with %j is %s', (kind, status, expected) => {
  expect(inWords(outcomeOfHook(refOf(kind), { status }))).toBe(expected);
});
