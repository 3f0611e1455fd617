import { Releases } from '@belay/api';
import { expect, test } from 'vitest';
import { isHeld, memberStatusOf, stampAnnotation, stampOf } from './member';

const at = (minute: number) => `2030-01-01T00:0${minute}:00Z`;
const HELD = { spec: { suspend: true }, metadata: { annotations: { 'belay.dev/awaiting-stage': 'true' } } };
const ROLLBACK = {
  annotations: { 'belay.dev/rollback': JSON.stringify({ to: 1, uid: 'uid', generation: 2, id: '0123456789ab' }) },
};

function release({ ready = 'True', healthy = 'True', cause, health = {}, spec, metadata, status, readyAt = 1 } = {}) {
  const condition = (type, value, minute) =>
    value ? { type, status: value, reason: 'Any', message: type, lastTransitionTime: at(minute) } : [];
  return Releases.schema.parse({
    metadata: {
      namespace: 'a',
      name: 'a',
      uid: 'uid',
      resourceVersion: '1',
      creationTimestamp: at(0),
      generation: 2,
      ...metadata,
    },
    spec: { chart: { configMapRef: { name: 'chart' } }, ...spec },
    status: {
      observedGeneration: 2,
      revision: 5,
      conditions: [condition('Ready', ready, readyAt), condition('Healthy', healthy, 3)].flat(),
      ...(cause && { cause: { type: cause } }),
      ...(health && { health: { revision: 5, revisionUid: 'r', ...health } }),
      ...status,
    },
  });
}

const failing = (cause) => ({ ready: 'False', cause });

// prettier-ignore
test.each<[string, object, string, string?]>([
  ['Ready and Healthy', {}, 'available'],
  ['Healthy with no details', { health: null }, 'available'],
  ['being deleted', { metadata: { deletionTimestamp: at(0) } }, 'blocked', 'Its Release is being deleted.'],
  ['rolled back', { metadata: ROLLBACK }, 'rolled back', 'Ready'],
  ['suspended by a person', { spec: { suspend: true }, ...failing('ClusterUnreachable') }, 'suspended'],
  ['held', HELD, 'held'],
  ['held, and queued behind another', { ...HELD, ...failing('OwnedByAnother') }, 'blocked', 'Ready'],
  ['resumed before its stage', { metadata: HELD.metadata }, 'available'],
  ...['ClusterUnreachable', 'InvalidKubeConfig', 'ClusterChanged', 'NotAdopted'].map((cause) => [cause, failing(cause), 'blocked', 'Ready']),
  ...['AwaitingApproval', 'DependencyNotReady', 'ChartSlow', 'RepairPending'].map((cause) => [cause, failing(cause), 'waiting', 'Ready']),
  ['WorkloadFailed', failing('WorkloadFailed'), 'failed', 'Ready'],
  ['deploying', { ready: 'Unknown' }, 'progressing', 'Ready'],
  ['Ready for an earlier generation', { status: { observedGeneration: 1 } }, 'progressing'],
  ['without a status', { ready: null, healthy: null, health: null }, 'progressing'],
  ['Ready, and not yet Healthy', { healthy: null }, 'progressing'],
  ['Healthy for an earlier revision', { health: { revision: 4 } }, 'progressing'],
  ['degraded', { healthy: 'False' }, 'failed', 'Healthy'],
  ['scaling up', { healthy: 'Unknown', health: { firstHealthyAt: at(2) } }, 'scaling', 'Healthy'],
  ['never yet healthy', { healthy: 'Unknown' }, 'progressing', 'Healthy'],
  ['of unknown health, with no details', { healthy: 'Unknown', health: null }, 'progressing', 'Healthy'],
  ['of a health that cannot be read', { healthy: 'Unknown', health: { cause: { type: 'ClusterUnreachable' } } }, 'waiting', 'Healthy'],
])('a Release that is %s', (_, scene, state, message) =>
  expect(memberStatusOf(release(scene))).toMatchObject({ state, message }));

test('a member is available since it has been both Ready and Healthy', () => {
  const health = { firstHealthyAt: at(2) };
  expect(memberStatusOf(release({ health }))).toMatchObject({
    isReady: true,
    availableSince: Date.parse(at(3)),
    firstAvailable: { at: Date.parse(at(2)), timeout: 300_000 },
  });
  expect(memberStatusOf(release({ readyAt: 4 })).availableSince).toBe(Date.parse(at(4)));
  expect(memberStatusOf(release(failing('WorkloadFailed')))).toEqual({
    state: 'failed',
    isReady: false,
    message: 'Ready',
  });
  expect(memberStatusOf(release({ ready: null, health })).firstAvailable).toBeUndefined();
});

test('a stamp comes back as it was written, and a damaged one counts as none', () => {
  const stamp = { revision: 'a', rollout: 'b', stage: 'c', ticket: 'd', excuse: 'rolled back' } as const;
  const read = (annotations) => stampOf(release({ metadata: { annotations } }));
  expect(read(stampAnnotation(stamp))).toEqual(stamp);
  for (const text of ['{', '{"revision":1}']) expect(read({ 'belay.dev/rollout': text })).toBeUndefined();
  expect(isHeld(release({ spec: { suspend: true } }))).toBe(false);
});
