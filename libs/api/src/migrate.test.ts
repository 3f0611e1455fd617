import { expect, test } from 'vitest';
import { causeOfAttempts, migrateStorageLabels } from './migrate';
import { Ownerships } from './ownership';

const metadata = { name: 'web', uid: 'a', resourceVersion: '1', creationTimestamp: '2030-01-01T00:00:00Z' };
const release = { cluster: 'local', namespace: 'shop', name: 'web' };
const owner = { kind: 'Release', namespace: 'shop', name: 'web', uid: 'b' };
const read = (spec) => Ownerships.schema.parse({ metadata, spec: { release, owner, phase: 'Owned', ...spec } }).spec;
const attempts = { of: 'a', failures: 1, reason: 'UpgradeFailed', message: 'no', nextAt: '2030-01-01T00:00:00Z' };

test.each([
  [0, {}],
  [3, { revision: 3 }],
])('an inventory of revision %i is read with %j', (revision, expected) => {
  const rest = { everDeployed: true, objects: [] };
  expect(read({ inventory: { revision, ...rest } }).inventory).toStrictEqual({ ...expected, ...rest });
});

test.each([
  [{}, 'Running'],
  [{ outcome: 'It was rolled back to revision 1.' }, 'Succeeded'],
  [{ outcome: 'The rollback to revision 1 failed: no.' }, 'Failed'],
  [{ phase: 'Running', outcome: 'It was rolled back to revision 1.' }, 'Succeeded'],
  [{ phase: 'Succeeded', outcome: 'Any other words.' }, 'Succeeded'],
])('a rollback with %j is read as %s', (stored, phase) => {
  const rollback = { to: 1, revision: 3, ...stored };
  expect(read({ attempts: { ...attempts, rollback } }).attempts.rollback).toEqual({ ...rollback, phase });
});

const permission = { verb: 'get', group: '', resource: 'secrets' };

test.each([
  [{ reason: 'UpgradeFailed' }, { type: 'HelmFailed' }],
  [{ reason: 'ChartUnavailable' }, { type: 'ChartUnavailable' }],
  [{ reason: 'AccessDenied' }, { type: 'PermissionMissing' }],
  [
    { reason: 'UninstallBlocked', denied: permission },
    { type: 'PermissionMissing', permission },
  ],
  [{ reason: 'UpgradeFailed', cause: { type: 'HookFailed' } }, { type: 'HookFailed' }],
])('failed attempts with %j have the cause %j', (stored, cause) => {
  expect(causeOfAttempts(stored)).toEqual(cause);
});

test.each([
  [
    { 'belay.dev/digest': 'outdated', name: 'web' },
    { 'belay.dev/outdated': '4', name: 'web' },
  ],
  [{ 'belay.dev/digest': 'c0ffee' }, { 'belay.dev/digest': 'c0ffee' }],
])('the labels %j of revision 4 are read as %j', (stored, labels) => {
  expect(migrateStorageLabels(stored, 4)).toEqual(labels);
});
