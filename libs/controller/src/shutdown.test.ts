import { ManualClock } from '@belay/k8s';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { Shutdown } from './shutdown';

test.each([
  [[600_000], 'running'],
  [['signal', 59_999], 'stopping'],
  [['signal', 60_000], 'deadline'],
  [['signal', 'signal'], 'deadline'],
  [['signal', 59_000, 'signal', 19_999], 'deadline'],
  [['signal', 60_000, 20_000], 'abandoned'],
  [['signal', 'signal', 'signal'], 'abandoned'],
])('after %j a shutdown with a minute of grace is at "%s"', async (steps, expected) => {
  const clock = new ManualClock();
  const shutdown = new Shutdown(60_000, clock, pino({ level: 'silent' }));
  for (const step of steps) await (typeof step === 'number' ? clock.advance(step) : shutdown.advance('SIGTERM'));
  const stages = ['stopping', 'deadline', 'abandoned'] as const;
  expect(stages.findLast((stage) => shutdown[stage].aborted) ?? 'running').toBe(expected);
});
