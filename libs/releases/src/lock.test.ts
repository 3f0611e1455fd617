import { expect, test } from 'vitest';
import { locked } from './lock';

const record = (spec = {}) => ({ metadata: { uid: 'record' }, spec: { owner: { uid: 'a' }, phase: 'Owned', ...spec } });
const mine = { replica: 'me', since: 'now' };
const dead = { replica: 'other', since: 'long ago' };

test.each([
  ['free', {}, {}, true],
  ['held by the replica that was found dead', { lock: dead }, { lock: dead }, true],
  ['freed meanwhile', { lock: dead }, {}, true],
  ['taken meanwhile', {}, { lock: dead }, false],
  ['taken afresh by the replica that was found dead', { lock: dead }, { lock: { ...dead, since: 'now' } }, false],
  ['free, but of another owner', {}, { owner: { uid: 'b' } }, false],
  ['free, but in another phase', {}, { phase: 'Releasing' }, false],
])('whether a lock that is %s can be taken', (_, seen, live, isTaken) => {
  expect(locked(record(live), record(seen), mine)?.spec.lock).toEqual(isTaken ? mine : undefined);
});

test('taking it keeps what was written meanwhile, and confirms the record', () => {
  const live = record({ inventory: { revision: 2 } });
  expect(locked(live, record(), mine).spec).toEqual({ ...live.spec, lock: mine, confirmedAs: 'record' });
});
