import { onAbort } from './abort';
import type { Clock } from './clock';

interface Deadline {
  clock: Pick<Clock, 'timer'>;
  after: number;
  error: () => Error;
  signal?: AbortSignal;
}

/**
 * Runs `work` with a signal that aborts with the caller's, or with `error` when the time is up.
 * AbortSignal.any would do, but on Node 20 a long-lived signal keeps a trace of each one derived from it.
 */
export async function withDeadline<T>(deadline: Deadline, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  deadline.signal?.throwIfAborted();
  const working = new AbortController();
  const stopListening = onAbort(deadline.signal, (reason) => working.abort(reason));
  const cancel = deadline.clock.timer(deadline.after, () => working.abort(deadline.error()));
  try {
    return await work(working.signal);
  } finally {
    stopListening();
    cancel();
  }
}
