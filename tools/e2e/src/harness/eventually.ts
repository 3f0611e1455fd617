import { rejects } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

const FIRST_PAUSE = 20;
const LONGEST_PAUSE = 200;
/** Long enough for a busy machine. Whoever works on a failing test can shorten it, in seconds. */
const DEFAULT_TIMEOUT = Number(process.env['BELAY_TEST_WAIT'] ?? 60) * 1000;

/**
 * Calls `check` until it neither throws nor gives `false`, and returns what it gave.
 * At the deadline it throws the last failure itself, so that an assertion keeps its diff and its line.
 */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeout = DEFAULT_TIMEOUT }: { timeout?: number } = {},
): Promise<Exclude<T, false>> {
  const deadline = performance.now() + timeout;
  const stillFalse = new Error(`${check.toString()} gave false`);
  for (let pause = FIRST_PAUSE; ; pause = Math.min(pause * 2, LONGEST_PAUSE)) {
    try {
      const result = await check();
      if (result === false) throw stillFalse;
      return result as Exclude<T, false>;
    } catch (error) {
      if (performance.now() > deadline) throw overdue(error, timeout);
    }
    await sleep(pause);
  }
}

/**
 * Calls `attempt` until it fails with this message. `expect().rejects` must not be retried: Vitest counts it towards the
 * test that started last, so an unsuccessful try can fail a concurrent test.
 */
export async function untilRefused(attempt: () => Promise<unknown>, message: RegExp): Promise<void> {
  await eventually(() => rejects(attempt, { message }));
}

function overdue(error: unknown, timeout: number): Error {
  const failure = error instanceof Error ? error : new Error(String(error));
  // Some errors, DOMException among them, have only a getter.
  return Object.defineProperty(failure, 'message', { value: `Still after ${timeout / 1000}s: ${failure.message}` });
}
