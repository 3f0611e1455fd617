import { expect, test } from 'vitest';
import { afterFailure, isBackingOff } from './attempts';

const failure = { reason: 'UpgradeFailed', message: 'no' };
const timing = { now: 0, retryMax: 30_000 };

test('the wait doubles with each failure, up to the limit', () => {
  let attempts;
  const waits = [1, 2, 3, 4, 5].map(() => Date.parse((attempts = afterFailure(attempts, 'a', failure, timing)).nextAt));
  expect(waits).toEqual([5000, 10_000, 20_000, 30_000, 30_000]);
});

test('the failures of another attempt do not count', () => {
  expect(afterFailure({ of: 'a', failures: 9 }, 'b', failure, timing)).toMatchObject({ of: 'b', failures: 1 });
});

test.each([
  [4999, false, true],
  [5000, false, false],
  [0, true, false],
])(
  '%i ms after a first failure, with the missing permission granted %s, backing off is %s',
  (now, granted, expected) => {
    expect(isBackingOff(afterFailure(undefined, 'a', failure, timing), now, granted)).toBe(expected);
  },
);

test('only a failure that left a revision uses up a retry', () => {
  let attempts;
  const counts = [undefined, 1, undefined, 2].map(
    (revision) => (attempts = afterFailure(attempts, 'a', { ...failure, revision }, timing)).failedRevisions,
  );
  expect(counts).toEqual([undefined, 1, 1, 2]);
});

test('an interval replaces the back-off and its limit', () => {
  const attempts = afterFailure({ of: 'a', failures: 9 }, 'a', failure, { ...timing, interval: 60_000 });
  expect(Date.parse(attempts.nextAt)).toBe(60_000);
});
