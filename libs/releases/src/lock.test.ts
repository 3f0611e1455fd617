import { expect, test } from 'vitest';
import { hasLostLock, isLockedBy, isRollout, lastRunOf, locked, unlocked } from './lock';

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

test('freeing it records a rollback, which no label shows', () => {
  expect(unlocked({ lock: { ...mine, operation: 'rollback', revision: 3 } }, 0)).toStrictEqual({
    lock: undefined,
    lastRun: { operation: 'rollback', revision: 3, until: '1970-01-01T00:00:00.000Z' },
  });
});

test.each([
  ['in its name is held', record({ lock: mine }), true, false],
  ["in another's name is lost", record({ lock: dead }), false, true],
  ['that was freed is lost', record(), false, true],
  ['whose record is missing is neither held nor lost', undefined, false, false],
])('to a replica, a lock %s', (_, live, ...expected) => {
  expect([isLockedBy(live, 'me'), hasLostLock(live, 'me')]).toEqual(expected);
});

const lastRun = { operation: 'rollback', revision: 1, until: 'earlier' };

test.each([
  ['install', true, undefined],
  ['upgrade', true, undefined],
  ['test', true, undefined],
  ['rollback', true, expect.objectContaining({ operation: 'rollback', revision: 2 })],
  ['uninstall', false, expect.objectContaining({ operation: 'uninstall' })],
  ['repair', false, lastRun],
])('whether %s is a rollout, and which last run it leaves on record', (operation, ...expected) => {
  expect([isRollout({ operation }), lastRunOf({ lock: { operation, revision: 2 }, lastRun }, 0)]).toEqual(expected);
});
