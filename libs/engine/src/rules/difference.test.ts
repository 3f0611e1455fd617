import { expect, test } from 'vitest';
import { differences, yielding } from './difference';

const metadata = { name: 'web', namespace: 'shop', labels: { tier: 'front' }, annotations: { 'a/b': 'c' } };
const web = { apiVersion: 'apps/v1', kind: 'Deployment', metadata };
const selects = (target, object = web) => compileRules([{ paths: ['/x'], target }])(object).length > 0;

test.each([
  [undefined, true],
  [{ group: 'apps', version: 'v1', kind: 'Deployment|StatefulSet', name: 'w.*', namespace: 'shop' }, true],
  [{ kind: 'Deploy' }, false],
  [{ labelSelector: 'tier=front, !other' }, true],
  [{ labelSelector: 'tier in (back, front),other notin (x),other!=y' }, true],
  [{ labelSelector: 'tier!=front' }, false],
  [{ labelSelector: 'constructor' }, false],
  [{ annotationSelector: 'a/b==c' }, true],
])('whether the target %j selects a Deployment', (target, expected) => {
  expect(selects(target)).toBe(expected);
});

test.each([{ name: '(' }, { labelSelector: 'a b' }])('the target %j is refused', (target) => {
  expect(() => selects(target)).toThrow(InvalidRule);
});

test('a pattern that would backtrack for ever is answered', () => {
  expect(selects({ name: '(a+)+b' }, { ...web, metadata: { name: 'a'.repeat(200) } })).toBe(false);
});

test.each([
  ['/spec/replicas', { replicas: 5, map: { 'a/b': 1, gone: 1 }, list: [{ n: 1 }] }],
  ['/spec/map/a~1b', { replicas: 2, map: { 'a/b': 2, gone: 1 }, list: [{ n: 1 }] }],
  ['/spec/map', { replicas: 2, map: { 'a/b': 2 }, list: [{ n: 1 }] }],
  ['/spec/list/0/n', { replicas: 2, map: { 'a/b': 1, gone: 1 }, list: [{ n: 2 }] }],
  ['/spec/map/theirs', { replicas: 2, map: { 'a/b': 1, gone: 1 }, list: [{ n: 1 }] }],
])("ignoring %s keeps the live value, and claims no field that is not the chart's", (pointer, spec) => {
  const desired = { spec: { replicas: 2, map: { 'a/b': 1, gone: 1 }, list: [{ n: 1 }] } };
  const live = { spec: { replicas: 5, map: { 'a/b': 2, theirs: 1 }, list: [{ n: 2 }] } };
  expect(yielding(desired, live, [pointer])).toEqual({ spec });
});

test('neither the status, the bookkeeping nor an ignored path is a difference', () => {
  const live = { metadata: { generation: 1 }, spec: { a: 1, b: 1 }, status: 1 };
  const applied = { metadata: { generation: 2 }, spec: { a: 2, b: 2, c: {} }, status: 2 };
  expect(differences(live, applied, ['/spec/b'])).toEqual([
    ['spec', 'a'],
    ['spec', 'c'],
  ]);
});
