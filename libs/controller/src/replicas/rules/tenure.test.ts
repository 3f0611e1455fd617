import { ManualClock, type Clock } from '@belay/k8s';
import { expect, test, vi } from 'vitest';
import { Tenure } from './tenure';

const LEASE = 40_000;
const instant = (clock: Clock) => ({ monotonic: clock.monotonic(), wall: clock.now() });

/** A clock whose timers never fire, as in a process that has only just been thawed. */
function frozenClock() {
  const time = { monotonic: 0, wall: 0 };
  return { time, now: () => time.wall, monotonic: () => time.monotonic, sleep: () => new Promise<void>(() => {}) };
}

test('there is no tenure before the first renewal', () => {
  const onLapse = vi.fn();
  expect(new Tenure(new ManualClock(), LEASE, onLapse).signal().reason.message).toMatch(/does not hold its Lease yet/);
  expect(onLapse).not.toHaveBeenCalled();
});

test('a tenure ends by itself three quarters of a lease after the renewal was sent, not answered', async () => {
  const clock = new ManualClock();
  const onLapse = vi.fn();
  const tenure = new Tenure(clock, LEASE, onLapse);
  const sentAt = instant(clock);
  await clock.advance(12_000);
  tenure.extend(sentAt);
  const signal = tenure.signal();
  await clock.advance(17_999);
  expect(signal.aborted).toBe(false);
  await clock.advance(1);
  expect(signal.aborted).toBe(true);
  expect(onLapse).toHaveBeenCalledExactlyOnceWith('it could not be renewed in time');
});

test('renewals in time keep one signal alive, until they stop', async () => {
  const clock = new ManualClock();
  const tenure = new Tenure(clock, LEASE, () => {});
  tenure.extend(instant(clock));
  const signal = tenure.signal();
  for (let round = 0; round < 5; round++) {
    await clock.advance(29_000);
    tenure.extend(instant(clock));
  }
  expect(signal.aborted).toBe(false);
  await clock.advance(30_000);
  expect(signal.aborted).toBe(true);
});

test('a timer that a renewal has just overtaken ends nothing', async () => {
  const timers: (() => void)[] = [];
  const clock = { ...frozenClock(), sleep: () => new Promise<void>((fire) => timers.push(fire)) };
  const tenure = new Tenure(clock, LEASE, () => {});
  tenure.extend(instant(clock));
  timers[0]();
  tenure.extend(instant(clock));
  await Promise.resolve();
  expect(tenure.signal().aborted).toBe(false);
});

test.each([
  ['the process was frozen', { monotonic: 30_000, wall: 30_000 }],
  ['the machine was suspended', { monotonic: 1, wall: 30_000 }],
  ['the wall clock was set back', { monotonic: 30_000, wall: -3_600_000 }],
])('asking ends an overdue tenure before any timer fires, when %s', (_, later) => {
  const clock = frozenClock();
  const tenure = new Tenure(clock, LEASE, () => {});
  tenure.extend(instant(clock));
  const signal = tenure.signal();
  Object.assign(clock.time, later);
  expect(tenure.signal()).toBe(signal);
  expect(signal.reason.message).toMatch(/lost its Lease: it could not be renewed in time/);
});

test('a renewal answered after the tenure ran out begins a new one, and never revives the old', () => {
  const clock = frozenClock();
  const tenure = new Tenure(clock, LEASE, () => {});
  tenure.extend(instant(clock));
  const old = tenure.signal();
  Object.assign(clock.time, { monotonic: 45_000, wall: 45_000 });
  tenure.extend({ monotonic: 29_000, wall: 29_000 });
  expect([old.aborted, tenure.signal().aborted]).toEqual([true, false]);
});

test('an answer that took longer than a tenure begins none', () => {
  const clock = frozenClock();
  const onLapse = vi.fn();
  const tenure = new Tenure(clock, LEASE, onLapse);
  tenure.extend({ monotonic: -30_000, wall: -30_000 });
  expect(tenure.signal().aborted).toBe(true);
  expect(onLapse).not.toHaveBeenCalled();
});
