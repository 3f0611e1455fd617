import { isValues } from '@belay/values';
import { TYPES, type Document, type Keywords, type SchemaType } from './document';

/**
 * What a schema asks of one value, with its references followed. `oneOf` counts as `anyOf`, and `not` and `if` as
 * nothing: whatever is read from a rule errs toward accepting.
 */
export type SchemaRule = { all: SchemaRule[] } | { any: SchemaRule[] } | Leaf;

interface Leaf {
  keywords: Keywords;
  /** Expands one of its subschemas. */
  sub: (node: unknown) => SchemaRule;
}

const ANYTHING: SchemaRule = { all: [] };
const NOTHING: SchemaRule = { any: [] };
const MAX_TRAIL = 200;
const CATCH_ALL = /^\^?(\.\*\$?)?$/;

/** `spend` is told of each subschema that is expanded, and throws to stop references that multiply. */
export function ruleOf(document: Document, spend: (keywords: Keywords) => void): SchemaRule {
  const expand = (node: unknown, trail: readonly object[]): SchemaRule => {
    if (typeof node === 'boolean') return node ? ANYTHING : NOTHING;
    if (!isValues(node)) throw document.broken(trail.at(-1), 'has something other than a schema where one belongs');
    // A CRD cannot refer to itself, so what lies beyond one turn of a cycle is left to Helm.
    if (trail.includes(node) || trail.length > MAX_TRAIL) return ANYTHING;
    const sub = (child: unknown): SchemaRule => expand(child, [...trail, node]);
    const keywords = document.keywords(node);
    spend(keywords);
    const { $ref, allOf = [], anyOf, oneOf, description, title } = keywords;
    const referred = $ref === undefined ? [] : [sub(document.resolve(node, $ref))];
    if ($ref !== undefined && !document.heedsSiblings) {
      return { all: [{ keywords: { description, title, default: keywords.default }, sub }, ...referred] };
    }
    const choices = [anyOf, oneOf].flatMap((branches) => (branches ? { any: branches.map(sub) } : []));
    return { all: [{ keywords, sub }, ...referred, ...allOf.map(sub), ...choices] };
  };
  return expand(document.root, []);
}

export function leavesOf(rule: SchemaRule): Keywords[] {
  return 'keywords' in rule ? [rule.keywords] : ('all' in rule ? rule.all : rule.any).flatMap(leavesOf);
}

export function typesOf(rule: SchemaRule): SchemaType[] {
  return TYPES.filter((type) => permits(rule, type));
}

/** Here `number` is one with a fraction, so that no value has two types. */
export function typeOf(value: unknown): SchemaType {
  if (value === null) return 'null';
  if (Number.isInteger(value)) return 'integer';
  return Array.isArray(value) ? 'array' : (typeof value as SchemaType);
}

export function listedIn(keywords: Keywords): unknown[] | undefined {
  return keywords.const === undefined ? keywords.enum : [keywords.const];
}

function permits(rule: SchemaRule, type: SchemaType): boolean {
  if ('all' in rule) return rule.all.every((part) => permits(part, type));
  if ('any' in rule) return rule.any.some((branch) => permits(branch, type));
  const { type: stated = TYPES } = rule.keywords;
  const named: readonly SchemaType[] = typeof stated === 'string' ? [stated] : stated;
  const isNamed = named.includes(type) || (type === 'integer' && named.includes('number'));
  return isNamed && (listedIn(rule.keywords)?.some((value) => typeOf(value) === type) ?? true);
}

export interface Fold<T> {
  leaf: (keywords: Keywords, sub: Leaf['sub']) => T;
  all: (parts: T[]) => T;
  any: (branches: T[]) => T;
}

/** Sums up what a rule asks of values of these types. A branch that takes none of them has no say. */
export function fold<T>(rule: SchemaRule, types: readonly SchemaType[], how: Fold<T>): T {
  if ('keywords' in rule) return how.leaf(rule.keywords, rule.sub);
  if ('all' in rule) return how.all(rule.all.map((part) => fold(part, types, how)));
  const branches = rule.any.filter((branch) => types.some((type) => permits(branch, type)));
  return how.any(branches.map((branch) => fold(branch, types, how)));
}

function below(rule: SchemaRule, type: SchemaType, leaf: Fold<SchemaRule>['leaf']): SchemaRule {
  return fold(rule, [type], { leaf, all: (all) => ({ all }), any: (any) => ({ any }) });
}

/** The rule for the value of an object's key or, with no key, of any key that `keysOf` does not list. */
export function ruleOfKey(rule: SchemaRule, key?: string): SchemaRule {
  return below(rule, 'object', ({ properties = {}, patternProperties = {}, additionalProperties = true }, sub) => {
    if (key !== undefined && Object.hasOwn(properties, key)) return sub(properties[key]);
    const patterns = Object.entries(patternProperties);
    const forAll = patterns.find(([pattern]) => CATCH_ALL.test(pattern));
    return forAll ? sub(forAll[1]) : { any: [...patterns.map(([, node]) => node), additionalProperties].map(sub) };
  });
}

export function ruleOfItems(rule: SchemaRule): SchemaRule {
  return below(rule, 'array', ({ items = true, prefixItems }, sub) =>
    Array.isArray(items) || prefixItems !== undefined ? ANYTHING : sub(items),
  );
}

export function keysOf(rule: SchemaRule): string[] {
  const leaf = ({ properties = {} }: Keywords): string[] => Object.keys(properties);
  return fold(rule, ['object'], { leaf, all: union, any: union });
}

export function requiredBy(rule: SchemaRule): string[] {
  return fold(rule, ['object'], { leaf: ({ required = [] }) => required, all: union, any: intersection });
}

export function union<T>(lists: T[][]): T[] {
  return [...new Set(lists.flat())];
}

export function intersection<T>([first = [], ...others]: T[][]): T[] {
  return first.filter((item) => others.every((list) => list.includes(item)));
}
