/** One result, and what it should be. */
export interface Figure {
  measure: string;
  value: number;
  /** As in `×` or ` MB`. */
  unit: string;
  /** A figure without one is only reported. */
  target?: { atLeast: number } | { atMost: number };
  /** What the value was worked out from. */
  detail: string;
}

export function isMet({ value, target }: Pick<Required<Figure>, 'value' | 'target'>): boolean {
  return 'atLeast' in target ? value >= target.atLeast : value <= target.atMost;
}

export function median(samples: readonly number[]): number {
  const sorted = samples.toSorted((a, b) => a - b);
  const [low, high] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  if (low === undefined || high === undefined) throw new RangeError('Nothing was measured.');
  return (low + high) / 2;
}

/** In milliseconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Three significant digits, or all that a whole number has. */
export function digits(value: number): string {
  return (value >= 100 ? Math.round(value) : Number(value.toPrecision(3))).toLocaleString('en-US');
}
