import { CatalogEntries } from '@belay/api';
import { expect, test } from 'vitest';
import { crdFor, crdNameOf, conflictWith } from './crd';

const stored = { uid: 'uid', resourceVersion: '1', creationTimestamp: '2030-01-01T00:00:00Z' };

function entryWith(spec = {}, name = 'db') {
  const base = { group: 'example.com', kind: 'Db', chart: { configMapRef: { name: 'db' } } };
  return CatalogEntries.schema.parse({ metadata: { name, ...stored }, spec: { ...base, ...spec } });
}

const draft = crdFor(entryWith(), {});
const crd = { ...draft, metadata: { ...draft.metadata, ...stored } };

test.for([
  [entryWith({}, 'second'), 'was made for CatalogEntry db'],
  [entryWith({ version: 'v2' }), 'the version "v1alpha1"'],
  [entryWith({ releasePrefix: 'a-' }), 'the releasePrefix ""'],
  [entryWith({ kind: 'DB' }), 'the kind "Db"'],
] as const)('a CRD is not for an entry that differs: %#', ([entry, message]) => {
  expect(conflictWith(entry, crd)).toContain(message);
});

test.for([
  ['named keys', { required: ['a'], properties: { a: {} } }, true],
  ['nothing required', { properties: { a: {} } }, false],
  ['a map', { required: ['a'], additionalProperties: { 'x-kubernetes-preserve-unknown-fields': true } }, false],
] as [string, object, boolean][])('a rule asks for a spec only where it can, and must: %s', ([, spec, isAsked]) => {
  expect(JSON.stringify(crdFor(entryWith(), { type: 'object', ...spec })).includes('has(self.spec)')).toBe(isAsked);
});

test('it is for an entry of the same name with a new UID and another chart', () => {
  const requeueAfter = entryWith({ chart: { configMapRef: { name: 'other' } } });
  expect(conflictWith({ ...requeueAfter, metadata: { ...requeueAfter.metadata, uid: 'new' } }, crd)).toBeUndefined();
});

test.for([
  [{ kind: 'Postgres' }, 'postgreses'],
  [{ kind: 'Registry' }, 'registries'],
  [{ kind: 'Gateway' }, 'gateways'],
  [{ kind: 'Redis', plural: 'redis' }, 'redis'],
] as const)('the CRD of %j is named %s', ([spec, plural]) => {
  expect(crdNameOf(entryWith(spec))).toBe(`${plural}.example.com`);
});
