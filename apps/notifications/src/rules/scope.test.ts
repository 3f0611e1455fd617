import { expect, test } from 'vitest';
import { aNotification, TENANCY } from '../fixtures';
import { mayHear, namespaceOf, selects, wants } from './scope';

test.each([
  ['shop', false, 'shop', true],
  ['shop', false, 'bank', false],
  ['shop', true, 'bank', false],
  ['shop', true, undefined, false],
  ['belay-system', false, 'bank', false],
  ['belay-system', true, 'bank', true],
  ['belay-system', true, undefined, true],
])('in %s with allNamespaces %s, hearing of %s is %s', (home, allNamespaces, namespace, expected) => {
  expect(mayHear(aNotification({ allNamespaces }, {}, home), { namespace }, TENANCY)).toBe(expected);
});

test('by default it wants the warnings, of every object', () => {
  const [plain, picky] = [
    aNotification(),
    aNotification({ events: ['release.deployed'], selector: { matchLabels: { a: 'b' } } }),
  ];
  const answers = (each) => [
    wants(each, 'rollout.halted'),
    wants(each, 'release.deployed'),
    selects(each, undefined),
    selects(each, { a: 'b' }),
  ];
  expect(answers(plain)).toEqual([true, false, true, true]);
  expect(answers(picky)).toEqual([false, true, false, true]);
});

test('it reads one namespace, unless it hears of all', () => {
  const of = (home) => namespaceOf(aNotification({ allNamespaces: true }, {}, home), TENANCY);
  expect([of('shop'), of('belay-system')]).toEqual(['shop', undefined]);
});
