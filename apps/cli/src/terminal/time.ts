const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
] as const;

/** A length of time as kubectl rounds it: `45s`, `3m20s`, `25m`, `2h5m`, `12d`. */
export function roughly(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  for (const [at, [unit, size]] of UNITS.entries()) {
    if (seconds < size) continue;
    const whole = Math.floor(seconds / size);
    const [finer, finerSize] = UNITS[at + 1] ?? ['', Infinity];
    const rest = Math.floor((seconds % size) / finerSize);
    return `${whole}${unit}${whole < 10 && rest > 0 ? `${rest}${finer}` : ''}`;
  }
  return '0s';
}

/** How long ago an RFC 3339 time was. */
export function age(time: string, now: number): string {
  return roughly(now - Date.parse(time));
}
