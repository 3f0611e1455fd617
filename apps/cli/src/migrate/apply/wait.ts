import { backoff, systemClock } from '@belay/k8s';
import { withProgress } from '../../terminal/output';

const POLLING = { base: 100, max: 1000 };

/** Calls `check` until it has an answer, and gives undefined after `timeout`. It polls, so that it needs no watch permission. */
export function until<T>(label: string, timeout: number, check: () => Promise<T | undefined>): Promise<T | undefined> {
  const deadline = systemClock.monotonic() + timeout;
  const poll = async (): Promise<T | undefined> => {
    for (let tries = 1; ; tries++) {
      const answer = await check();
      if (answer !== undefined || systemClock.monotonic() >= deadline) return answer;
      await systemClock.sleep(backoff(tries, POLLING));
    }
  };
  return withProgress(label, poll, { logged: true });
}
