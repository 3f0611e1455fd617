import { systemClock } from '@belay/k8s';
import { expect, test } from 'vitest';
import { healthIn } from './health-rules';

const ref = { apiVersion: 'example.com/v1', kind: 'Database', name: 'db' };
const context = {
  release: { namespace: 'shop', name: 'web' },
  clock: systemClock,
  signal: new AbortController().signal,
};
const optionsOf = (rule) => ({ rules: [{ group: 'example.com', kind: 'Database', current: 'true', ...rule }] });
const waiting = (why) => ({ state: 'waiting', why: `spec.health.rules[0].current ${why}` });
const many = Array.from({ length: 1000 }, (_, index) => index);

test.each([
  [{ current: 'status.up + 1 == 3 && status.load < 0.6' }, { state: 'ready' }],
  [{ current: 'status.up == 3' }, waiting('is not true')],
  [{ current: 'status.absent == 3' }, waiting('cannot be evaluated yet')],
  [
    { current: 'status.many.all(a, status.many.all(b, status.many.all(c, status.many.all(d, true))))' },
    waiting('takes too long'),
  ],
  [{ failed: 'status.up == 2' }, { state: 'failed', why: 'spec.health.rules[0].failed is true' }],
  [{ failed: 'status.absent' }, { state: 'ready' }],
  [{ group: 'other.example.com', current: 'false' }, { state: 'ready' }],
])('the rule %j gives %j', async (rule, expected) => {
  const live = { metadata: {}, status: { up: 2, load: 0.5, many } };
  expect(await healthIn(context, optionsOf(rule))(ref, live)).toEqual(expected);
});

test.each([
  [{ failed: 'status.up ==' }, 'spec.health.rules[0].failed is not valid CEL'],
  [{ current: '1 + 1' }, 'spec.health.rules[0].current must be true or false, not int.'],
  [{ current: `[kind]${'.map(a, a + a)'.repeat(30)}[0].contains('b')` }, 'could take too much memory'],
  [{ current: "status.many.join(status.text) == ''" }, 'could take too much memory'],
])('the rule %j is refused', (rule, message) => {
  expect(() => healthIn(context, optionsOf(rule))).toThrow(message);
});

test('a rule that has timed out is not evaluated for the next object, and the event loop gets a pause', async () => {
  const pauses = [];
  const clock = { ...systemClock, sleep: async (time) => void pauses.push(time) };
  const healthOf = healthIn(
    { ...context, clock },
    optionsOf({ current: 'many.all(a, many.all(b, many.all(c, many.all(d, true))))' }),
  );
  expect(await healthOf(ref, { metadata: {}, many })).toEqual(waiting('takes too long'));
  expect(pauses).toHaveLength(1);
  expect(await healthOf(ref, { metadata: {}, many: [] })).toEqual(waiting('takes too long'));
});
