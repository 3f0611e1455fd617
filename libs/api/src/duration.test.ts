import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from './duration';

test.each([
  ['30s', 30_000],
  ['1h30m', 5_400_000],
  ['1.5s', 1500],
  ['250ms', 250],
  ['1m5ms', 60_005],
  ['0s', 0],
])('%s is %i ms', (text, ms) => expect(parseDuration(text)).toBe(ms));

test.each(['', '30', 's', '1d', '-1s', '1 s', '1s ', '1e3s', '1S', '1s\n'])('%j is not a duration', (text) =>
  expect(parseDuration(text)).toBeUndefined(),
);

test('a formatted duration reads back as itself', () => {
  fc.assert(fc.property(fc.nat(), (ms) => parseDuration(formatDuration(ms)) === ms));
});
