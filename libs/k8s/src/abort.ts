import { setMaxListeners } from 'node:events';

/** Calls the listener on abort, or at once if the signal has already aborted. Returns a function that removes it. */
export function onAbort(signal: AbortSignal | undefined, listener: (reason: Error) => void): () => void {
  if (!signal) return () => {};
  const notify = (): void => listener(signal.reason as Error);
  if (signal.aborted) notify();
  // Hundreds of calls may wait on one signal, which Node would report as a leak.
  setMaxListeners(0, signal);
  signal.addEventListener('abort', notify, { once: true });
  return () => signal.removeEventListener('abort', notify);
}

/** Stops waiting on abort. The work itself goes on, as it must when others share it. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const stopListening = onAbort(signal, reject);
    void work.then(resolve, reject).finally(stopListening);
  });
}
