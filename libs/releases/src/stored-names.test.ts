import { expect, test } from 'vitest';
import { recordName } from './record';
import { ownerHashOf } from './storage-labels';

// Users' clusters hold these. The expected values are SHA-256 of the JSON in each comment, cut short.

test('the owner label never changes, or every release would lose its owner', () => {
  // ["Release","shop","web"]
  const owner = { kind: 'Release', namespace: 'shop', name: 'web' };
  expect(ownerHashOf(owner)).toBe('5ee5bf5079b28fd848221b3bcf99573e3890365f');
  expect(ownerHashOf({ ...owner, uid: 'restored' })).toBe(ownerHashOf(owner));
});

test('the name of a record never changes, or a release would have two', () => {
  const release = { cluster: 'local', namespace: 'shop', name: 'web' };
  // ["local","shop","web",""]
  expect(recordName({ release })).toBe('shop.web.ab155debef897d07');
  // ["local","shop","web","team"]
  expect(recordName({ release, scope: 'team' })).toBe('shop.web.b8ca0823da00edc8');
});
