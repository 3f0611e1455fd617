import { createHash } from 'node:crypto';

/** Makes random choices that depend only on a seed. */
export class Random {
  private drawn = 0;

  constructor(private readonly seed: number) {}

  /** From 0 up to, and not including, `limit`. */
  below(limit: number): number {
    return createHash('sha256').update(`${this.seed} ${this.drawn++}`).digest().readUInt32BE() % limit;
  }

  chance(percent: number): boolean {
    return this.below(100) < percent;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T;
  }
}
