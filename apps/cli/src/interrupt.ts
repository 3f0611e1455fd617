/** Aborts on Ctrl-C, SIGTERM or a closed terminal. From this call on, none of those ends the process by itself. */
export function onInterrupt(): AbortSignal {
  const interrupted = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interrupted.abort());
  return interrupted.signal;
}

/** For a command that prints until it is stopped: it also stops when nobody reads any more. */
export function onInterruptOrClosedPipe(): AbortSignal {
  const stopped = new AbortController();
  onInterrupt().addEventListener('abort', () => stopped.abort());
  process.stdout.once('error', () => stopped.abort());
  return stopped.signal;
}
