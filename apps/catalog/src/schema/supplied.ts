import { isValues } from '@belay/values';

/** Stands for values that a subchart may bring: any at all. */
export const UNKNOWN = Symbol('unknown');

/** What Helm will find at one place in the values even if the instance says nothing there. */
export class Supplied {
  static readonly NOTHING = new Supplied([], [], false);

  private constructor(
    private readonly defaults: readonly unknown[],
    private readonly overrides: readonly unknown[],
    /** False below a key that is not known, where these are only the values of its siblings. */
    private readonly isCertain: boolean,
  ) {}

  static by(defaults: readonly unknown[], overrides: unknown): Supplied {
    return new Supplied(defaults, [overrides], true);
  }

  get isSomething(): boolean {
    return this.defaults.length + this.overrides.length > 0;
  }

  /** The instance's value is replaced whole. */
  get isOverridden(): boolean {
    return this.isCertain && this.overrides.some((value) => !isValues(value));
  }

  /** Helm will check an object here, whether or not the instance has one. */
  get isObject(): boolean {
    return this.isCertain && !this.isOverridden && [...this.defaults, ...this.overrides].some(isValues);
  }

  get keys(): string[] {
    return [...this.defaults, ...this.overrides].filter(isValues).flatMap(Object.keys);
  }

  /** What is supplied below a key or, with no key, below any key. */
  at(key?: string): Supplied {
    const children = (value: unknown): unknown[] => {
      if (value === UNKNOWN) return [UNKNOWN];
      if (!isValues(value)) return [];
      if (key === undefined) return Object.values(value);
      return Object.hasOwn(value, key) ? [value[key]] : [];
    };
    // Nothing of the instance's is left below an override, so nothing can be missing there.
    const defaults = this.overrides.every(isValues) ? this.defaults.flatMap(children) : [UNKNOWN];
    return new Supplied(defaults, this.overrides.flatMap(children), this.isCertain && key !== undefined);
  }
}
