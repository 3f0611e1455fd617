/** The wait after so many failures in a row: `base` after the first, doubling up to `max`. */
export function backoff(failures: number, { base, max }: { base: number; max: number }): number {
  const doublings = Math.min(Math.max(failures - 1, 0), 64);
  return Math.min(base * 2 ** doublings, max);
}

/** Between half of `ms` and all of it, so that clients that failed together do not return together. */
export function jitter(ms: number): number {
  return Math.ceil(ms * (0.5 + Math.random() / 2));
}
