import { STORAGE_LABEL, UNINSTALLED_LABEL } from '@belay/api';
import { expect, test } from 'vitest';
import {
  digestOf,
  hasWorked,
  isInSync,
  isMadeByBelay,
  labelledOwner,
  newestNumber,
  reachedDeployed,
  storageLabels,
} from './storage-labels';

/** `labelled` is the number that Belay expected, which a person's revision inherits. */
const revision = (number, status, owner?, labelled = number) => ({
  number,
  status,
  labels: owner ? storageLabels({ digest: 'today', owner, replica: 'deployer-1', revision: labelled }) : {},
});
const ended = (each) => ({ ...each, labels: { ...each.labels, [UNINSTALLED_LABEL]: '1' } });

test('a revision is ours only if the labelled number is its own', () => {
  const revisions = [revision(2, 'failed', 'a'), revision(2, 'deployed', 'a', 1), revision(2, 'deployed')];
  expect(revisions.map(isMadeByBelay)).toEqual([true, false, false]);
});

// prettier-ignore
test.each([
  ['no history', [], undefined, false, false],
  ["a person's install", [revision(1, 'deployed')], undefined, true, false],
  ['our install', [revision(1, 'deployed', 'a')], 'a', true, true],
  ['our running install', [revision(1, 'pending-install', 'a')], 'a', false, false],
  ['our failed upgrade', [revision(1, 'deployed', 'a'), revision(2, 'failed', 'a')], 'a', true, false],
  ["a person's upgrade", [revision(1, 'superseded', 'a'), revision(2, 'deployed', 'a', 1)], 'a', true, false],
  ["a rollback to an earlier owner's revision", [revision(2, 'superseded', 'b'), revision(3, 'deployed', 'a', 1)], 'b', true, false],
  ["a person's upgrades that pruned all of ours", [revision(9, 'deployed', 'a', 1)], 'a', true, false],
  ['a late write that left two deployed', [revision(1, 'deployed', 'a'), revision(2, 'deployed', 'a')], 'a', true, false],
  ['our upgrade', [revision(1, 'superseded', 'a'), revision(2, 'deployed', 'a')], 'a', true, true],
  ['a failed rollback, with nothing deployed', [revision(1, 'superseded', 'a'), revision(2, 'failed', 'a')], 'a', true, false],
  ['a failed install over an uninstalled release', [ended(revision(1, 'superseded', 'a')), revision(2, 'failed', 'a')], 'a', false, false],
  ['an install over an uninstalled release, whose label Helm copied', [ended(revision(1, 'superseded', 'a')), ended(revision(2, 'deployed', 'a'))], 'a', true, true],
  ['an uninstall that kept the history', [revision(1, 'uninstalled', 'a')], undefined, false, false],
])('%s: its owner, whether it was ever deployed, and whether it is in sync', (_, history, ...expected) => {
  expect([labelledOwner(history), reachedDeployed(history), isInSync(history, 'today')]).toEqual(expected);
});

test('another digest is not in sync', () => {
  expect(isInSync([revision(1, 'deployed', 'a')], 'tomorrow')).toBe(false);
});

test.each([
  ['with nothing stored has not worked', [], false],
  ['whose install failed has not', ['failed'], false],
  ['that was deployed has', ['deployed', 'failed'], true],
  ['that is being uninstalled is taken to have', ['uninstalling'], true],
])('a release %s', (_, statuses, expected) => {
  expect(hasWorked(statuses.map((status, at) => revision(at + 1, status)))).toBe(expected);
});

test.each([
  ['2', undefined],
  ['1', 'today'],
])('revision 2 with the label outdated=%s has the digest %s', (outdated, digest) => {
  const { labels, ...rest } = revision(2, 'deployed', 'a');
  expect(digestOf({ ...rest, labels: { ...labels, [STORAGE_LABEL.outdated]: outdated } })).toBe(digest);
});

test('the newest number of an empty history is 0', () => {
  expect([[], [revision(7, 'deployed')]].map(newestNumber)).toEqual([0, 7]);
});
