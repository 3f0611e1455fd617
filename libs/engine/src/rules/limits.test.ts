import { expect, test } from 'vitest';
import { checkCrdList, earlierObjectsToList } from './limits';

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
