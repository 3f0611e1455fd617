import { messageOf } from '@belay/k8s';
import { pino, destination, stdTimeFunctions, type Logger } from 'pino';

/** JSON lines on stdout, written synchronously so that the last one survives an exit. */
export function createLogger(level: string, base: { app: string; replica: string }): Logger {
  return pino(
    { level, base, timestamp: stdTimeFunctions.isoTime, formatters: { level: (label) => ({ level: label }) } },
    destination({ dest: 1, sync: true }),
  );
}

/**
 * The log fields of an error: its message, and its stack if it looks like a bug. Never its properties, where
 * libraries keep requests, arguments and environments.
 */
export function describeError(error: unknown): { error: string; stack?: string } {
  const isBug = error instanceof TypeError || error instanceof RangeError || error instanceof ReferenceError;
  return { error: messageOf(error), stack: isBug ? error.stack : undefined };
}
