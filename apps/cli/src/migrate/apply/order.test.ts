import { describe, expect, test } from 'vitest';
import { heldBack, inGroups } from './order';

const graph = (edges: Record<string, string>) =>
  new Map(Object.entries(edges).map(([key, to]) => [key, to.split('').filter(Boolean)]));

describe('heldBack', () => {
  /** An upper-case candidate is refused. */
  function held(candidates: string, helmReleases: Record<string, string>, mustGoWith: Record<string, string> = {}) {
    const all = candidates.split('').map((letter) => {
      const key = letter.toLowerCase();
      return { key, isRefused: key !== letter, mustGoWith: mustGoWith[key]?.split('') ?? [] };
    });
    return [...heldBack(all, graph(helmReleases))].map(([key, why]) => `${key} for its ${why.type} ${why.key}`);
  }

  test('lets a whole chain go', () => expect(held('abc', { a: '', b: 'a', c: 'b' })).toEqual([]));

  test('keeps all that a refused HelmRelease needs, and nothing else', () => {
    expect(held('abCde', { a: '', b: 'a', c: 'b', d: 'a', e: '' })).toEqual([
      'b for its dependent c',
      'a for its dependent b',
    ]);
  });

  test('keeps what a HelmRelease needs that was not asked for', () => {
    expect(held('a', { a: '', b: 'a' })).toEqual(['a for its dependent b']);
  });

  test('lets a dependent go without its dependency', () => expect(held('Ab', { a: '', b: 'a' })).toEqual([]));

  test('keeps a dependent that could not wait for a HelmRelease, and what that needs in turn', () => {
    expect(held('Abc', { a: '', b: 'ac', c: '' }, { b: 'ac' })).toEqual([
      'b for its dependency a',
      'c for its dependent b',
    ]);
  });

  test('finishes a move whose HelmRelease is gone, whoever depended on that', () => {
    expect(held('aB', { b: 'a' })).toEqual([]);
  });
});

test.each([
  ['none', {}, []],
  ['unrelated ones', { a: '', b: '' }, ['a', 'b']],
  ['a chain', { a: 'b', b: 'c', c: '' }, ['cba']],
  ['two that share a dependency', { a: 'c', x: '', b: 'c', c: '' }, ['cab', 'x']],
  ['one that joins two groups', { a: '', b: '', c: 'ab' }, ['abc']],
  ['a dependency that is not moved', { a: 'z', b: 'z' }, ['a', 'b']],
  ['a cycle', { a: 'b', b: 'a' }, ['ba']],
])('inGroups orders %s', (_, edges, expected) => {
  expect(inGroups(graph(edges)).map((group) => group.join(''))).toEqual(expected);
});
