// Helm's range syntax. The `semver` package differs in commas, `!=`, `~>` and the pre-release rule.
import {
  compareNumbers,
  comparePrereleases,
  compareVersions,
  MAX_LENGTH,
  parseVersion,
  SUFFIX,
  type SemanticVersion,
} from './version';

export interface Range {
  text: string;
  includes(version: SemanticVersion): boolean;
}

interface Comparison {
  operator: string;
  /** Wildcards and missing parts are zero here. */
  bound: SemanticVersion;
  /** How many of major, minor and patch were given as numbers. */
  given: number;
}

const PART = String.raw`(?:\d+|[xX*])`;
const COMPARISON = new RegExp(String.raw`^(!=|[<>]=?|=[<>]?|~>?|\^|)v?(${PART}(?:\.${PART}){0,2})${SUFFIX}$`);

export function parseRange(text: string): Range | undefined {
  if (text.length > MAX_LENGTH) return undefined;
  const alternatives = text.split('||').map(parseAlternative);
  if (!alternatives.every((comparisons) => comparisons !== undefined)) return undefined;
  return { text, includes: (version) => alternatives.some((comparisons) => meetsAll(version, comparisons)) };
}

function parseAlternative(text: string): Comparison[] | undefined {
  const comparisons = text
    .replace(/([^\s,]+)\s+-\s+([^\s,]+)/g, '>=$1 <=$2')
    .replace(/([=<>~^])\s+(?=[\dvxX*])/g, '$1')
    .trim()
    .split(/\s*,\s*|\s+/)
    .map(parseComparison);
  return comparisons.every((comparison) => comparison !== undefined) ? comparisons : undefined;
}

function parseComparison(text: string): Comparison | undefined {
  const [, operator, parts, prerelease] = COMPARISON.exec(text) ?? [];
  if (operator === undefined || parts === undefined) return undefined;
  const numbers = /^[\d.]*/.exec(parts)?.[0].match(/\d+/g) ?? [];
  const bound = parseVersion((numbers.join('.') || '0') + (prerelease ? `-${prerelease}` : ''));
  return bound && { operator, bound, given: numbers.length };
}

function meetsAll(version: SemanticVersion, comparisons: Comparison[]): boolean {
  // Naming any pre-release opts in to all of them, not only to those of the same patch.
  const wantsPrereleases = comparisons.some(({ bound }) => bound.prerelease.length > 0);
  if (version.prerelease.length > 0 && !wantsPrereleases) return false;
  return comparisons.every((comparison) => meets(version, comparison));
}

function meets(version: SemanticVersion, { operator, bound, given }: Comparison): boolean {
  const order = compareVersions(version, bound);
  const orderOfFirst = (count: number): number => compareNumbers(version, bound, count);
  const isPartial = given === 1 || given === 2;
  const [major, minor, patch] = bound.numbers;

  switch (operator) {
    case '<':
      return order < 0;
    case '>=':
    case '=>':
      return order >= 0;
    case '>':
      return (isPartial ? orderOfFirst(given) : order) > 0;
    case '<=':
    case '=<':
      return (given === 3 ? order : orderOfFirst(given || 2)) <= 0;
    case '!=':
      if (given === 2) return orderOfFirst(2) !== 0 || comparePrereleases(version.prerelease, bound.prerelease) !== 0;
      return (isPartial ? orderOfFirst(1) : order) !== 0;
    case '^':
      if (major > 0n || given === 1) return order >= 0 && orderOfFirst(1) === 0;
      return order >= 0 && orderOfFirst(minor > 0n || given === 2 ? 2 : 3) === 0;
    case '~':
    case '~>':
      // Helm reads ~0.0.0 as "anything".
      if (given === 3 && major + minor + patch === 0n) return order >= 0;
      return order >= 0 && orderOfFirst(Math.min(given, 2)) === 0;
    default:
      return given === 3 ? order === 0 : order >= 0 && orderOfFirst(given) === 0;
  }
}

/** Whether Helm would let `range` select `version`. False if either is not valid. */
export function satisfies(version: string, range: string): boolean {
  const parsed = parseVersion(version);
  return parsed !== undefined && (parseRange(range)?.includes(parsed) ?? false);
}
