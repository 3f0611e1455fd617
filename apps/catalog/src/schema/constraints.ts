import type { OpenApiSchema } from '@belay/api';
import { RE2JS } from 're2js';
import type { Keywords, SchemaType } from './document';
import { fold, intersection, listedIn, typeOf, union, type SchemaRule } from './rule';

// Each of these gives the tightest bounds that still take all that any branch of the rule takes.

const NUMERIC: SchemaType[] = ['integer', 'number'];

/** The greatest lower bound that `read` finds, or minus infinity. An upper bound is found as its negative. */
function floor(
  rule: SchemaRule,
  types: SchemaType[],
  read: (keywords: Keywords) => (number | boolean | undefined)[],
): number {
  const greatest = (bounds: number[]): number => bounds.reduce((a, b) => Math.max(a, b), -Infinity);
  return fold(rule, types, {
    leaf: (keywords) => greatest(read(keywords).filter((bound) => typeof bound === 'number')),
    all: greatest,
    any: (bounds) => bounds.reduce((a, b) => Math.min(a, b), Infinity),
  });
}

/** Whether every branch of the rule asks for what `leaf` finds. */
function holds(rule: SchemaRule, types: SchemaType[], leaf: (keywords: Keywords) => boolean): boolean {
  return fold(rule, types, { leaf, all: (parts) => parts.includes(true), any: (each) => !each.includes(false) });
}

const negative = (bound: number | boolean | undefined): number | undefined =>
  typeof bound === 'number' ? -bound : undefined;

const SIZES = {
  string: ['minLength', 'maxLength'],
  array: ['minItems', 'maxItems'],
  object: ['minProperties', 'maxProperties'],
} as const;

export function sizeLimits(rule: SchemaRule, type: keyof typeof SIZES): OpenApiSchema {
  const [min, max] = SIZES[type];
  const least = floor(rule, [type], (keywords) => [keywords[min]]);
  const most = 0 - floor(rule, [type], (keywords) => [negative(keywords[max])]);
  return { ...(Number.isSafeInteger(least) && { [min]: least }), ...(Number.isSafeInteger(most) && { [max]: most }) };
}

export function numberLimits(rule: SchemaRule, isWhole: boolean): OpenApiSchema {
  const step = fold<number[]>(rule, NUMERIC, {
    leaf: ({ multipleOf }) => (multipleOf && Number.isSafeInteger(multipleOf) && multipleOf > 0 ? [multipleOf] : []),
    all: union,
    any: intersection,
  })[0];
  return {
    ...limit(rule, isWhole, 'minimum', 'exclusiveMinimum'),
    ...limit(rule, isWhole, 'maximum', 'exclusiveMaximum'),
    ...(step && { multipleOf: step }),
  };
}

function limit(
  rule: SchemaRule,
  isWhole: boolean,
  key: 'minimum' | 'maximum',
  flag: `exclusiveM${'in' | 'ax'}imum`,
): OpenApiSchema {
  const signed = key === 'minimum' ? (bound?: number | boolean) => bound : negative;
  const bound = floor(rule, NUMERIC, (keywords) => [signed(keywords[key]), signed(keywords[flag])]);
  if (!(Math.abs(bound) <= Number.MAX_SAFE_INTEGER)) return {};
  // The API server cuts the fraction off a bound before it compares an integer with it.
  const isExclusive =
    Number.isInteger(bound) &&
    holds(rule, NUMERIC, (keywords) => {
      const exclusive = signed(keywords[flag] === true ? keywords[key] : keywords[flag]);
      return typeof exclusive === 'number' && exclusive >= bound;
    });
  const rounded = isWhole ? Math.ceil(bound) : bound;
  return { [key]: key === 'minimum' ? rounded + 0 : 0 - rounded, ...(isExclusive && { [flag]: true }) };
}

/**
 * A value must match all of the returned patterns. A pattern that Go cannot compile would have the whole CRD refused,
 * and is left out.
 */
export function patternsOf(rule: SchemaRule): string[] {
  const patterns = fold<string[]>(rule, ['string'], {
    leaf: ({ pattern }) => (pattern && isForGo(pattern) ? [pattern] : []),
    all: union,
    any: (branches) => {
      if (branches.length === 1) return branches.flat();
      return branches.every(([first]) => first) ? [branches.map(([first]) => `(?:${first})`).join('|')] : [];
    },
  });
  return patterns.filter((pattern) => pattern && isForGo(pattern));
}

function isForGo(pattern: string): boolean {
  try {
    RE2JS.compile(pattern);
    return true;
  } catch {
    return false;
  }
}

export function isUnique(rule: SchemaRule): boolean {
  return holds(rule, ['array'], ({ uniqueItems = false }) => uniqueItems);
}

/** Every value but null that the rule takes, if those are a list of scalars. */
export function valuesOf(rule: SchemaRule, types: readonly SchemaType[]): unknown[] | undefined {
  // A listed object would be compared with the values after the chart's defaults are merged in.
  if (types.includes('object') || types.includes('array')) return undefined;
  const lists = types.map((type) =>
    fold<unknown[] | undefined>(rule, [type], {
      leaf: (keywords) => listedIn(keywords)?.filter((value) => typeOf(value) === type),
      all: (parts) => (parts.some(Boolean) ? intersection(parts.filter((part) => part !== undefined)) : undefined),
      any: (branches) => (branches.every((branch) => branch !== undefined) ? union(branches) : undefined),
    }),
  );
  const complete = lists.map((list, at) => list ?? (types[at] === 'boolean' ? [true, false] : undefined));
  return lists.some(Boolean) && complete.every((list) => list !== undefined) ? union(complete) : undefined;
}
