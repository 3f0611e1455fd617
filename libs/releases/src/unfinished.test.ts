import { expect, test } from 'vitest';
import { storageLabels } from './storage-labels';
import { authorOf, awaitedHook, presumedDeadAt, unfinishedByLabel } from './unfinished';

const NOW = Date.parse('2030-01-01T00:00:00Z');
const createdAt = new Date(NOW).toISOString();
const OURS = storageLabels({ digest: 'today', owner: 'a', replica: 'deployer-1', revision: 2 });
const revision = (status, labels = {}) => ({ number: 2, status, labels, createdAt });

test.each([
  ['pending-upgrade', true],
  ['uninstalling', true],
  ['deployed', false],
])('a newest revision that is %s is unfinished: %s', (status, expected) => {
  const unfinished = { revision: revision(status), status, startedAt: NOW };
  expect(unfinishedByLabel([revision('failed'), revision('failed'), revision(status)])).toEqual(
    expected ? unfinished : undefined,
  );
});

test('an empty history has nothing unfinished', () => {
  expect(unfinishedByLabel([])).toBeUndefined();
});

const ran = (operation, revision?, until = NOW) => ({
  lastRun: { operation, revision, until: new Date(until).toISOString() },
});
const [RECORDED, OTHER] = [{ by: 'recorded run' }, { by: 'someone else' }];

test.each([
  ['uninstalling', ran('uninstall'), {}, RECORDED],
  ['uninstalling', ran('uninstall', undefined, NOW + 1), {}, RECORDED],
  ['uninstalling', ran('uninstall', undefined, NOW - 1), {}, OTHER],
  ['uninstalling', ran('rollback', 2), {}, OTHER],
  ['uninstalling', {}, OURS, OTHER],
  ['pending-rollback', ran('rollback', 2), {}, RECORDED],
  ['pending-rollback', ran('rollback', 1), {}, OTHER],
  ['pending-rollback', ran('uninstall', 2), {}, OTHER],
  ['pending-rollback', {}, {}, OTHER],
  ['pending-upgrade', ran('rollback', 2), {}, OTHER],
  ['pending-upgrade', {}, OURS, { by: 'replica', replica: 'deployer-1' }],
  ['pending-upgrade', {}, storageLabels({ replica: 'deployer-1', revision: 1 }), OTHER],
])('who began a revision that is %s, with the record %j and the labels %j', (status, spec, labels, author) => {
  expect(authorOf(unfinishedByLabel([revision(status, labels)]), spec, NOW)).toEqual(author);
});

// A revision's time has whole seconds, so it may have changed up to a second later.
test.each([
  [undefined, 1010],
  [{ type: 'last activity', at: NOW + 5000 }, 5010],
  [{ type: 'last activity', at: NOW - 5000 }, 1010],
  [{ type: 'hook running' }, 1010],
])('with the activity %j, an operation is presumed dead after %i ms', (activity, expected) => {
  expect(presumedDeadAt(revision('pending-upgrade'), 10, activity)).toBe(NOW + expected);
});

test.each([
  ['pending-upgrade', OTHER, undefined, false],
  ['pending-upgrade', OTHER, 'last activity', false],
  ['pending-upgrade', OTHER, 'hook unreadable', true],
  ['uninstalling', OTHER, 'hook running', true],
  ['pending-upgrade', RECORDED, 'hook running', true],
  ['pending-upgrade', RECORDED, 'hook unreadable', false],
  ['uninstalling', RECORDED, 'hook running', false],
])('the repair of a revision that is %s, begun %j, waits for "%s": %s', (status, author, type, waits) => {
  const activity = type && { type };
  expect(awaitedHook({ status }, author, activity)).toBe(waits ? activity : undefined);
});
