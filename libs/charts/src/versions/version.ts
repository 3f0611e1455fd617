/** A version as Helm reads it. Build metadata takes no part in ordering, so it is not kept. */
export interface SemanticVersion {
  /** Major, minor and patch. Helm allows 64 bits, and some charts put a timestamp there. */
  numbers: readonly [bigint, bigint, bigint];
  prerelease: readonly string[];
}

const IDENTIFIERS = String.raw`[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*`;
/** Matches a pre-release and build metadata, and captures the pre-release. */
export const SUFFIX = String.raw`(?:-(${IDENTIFIERS}))?(?:\+${IDENTIFIERS})?`;
export const MAX_LENGTH = 256;

const VERSION = new RegExp(String.raw`^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?${SUFFIX}$`);

/** Like Helm, accepts a `v` prefix, leading zeros and missing parts. */
export function parseVersion(text: string): SemanticVersion | undefined {
  const match = text.length <= MAX_LENGTH ? VERSION.exec(text) : null;
  if (!match) return undefined;
  const numbers = [BigInt(match[1] ?? 0), BigInt(match[2] ?? 0), BigInt(match[3] ?? 0)] as const;
  const prerelease = match[4]?.split('.') ?? [];
  if (numbers.some((number) => number >= 2n ** 64n) || prerelease.some((part) => /^0\d+$/.test(part))) return undefined;
  return { numbers, prerelease };
}

/** True for `1.2.3` and `v1.2.3-rc.1`; false for ranges, which include `1.2`. */
export function isExactVersion(version: string): boolean {
  return /^v?\d+\.\d+\.\d/.test(version) && parseVersion(version) !== undefined;
}

/** A version that a server sent, as a message may show it. */
export function numbersOf(version: string): string {
  return parseVersion(version)?.numbers.join('.') ?? '';
}

export function isPrerelease(version: string): boolean {
  return (parseVersion(version)?.prerelease.length ?? 0) > 0;
}

export function compareVersions(a: SemanticVersion, b: SemanticVersion): number {
  return compareNumbers(a, b, 3) || comparePrereleases(a.prerelease, b.prerelease);
}

/** Compares only the first `count` of major, minor and patch. */
export function compareNumbers(a: SemanticVersion, b: SemanticVersion, count: number): number {
  for (const index of [0, 1, 2] as const) {
    if (index < count && a.numbers[index] !== b.numbers[index]) return order(a.numbers[index], b.numbers[index]);
  }
  return 0;
}

export function comparePrereleases(a: readonly string[], b: readonly string[]): number {
  // A release is newer than its pre-releases.
  if (a.length === 0 || b.length === 0) return b.length - a.length;
  for (const [index, part] of a.entries()) {
    const other = b[index];
    if (other === undefined) return 1;
    if (part !== other) return compareIdentifiers(part, other);
  }
  return a.length - b.length;
}

function compareIdentifiers(a: string, b: string): number {
  const [aIsNumber, bIsNumber] = [/^\d+$/.test(a), /^\d+$/.test(b)];
  if (aIsNumber && bIsNumber) return order(BigInt(a), BigInt(b));
  if (aIsNumber || bIsNumber) return aIsNumber ? -1 : 1;
  return order(a, b);
}

function order<T extends bigint | string>(a: T, b: T): number {
  return Number(a > b) - Number(a < b);
}
