import { expect, test } from 'vitest';
import { chainOfDependencies, dependenciesOf, isVisibleTo } from './dependencies';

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
