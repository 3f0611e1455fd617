import { expect, test } from 'vitest';
import { at, isBuiltIn, isOfAnotherRelease, listAt, liveObjectSchema, mapAt, releaseOf } from './object';

test.each([
  ['v1', true],
  ['apps/v1', true],
  ['networking.k8s.io/v1', true],
  ['rbac.authorization.k8s.io/v1', true],
  ['gateway.networking.k8s.io/v1', false],
  ['storage.k8s.io.example.com/v1', false],
  ['example.com/v1', false],
])('Kubernetes itself defines the kinds of %s: %s', (apiVersion, expected) => {
  expect(isBuiltIn({ apiVersion, kind: 'Any' })).toBe(expected);
});

test('a path into an object of another shape finds nothing', () => {
  const object = { text: 'abc', list: [1], map: { a: null } };
  expect(['map.a', 'map.a.b', 'text.length', 'list.0'].map((path) => at(object, path))).toEqual([
    null,
    undefined,
    undefined,
    undefined,
  ]);
  expect([mapAt(object, 'map'), mapAt(object, 'list')]).toEqual([{ a: null }, {}]);
  expect([listAt(object, 'list'), listAt(object, 'text')]).toEqual([[1], []]);
});

test.each([
  ['shop', 'web', { namespace: 'shop', name: 'web' }, false],
  ['shop', 'db', { namespace: 'shop', name: 'db' }, true],
  ['bank', 'web', { namespace: 'bank', name: 'web' }, true],
  ['shop', undefined, undefined, false],
  [undefined, 'db', undefined, false],
])('the annotations %s and %s name the release %j', (namespace, name, release, isAnother) => {
  const live = {
    metadata: { annotations: { 'meta.helm.sh/release-namespace': namespace, 'meta.helm.sh/release-name': name } },
  };
  expect([releaseOf(live), isOfAnotherRelease(live, { namespace: 'shop', name: 'web' })]).toEqual([release, isAnother]);
});

test('an object of an aggregated API needs little metadata, and keeps all its fields', () => {
  const parse = (metadata) => liveObjectSchema.parse({ metadata: { name: 'a', uid: 'u', ...metadata }, spec: 1 });
  expect(parse({ odd: 1 })).toEqual({
    metadata: { name: 'a', uid: 'u', odd: 1, resourceVersion: '', managedFields: [] },
    spec: 1,
  });
  expect(parse({ managedFields: [{ time: 't' }] }).metadata.managedFields).toEqual([
    { manager: '', fieldsV1: {}, time: 't' },
  ]);
});
