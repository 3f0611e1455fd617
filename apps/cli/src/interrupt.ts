/** Aborts on Ctrl-C, SIGTERM or a closed terminal. From this call on, none of those ends the process by itself. */
export function onInterrupt(): AbortSignal {
  const interrupted = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interrupted.abort());
  return interrupted.signal;
}
