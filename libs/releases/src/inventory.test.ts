import { expect, test } from 'vitest';
import { hasLostRevisions, isInventoryCurrent, isKept, isOutstanding, notIn, toRef } from './inventory';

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

const at = (second) => `2030-01-01T00:00:0${second}Z`;
const listed = (revision) => ({ inventory: { revision, storedAt: at(1) } });
const first = (second) => [{ number: 1, createdAt: at(second) }];

test.each([
  ['only an earlier revision stays', listed(2), first(0), true],
  ['the one that the list was read from stays', listed(2), first(1), true],
  ['an unfinished revision is gone', { ...listed(1), journal: { revision: 2, uid: 'a' } }, first(1), true],
  ['the next revision was never stored', { ...listed(1), journal: { revision: 2 } }, first(1), false],
  ['the last revision is there', listed(2), [...first(0), { number: 2, createdAt: at(1) }], false],
  ['the release was installed anew', listed(2), first(2), false],
  ['nothing is stored', listed(2), [], false],
  ['the list was read from no revision', { inventory: { revision: 2 } }, first(0), false],
  ['there is no list', {}, first(0), false],
])('whether revisions are lost if %s', (_, spec, history, expected) => {
  expect(hasLostRevisions(spec, history)).toBe(expected);
});
