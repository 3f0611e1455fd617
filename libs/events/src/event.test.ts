import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeEvent, encodeEvent, EVENT_TYPES, type ReceivedEvent } from './event';
import { fromKubernetesEvent, toKubernetesEvent } from './kubernetes-event';

const event: ReceivedEvent = {
  id: 'e1',
  source: '/belay/deployer/deployer-1',
  time: '2030-01-02T03:04:05.678Z',
  type: 'release.deployed',
  object: { kind: 'Release', namespace: 'shop', name: 'web', uid: 'u1' },
  reason: 'Deployed',
  message: 'Revision 2 is deployed.',
  release: { cluster: 'local', namespace: 'shop', name: 'web' },
  revision: 2,
};
const body = JSON.parse(encodeEvent(event));

test('the body is a CloudEvent with the documented data, and nothing else that the caller held', () => {
  const wider = { ...event, apiVersion: 'v1', object: { ...event.object, spec: { password: 'hunter2' } } };
  expect(JSON.parse(encodeEvent(wider))).toEqual({
    specversion: '1.0',
    id: 'e1',
    source: '/belay/deployer/deployer-1',
    type: 'dev.belay.release.deployed',
    time: '2030-01-02T03:04:05.678Z',
    datacontenttype: 'application/json',
    data: { object: event.object, reason: 'Deployed', message: event.message, release: event.release, revision: 2 },
  });
});

test('an event comes back the same from NATS and from a Kubernetes Event', () => {
  const maybe = <T>(value: T) => fc.constantFrom(value, undefined);
  const variant = fc.record({
    type: fc.constantFrom(...EVENT_TYPES),
    message: fc.string({ unit: 'binary' }),
    object: maybe('shop').map((namespace) => ({ ...event.object, namespace })),
    release: maybe(event.release),
    revision: maybe(7),
  });
  fc.assert(
    fc.property(variant, (fields) => {
      const sent = { ...event, ...fields };
      expect(decodeEvent(encodeEvent(sent))).toEqual({ ok: true, event: sent });
      const { annotations, object, ...rest } = toKubernetesEvent(sent);
      expect(fromKubernetesEvent({ metadata: { annotations }, involvedObject: object, ...rest })).toEqual(sent);
    }),
  );
});

test.each([
  ['hunter2', 'it is not JSON'],
  ['null', 'it has no valid body'],
  [JSON.stringify({ ...body, specversion: '0.3', time: 'hunter2' }), 'it has no valid specversion, time'],
  [JSON.stringify({ ...body, type: 'com.other.release.deployed' }), 'it has no valid type'],
  [JSON.stringify({ ...body, type: 'dev.belay.release.eaten' }), 'it has no valid type'],
  [JSON.stringify({ ...body, data: { ...body.data, object: 'web' } }), 'it has no valid data.object'],
])('foreign body %# is refused without being quoted', (text, problem) => {
  expect(decodeEvent(text)).toEqual({ ok: false, problem });
});

test('conflicts, failures, drift, bad health, orphans and halts are the warnings', () => {
  expect(EVENT_TYPES.filter((type) => toKubernetesEvent({ ...event, type }).type === 'Warning')).toEqual([
    'ownership.conflicted',
    'release.failed',
    'release.drifted',
    'release.degraded',
    'release.orphaned',
    'rollout.halted',
  ]);
});

test("somebody else's Kubernetes Event is none of ours", () => {
  expect(fromKubernetesEvent({ metadata: {}, involvedObject: event.object, reason: 'Pulled' })).toBeUndefined();
});
