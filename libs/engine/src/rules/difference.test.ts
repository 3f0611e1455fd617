import { expect, test } from 'vitest';
import { differences, yielding } from './difference';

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
