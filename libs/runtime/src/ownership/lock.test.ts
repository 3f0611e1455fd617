import { expect, test } from 'vitest';
import { changeWhileLocked, liveLock } from './lock';

const record = (spec = {}) => ({ metadata: { uid: 'record' }, spec: { owner: { uid: 'a' }, phase: 'Owned', ...spec } });
const mine = { replica: 'me', since: 'now' };
const dead = { replica: 'other', since: 'long ago' };

test.each([
  ['is made by the holder', record({ lock: mine }), record({ lock: mine }), 'Releasing'],
  ['is not made once another has taken it', record({ lock: mine }), record({ lock: dead }), 'Owned'],
  ['is not made once it is free', record({ lock: mine }), record(), 'Owned'],
  ['gives nothing if the record goes meanwhile', record({ lock: mine }), undefined, undefined],
  ['gives nothing if the record is missing', undefined, record({ lock: mine }), undefined],
])('a change under the lock %s', async (_, read, live, phase) => {
  const client = {
    get: (_kind, { name }) => (name === 'shop.web' ? read : undefined),
    patch: (_kind, _seen, change) =>
      live ? { outcome: 'written', object: change(live) ?? live } : { outcome: 'gone' },
  };
  const after = await changeWhileLocked(client, 'shop.web', 'me', () => record({ phase: 'Releasing' }));
  expect(after?.spec.phase).toBe(phase);
});

test.each([
  ['that is right saves the read', { outcome: 'written', object: record() }, 0],
  ['from before the lock is not believed', { outcome: 'unchanged', object: record() }, 1],
  ['at a record that has been rebuilt is not believed', { outcome: 'gone' }, 1],
])('a guess %s', async (_, answer, expectedReads) => {
  const guess = record({ lock: mine });
  let reads = 0;
  const client = {
    get: () => (reads++, record({ lock: mine })),
    patch: (_kind, seen, change) => (seen === guess ? answer : { outcome: 'written', object: change(seen) }),
  };
  const after = await changeWhileLocked(client, 'shop.web', 'me', () => record(), guess);
  expect([after, reads]).toEqual([record(), expectedReads]);
});

test.each([
  ["this replica's counts, whatever its Lease says", record({ lock: mine }), true],
  ["a live peer's counts", record({ lock: { replica: 'peer' } }), true],
  ["a dead replica's does not", record({ lock: dead }), false],
  ['a free record has none', record(), false],
  ['nor has a missing one', undefined, false],
])('of locks, %s', async (_, live, counts) => {
  const replicas = { self: 'me', isAlive: async (name) => name === 'peer' };
  expect(await liveLock({ replicas }, live)).toBe(counts ? live.spec.lock : undefined);
});
