import { expect, test } from 'vitest';
import { compileHealth } from './health-rules';

const ref = { apiVersion: 'example.com/v1', kind: 'Database', name: 'db' };
const object = { ref, body: { ...ref, metadata: { name: 'db' } } };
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
])('the rule %j gives %j', (rule, expected) => {
  const live = { metadata: {}, status: { up: 2, load: 0.5, many } };
  expect(compileHealth(optionsOf(rule))(object, live, 0)).toEqual(expected);
});

test.each([
  [{ failed: 'status.up ==' }, 'spec.health.rules[0].failed is not valid CEL'],
  [{ current: '1 + 1' }, 'spec.health.rules[0].current must be true or false, not int.'],
])('the rule %j is refused', (rule, message) => {
  expect(() => compileHealth(optionsOf(rule))).toThrow(message);
});
