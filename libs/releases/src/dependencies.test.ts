import { expect, test } from 'vitest';
import { chainOfDependencies, dependenciesOf, isVisibleTo, objectDependenciesOf } from './dependencies';

const release = (name, dependsOn?) => ({ metadata: { namespace: 'shop', name }, spec: { dependsOn } });

test("a dependency is in the Release's namespace unless it names another", () => {
  expect(dependenciesOf(release('a', [{ name: 'b' }, { name: 'c', namespace: 'bank' }]))).toEqual(['shop/b', 'bank/c']);
  expect(dependenciesOf(release('a'))).toEqual([]);
});

test.each([
  ['shop', [], true],
  ['bank', [], false],
  ['bank', ['shop'], true],
])('a Release in shop is visible to %s if %j are trusted: %s', (namespace, trustedNamespaces, expected) => {
  expect(isVisibleTo(namespace, release('a'), { trustedNamespaces })).toBe(expected);
});

test.each([
  ['is direct', { a: 'z' }, 'z', 'az'],
  ['is the shortest', { a: 'bc', b: 'c', c: 'z' }, 'z', 'acz'],
  ['may be a cycle', { a: 'b', b: 'a' }, 'a', 'aba'],
  ['is not found behind a missing Release', { a: 'b' }, 'z', undefined],
  ['is not found in a cycle elsewhere', { a: 'b', b: 'c', c: 'b' }, 'z', undefined],
])('a chain of dependencies %s', (_, graph, to, chain) => {
  const named = (name) =>
    graph[name] &&
    release(
      name,
      [...graph[name]].map((each) => ({ name: each })),
    );
  // The first Release is taken as given, since a cache may have an older copy.
  const found = chainOfDependencies(named('a'), `shop/${to}`, ({ name }) => (name === 'a' ? undefined : named(name)));
  expect(found).toEqual(chain && [...chain].map((name) => `shop/${name}`));
});

const SECRET = { apiVersion: 'v1', kind: 'Secret', name: 'b' };

test.each([
  ["the Release's namespace", {}, {}, 'shop'],
  ["the Release's namespace, whatever its target", { targetNamespace: 'web' }, {}, 'shop'],
  ['the target namespace of a remote cluster', { kubeConfig: {}, targetNamespace: 'web' }, {}, 'web'],
  ["the Release's namespace in a remote cluster with no target", { kubeConfig: {} }, {}, 'shop'],
  ['the namespace that it names', { kubeConfig: {}, targetNamespace: 'web' }, { namespace: 'bank' }, 'bank'],
])('an object that is depended on is in %s', (_, spec, entry, namespace) => {
  const subject = { ...release('a'), spec: { ...spec, dependsOn: [{ ...SECRET, ...entry }] } };
  expect(objectDependenciesOf(subject)).toEqual([{ ...SECRET, namespace }]);
  expect(dependenciesOf(subject)).toEqual([]);
});

test.each([[undefined], [[{ name: 'b' }]], [[{ apiVersion: 'v1', name: 'b' }]]])('%j names no object', (dependsOn) => {
  expect(objectDependenciesOf(release('a', dependsOn))).toEqual([]);
});
