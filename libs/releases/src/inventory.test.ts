import { expect, test } from 'vitest';
import { isInventoryCurrent, isKept, isOutstanding, notIn, toRef } from './inventory';

const object = (name, kind = 'ConfigMap') => ({ apiVersion: 'v1', kind, name });

test('objects are compared by identity, whatever their flags', () => {
  expect(notIn([{ ...object('a'), keep: true }], [object('a'), object('b')])).toEqual([object('b')]);
  expect(toRef({ ...object('a'), keep: true, dropped: true })).toEqual(object('a'));
});

test.each([
  [object('a'), false],
  [{ ...object('a'), keep: true }, true],
  [{ ...object('a'), dropped: true }, true],
  [object('a', 'Namespace'), true],
])('an uninstall keeps %j: %s', (item, expected) => {
  expect(isKept(item)).toBe(expected);
});

test('an object is outstanding while it exists, or a request about it has failed', () => {
  const states = ['present', 'terminating', 'forbidden', 'gone', 'kept'];
  expect(states.map((state) => isOutstanding({ state }))).toEqual([true, true, true, false, false]);
});

test.each([
  [{ revision: 3 }, [1, 2, 3], true],
  [{ revision: 2 }, [1, 2, 3], false],
  [{ revision: 3, pending: true }, [1, 2, 3], false],
  [{}, [], true],
  [undefined, [], false],
])('the inventory %j is current for the revisions %j: %s', (inventory, numbers, expected) => {
  expect(
    isInventoryCurrent(
      inventory,
      numbers.map((number) => ({ number })),
    ),
  ).toBe(expected);
});
