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

test.each([
  ['/list/1', { list: [1, 2] }, { list: [3] }, { list: [1] }],
  ['/list', { list: [1] }, { list: [2, 3] }, { list: [2, 3] }],
  ['/map', { map: { a: 1 } }, {}, {}],
  ['/map/a', { map: { a: 1, b: 1 } }, { map: 'text' }, { map: { b: 1 } }],
  ['/text/a', { text: 'ab' }, { text: { a: 1 } }, { text: 'ab' }],
  ['/a~0b', { 'a~b': 1 }, { 'a~b': 2 }, { 'a~b': 2 }],
])('ignoring %s of %j, which is %j now, applies %j', (pointer, desired, live, expected) => {
  expect(yielding(desired, live, [pointer])).toStrictEqual(expected);
});

test.each([
  [{ a: 'ab' }, { a: 'ac' }, ['a']],
  [{ a: 1 }, { a: { b: 1 } }, ['a']],
  [{ a: [1, 2] }, { a: [1, 3] }, ['a', '1']],
  [{}, { a: { b: 1 } }, ['a', 'b']],
  [{}, { metadata: { labels: { a: 'b' } } }, ['metadata', 'labels', 'a']],
])('%j and %j differ at %j', (live, applied, path) => {
  expect(differences({ metadata: {}, ...live }, { metadata: {}, ...applied }, [])).toEqual([path]);
});
