import { expect, test } from 'vitest';
import { defaultTarget } from './target';

const STATUS = { s: 'superseded', d: 'deployed', f: 'failed', p: 'pending-upgrade' };

/** `s d>1` is a superseded revision 1, and a deployed revision 2 that is a rollback to 1. `>` alone names no target. */
const history = (text: string) =>
  text.split(' ').map((word, at) => ({
    number: at + 1,
    status: STATUS[word[0]],
    isReadable: word[1] !== '!',
    rollback: word[1] === '>' ? { to: Number(word.slice(2)) || undefined } : undefined,
  }));

test.each([
  ['the one before the deployed one', 's s d', true, 2],
  ['none after an install', 'd', true, undefined],
  ['not one that failed', 's f d', true, 1],
  ['not one that cannot be decoded', 's s! d', true, 1],
  ['the deployed one during an upgrade', 's d p', false, 2],
  ['the deployed one after failures', 's d f f', false, 2],
  ['further back after a rollback', 's s s d>2', true, 1],
  ['not the one that a rollback left', 's s d>1', true, undefined],
  ['not the one that a rollback left, after a rollback to that rollback', 's s s>1 s d>3', true, undefined],
  ['not the one that a failed rollback was to leave', 's d f>1', false, 1],
  ["not the one that a person's failed rollback was to leave", 's s f>', false, 1],
  ['the deployed one, if a rollback from a failed upgrade has failed', 'd f f>', false, 1],
  ["a person's rollback that Belay has undone", 's s s>1 d', true, 3],
  ['a rollback that Belay is about to undo', 's f d>1', false, 3],
])('by default a rollback goes to %s', (_, text, isAtRest, expected) => {
  expect(defaultTarget(history(text), { isAtRest, failedTests: [] })).toBe(expected);
});

test('a revision that failed its tests is not good', () => {
  expect(defaultTarget(history('s s d'), { isAtRest: true, failedTests: [2] })).toBe(1);
});
