/**
 * Lets callers share a costly read, one at a time. Each gets the answer of a read that began after its call, so it is
 * as fresh as one of its own would be.
 */
export function coalesced<T>(read: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () =>
    (next ??= running.then(() => {
      next = undefined;
      const round = read();
      running = round.catch(() => undefined);
      return round;
    }));
}
