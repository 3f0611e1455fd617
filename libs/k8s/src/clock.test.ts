import fc from 'fast-check';
import { getEventListeners } from 'node:events';
import { afterEach, expect, test, vi } from 'vitest';
import { backoff } from './backoff';
import { ManualClock, systemClock } from './clock';

afterEach(() => void vi.useRealTimers());

test('a manual clock wakes sleepers in order, each at its own time, also those that sleep again', async () => {
  const clock = new ManualClock(0);
  const woke: number[] = [];
  const nap = (ms: number) => clock.sleep(ms).then(() => woke.push(clock.now()));
  void nap(25);
  void nap(10).then(() => nap(10));
  void nap(31);
  await clock.advance(30);
  expect(woke).toEqual([10, 20, 25]);
  expect([clock.monotonic(), clock.pending]).toEqual([30, [1]]);
});

test.each([
  ['system', systemClock],
  ['manual', new ManualClock()],
])('a sleep on the %s clock rejects with the reason of an abort, before or during it', async (_name, clock) => {
  const stop = new AbortController();
  const sleeping = clock.sleep(3_600_000, stop.signal);
  stop.abort(new Error('stop'));
  await expect(sleeping).rejects.toThrow('stop');
  await expect(clock.sleep(3_600_000, stop.signal)).rejects.toThrow('stop');
});

test('a finished sleep leaves no listener on its signal', async () => {
  const { signal } = new AbortController();
  await systemClock.sleep(1, signal);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});

test('a sleep longer than a timer can hold does not end early', async () => {
  vi.useFakeTimers();
  const woke = vi.fn();
  void systemClock.sleep(2 ** 32).then(woke);
  await vi.advanceTimersByTimeAsync(2 ** 32 - 1);
  expect(woke).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(woke).toHaveBeenCalled();
});

test('back-off starts at its base and doubles', () => {
  expect([1, 2, 3, 4, 5].map((n) => backoff(n, { base: 100, max: 1000 }))).toEqual([100, 200, 400, 800, 1000]);
});

test('back-off never shrinks and never passes its maximum', () => {
  fc.assert(
    fc.property(fc.nat(), fc.nat(), fc.nat(), (failures, base, max) => {
      const next = backoff(failures + 1, { base, max });
      return backoff(failures, { base, max }) <= next && next <= max;
    }),
  );
});
