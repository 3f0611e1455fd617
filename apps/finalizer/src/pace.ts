import { requeueAfter, type App, type Result } from '@belay/controller';
import type { DeletionFacts } from './deletion';

export const MOMENT = 1000;

/** What is not watched is polled: often while it is new, and less as it grows old. */
export function byAge(age: number, { least, most }: { least: number; most: number }): number {
  return Math.min(most, Math.max(least, age / 4));
}

/** A deletion often waits only for Pods to stop, so it should not have to wait out a whole recheck. */
export function nextLook(
  { settings }: App,
  { departure, now }: DeletionFacts,
  { until = Infinity }: { until?: number },
): Result {
  return requeueAfter(Math.min(until - now, byAge(now - departure.since, { least: MOMENT, most: settings.recheck })));
}
