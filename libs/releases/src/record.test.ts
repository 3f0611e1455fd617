import { STORAGE_LABEL } from '@belay/api';
import { expect, test } from 'vitest';
import {
  formatRecordKey,
  locationOfRecord,
  mayBeRestored,
  mayHoldAnything,
  ownsStorage,
  parseRecordKey,
  recordKeyOf,
  recordName,
  recordNameOf,
  targetOf,
} from './record';

const release = { cluster: 'local', namespace: 'shop', name: 'web' };
const storage = { namespace: 'shop', name: 'web' };
const record = (spec = {}) => ({ metadata: { uid: 'record' }, spec: { release, ...spec } });

test.each([
  [{ cluster: 'local' }, { release }],
  [
    { cluster: 'local', scope: 'team' },
    { release, scope: 'team' },
  ],
  [{}, undefined],
])('a claim with %j is on the record %j', (claim, key) => {
  expect(recordKeyOf({ storage, ...claim })).toStrictEqual(key);
  expect(recordNameOf({ storage, ...claim })).toBe(key && recordName(key));
});

test.each([{ release }, { release: { ...release, cluster: 'a/b' }, scope: 'team' }])('%j survives as a key', (key) => {
  expect(parseRecordKey(formatRecordKey(key))).toStrictEqual(key);
});

test.each([
  ['its own label', 'a', undefined, true],
  ["another's label", 'b', undefined, false],
  ['the label that it inherits', 'b', record({ inheritedStamp: 'b' }), true],
  ['no label', undefined, record(), false],
])('whether an owner owns storage with %s', (_, owner, onRecord, expected) => {
  const history = [{ number: 1, status: 'deployed', labels: owner ? { [STORAGE_LABEL.owner]: owner } : {} }];
  expect(ownsStorage('a', history, onRecord)).toBe(expected);
});

test.each(['inventory', 'intent', 'lock', 'attempts'])('whether a record with %s may stand for a revision', (field) => {
  expect(mayHoldAnything(record({ [field]: {} }))).toBe(field !== 'attempts');
});

test('a record may come from a backup unless it was confirmed under its present UID', () => {
  const records = ['record', 'before', undefined].map((confirmedAs) => record({ confirmedAs }));
  expect(records.map(mayBeRestored)).toEqual([false, true, true]);
});

test("a record locates its release with its owner's access, if it has that", () => {
  const access = { user: 'ci' };
  expect(locationOfRecord(record({ access }))).toEqual({ storage, cluster: 'local', access });
  expect(locationOfRecord(record()).access).toEqual({});
});

test("a release's objects are beside its storage unless the record says otherwise", () => {
  expect(targetOf(record())).toEqual(storage);
  expect(targetOf(record({ targetNamespace: 'bank' }))).toEqual({ namespace: 'bank', name: 'web' });
});
