import { expect, test } from 'vitest';
import { matchesSelector } from './label-selector';

const on = (key, operator, values?) => ({ matchExpressions: [{ key, operator, values }] });

test.each([
  [{}, true],
  [{ matchLabels: { env: 'prod' } }, true],
  [{ matchLabels: { env: 'prod', team: 'a' } }, false],
  [on('env', 'In', ['dev', 'prod']), true],
  [on('env', 'In', ['dev']), false],
  [on('team', 'In', ['']), false],
  [on('env', 'NotIn', ['prod']), false],
  [on('team', 'NotIn', ['a']), true],
  [on('env', 'Exists', []), true],
  [on('constructor', 'Exists'), false],
  [on('env', 'DoesNotExist'), false],
  [on('team', 'DoesNotExist'), true],
])('%j on env=prod is %s', (selector, expected) => {
  expect(matchesSelector(selector, { env: 'prod' })).toBe(expected);
});
