import { storedBytes } from '@belay/releases';
import { expect, test } from 'vitest';
import { checkCrdList, checkHookList, checkObjectList, earlierObjectsToList } from './limits';

/** About 330 KiB. */
const revision = (prefix) =>
  Array.from({ length: 1100 }, (_, index) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    name: `${prefix}-${index}`.padEnd(253, 'a'),
  }));
const [a, b, c] = ['a', 'b', 'c'].map(revision);
const exists = () => false;

test('a revision is refused if it and what earlier ones have left do not fit the record', () => {
  expect(() => earlierObjectsToList(b, a, exists)).toThrow(
    /the 1100 that earlier revisions have left .* limit is 640 KiB/,
  );
});

test('objects that failed revisions listed and never made take no room', () => {
  expect(earlierObjectsToList(c, [a[0], ...b], (item) => item !== a[0])).toEqual([a[0]]);
});

test('a revision that adds no object is accepted, however large the release is', () => {
  expect(earlierObjectsToList(a, [...a, ...b, ...c], exists)).toHaveLength(3300);
});

test('a chart with too many CRDs is refused', () => {
  expect(() => checkCrdList(a.map(({ name }) => name))).toThrow(/1100 CRDs .* limit is 48 KiB/);
});

/** A list of one object that takes so many bytes. */
function listOf(bytes) {
  const named = (name) => [{ apiVersion: 'v1', kind: 'ConfigMap', name }];
  return named('a'.repeat(bytes - storedBytes(named(''))));
}

test.each([
  [640 * 1024, 1],
  [640 * 1024 + 1, 0],
])('of earlier objects that are gone and take %i bytes, %i stay listed', (bytes, count) => {
  expect(earlierObjectsToList([], listOf(bytes), () => true)).toHaveLength(count);
});

test('the objects of a revision may take 400 KiB, and no byte more', () => {
  expect(() => checkObjectList(listOf(400 * 1024))).not.toThrow();
  expect(() => checkObjectList(listOf(400 * 1024 + 1))).toThrow(/its 1 objects would take 401 KiB .* limit is 400 KiB/);
});

const jobs = (count, name) => Array(count).fill({ ref: { apiVersion: 'batch/v1', kind: 'Job', name } });

test.each([
  ['too many hooks', jobs(400, 'a'), undefined, /its 400 hooks would take .* limit is 96 KiB/],
  ['hooks whose generated names will not fit', jobs(350, ''), [], /its 350 hooks would take/],
  ['too many Jobs with a TTL', jobs(350, 'a'), jobs(50, 'a'.repeat(253)), /350 hooks and 50 Jobs with a TTL would/],
])('a chart with %s is refused', (_, hooks, withTtl, message) => {
  expect(() => checkHookList(hooks, withTtl)).toThrow(message);
});

test('hooks that fit the journal are accepted', () => {
  expect(() => checkHookList(jobs(350, 'a'))).not.toThrow();
});
