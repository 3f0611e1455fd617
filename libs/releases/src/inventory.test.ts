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
const record = (spec, made = 0) => ({ metadata: { creationTimestamp: at(made) }, spec });
const listed = (revision) => ({ inventory: { revision, storedAt: at(2) } });
const first = (second) => [{ number: 1, createdAt: at(second) }];

test.each([
  ['only an earlier revision stays', record(listed(2)), first(1), true],
  ['the one that the list was read from stays', record(listed(2)), first(2), true],
  ['an unfinished revision is gone', record({ ...listed(1), journal: { revision: 2 } }), first(2), true],
  ['one that came after the journal is gone', record({ ...listed(2), journal: { revision: 1 } }), first(2), true],
  ['an earlier one was restored before the record', record(listed(2), 4), first(3), true],
  [
    'the list has no time, and one from before the record stays',
    record({ inventory: { revision: 2 } }),
    first(0),
    true,
  ],
  ['the list has no time, and a younger one is stored', record({ inventory: { revision: 2 } }), first(1), false],
  ['there is only a journal', record({ journal: { revision: 2 } }), first(0), true],
  ['the last revision is there', record(listed(2)), [...first(0), { number: 2, createdAt: at(2) }], false],
  ['the release was installed anew', record(listed(2)), first(3), false],
  ['nothing is stored', record(listed(2)), [], false],
  ['nothing is on record', record({}), first(0), false],
])('whether revisions are lost if %s', (_, given, history, expected) => {
  expect(hasLostRevisions(given, history)).toBe(expected);
});
