import type { OpenApiSchema } from '@belay/api';
import { isUnique, numberLimits, patternsOf, sizeLimits, valuesOf } from './constraints';
import { SchemaError, TYPES, type Document, type SchemaType } from './document';
import { keysOf, leavesOf, requiredBy, ruleOf, ruleOfItems, ruleOfKey, typesOf, union, type SchemaRule } from './rule';
import { Supplied } from './supplied';

export const KEEP_UNKNOWN = 'x-kubernetes-preserve-unknown-fields';
export const INT_OR_STRING = 'x-kubernetes-int-or-string';
export const ANYTHING: OpenApiSchema = { [KEEP_UNKNOWN]: true, nullable: true };

/** etcd stores 1.5 MiB, and the CRD has more in it than this. */
export const MAX_BYTES = 800_000;
const MAX_EXPANSIONS = 20_000;
/** How many levels of the values are checked, if that fits. */
const MAX_DEPTH = 32;
const MAX_DESCRIPTION = 2000;

/** A structural schema has one type or none. With none, each other type is shut out by limits that nothing meets. */
const SHUT_OUT: Partial<Record<SchemaType, OpenApiSchema>> = {
  string: { minLength: 1, maxLength: 0 },
  boolean: { not: { enum: [true, false] } },
  array: { minItems: 1, maxItems: 0 },
  object: { minProperties: 1, maxProperties: 0 },
};

class TooLarge extends Error {}

/**
 * The schema of an instance's `spec`. It takes all that Helm would take once `supplied` is merged in, and refuses as
 * much of the rest as a CRD can say. It has no defaults: stored in an instance, they would outlive the chart's.
 */
export function toStructural(document: Document, supplied: Supplied): OpenApiSchema {
  const whole = downTo(MAX_DEPTH, document, supplied);
  if (whole) return whole;
  // The depth grows from 1, because the attempts that fail cost the most.
  let best: OpenApiSchema | undefined;
  for (let depth = 1, next; (next = downTo(depth, document, supplied)); depth++) best = next;
  if (!best) throw new SchemaError('values.schema.json is too large for a CRD, even its top level alone');
  return best;
}

/** Returns undefined if the schema of that depth does not fit a CRD. */
function downTo(depth: number, document: Document, supplied: Supplied): OpenApiSchema | undefined {
  let [expansions, prose] = [0, 0];
  try {
    const rule = ruleOf(document, ({ description = '' }) => {
      prose += Math.min(description.length, MAX_DESCRIPTION);
      if (++expansions > MAX_EXPANSIONS || prose > 2 * MAX_BYTES) throw new TooLarge();
    });
    if (!typesOf(rule).includes('object')) throw document.broken(undefined, 'does not allow an object');
    const description = describe(rule, []) ?? 'The values of the chart.';
    const schema = { type: 'object', description, ...objectPart(rule, supplied, depth) };
    return Buffer.byteLength(JSON.stringify(schema)) <= MAX_BYTES ? schema : undefined;
  } catch (error) {
    if (error instanceof TooLarge) return undefined;
    throw error;
  }
}

function convert(rule: SchemaRule, supplied: Supplied, depth: number): OpenApiSchema {
  const permitted = typesOf(rule);
  const types: SchemaType[] = permitted.filter((type) => type !== 'null');
  // A null takes the chart's default away, before Helm looks at the schema.
  const nullable = permitted.includes('null') || supplied.isSomething;
  const has = (type: SchemaType): boolean => types.includes(type);
  const typing = typingOf(types);
  const values = types.length > 0 ? valuesOf(rule, types) : [];
  const [pattern, ...patterns] = has('string') ? patternsOf(rule) : [];
  const allOf = [
    ...patterns.map((each) => ({ pattern: each })),
    // The API server holds a null against `enum` even where it is allowed, but not against `allOf`.
    ...(values?.length && nullable ? [{ enum: values }] : []),
  ];
  const description = describe(rule, [
    typing.type === undefined && !values && types.length < TYPES.length - 1 && `Takes: ${types.join(', ')}.`,
    values?.length !== 0 && nullable && values && `One of: ${values.map((value) => JSON.stringify(value)).join(', ')}.`,
    supplied.isOverridden && 'The catalog entry sets this, and a value given here is ignored.',
  ]);
  return {
    ...(description && { description }),
    ...(has('string') && sizeLimits(rule, 'string')),
    ...(pattern && { pattern }),
    ...((has('integer') || has('number')) && numberLimits(rule, !has('number'))),
    ...(has('array') && arrayPart(rule, depth, typing.type !== undefined)),
    ...(has('object') && objectPart(rule, supplied, depth)),
    ...typing,
    ...(typing.type === undefined && !values && shutOutAllBut(types)),
    ...(values && (values.length === 0 ? { not: {} } : !nullable && { enum: values })),
    ...(allOf.length > 0 && { allOf }),
    ...(nullable && { nullable }),
  };
}

function typingOf(types: readonly SchemaType[]): OpenApiSchema {
  const all = types.join();
  if (all === 'string,integer') return { [INT_OR_STRING]: true };
  if (all === 'integer,number') return { type: 'number' };
  return types.length === 1 ? { type: all } : { [KEEP_UNKNOWN]: true };
}

function shutOutAllBut(types: readonly SchemaType[]): OpenApiSchema {
  if (types.join() === 'string,integer') return {};
  const numbers = types.includes('integer') || types.includes('number') ? {} : { minimum: 1, maximum: 0 };
  return TYPES.filter((type) => !types.includes(type)).reduce((all, type) => ({ ...all, ...SHUT_OUT[type] }), numbers);
}

/** Below the depth that fits, and where the chart says nothing, anything goes. */
function convertBelow(rule: SchemaRule, supplied: Supplied, depth: number): OpenApiSchema | undefined {
  if (depth === 0 || (leavesOf(rule).length === 0 && typesOf(rule).length > 0)) return undefined;
  return convert(rule, supplied, depth - 1);
}

function arrayPart(rule: SchemaRule, depth: number, isTyped: boolean): OpenApiSchema {
  // Helm replaces a list whole, so no default reaches into one.
  const items = convertBelow(ruleOfItems(rule), Supplied.NOTHING, depth) ?? (isTyped ? ANYTHING : undefined);
  // `uniqueItems` is forbidden in a CRD. A set says the same of scalars.
  const isSet = isTyped && isUnique(rule) && ['string', 'integer'].includes(items?.type ?? '') && !items?.nullable;
  return { ...sizeLimits(rule, 'array'), ...(items && { items }), ...(isSet && { 'x-kubernetes-list-type': 'set' }) };
}

function objectPart(rule: SchemaRule, supplied: Supplied, depth: number): OpenApiSchema {
  if (depth === 0) return { [KEEP_UNKNOWN]: true };
  const others = ruleOfKey(rule);
  const isClosed = typesOf(others).length === 0;
  const declared = keysOf(rule);
  const missing = requiredBy(rule).filter((key) => !supplied.at(key).isSomething);
  const limits = supplied.isSomething ? {} : sizeLimits(rule, 'object');
  // A CRD may have named keys, or one schema for all keys, but not both.
  const ofAll = declared.length === 0 && !isClosed && convertBelow(others, supplied.at(), depth);
  if (ofAll) return { ...limits, additionalProperties: ofAll, ...(missing.length > 0 && { required: missing }) };

  const properties = new Map<string, OpenApiSchema>();
  // Helm decides about a key that the chart has and its schema forbids: a subchart's, or one that a null takes away.
  for (const key of isClosed ? supplied.keys : missing) properties.set(key, ANYTHING);
  for (const key of declared)
    properties.set(key, convertBelow(ruleOfKey(rule, key), supplied.at(key), depth) ?? ANYTHING);
  const incomplete = declared.filter((key) => supplied.at(key).isObject && properties.get(key)?.required);
  const required = union([missing, incomplete]);
  return {
    ...limits,
    ...(properties.size > 0 && { properties: Object.fromEntries(properties) }),
    ...(required.length > 0 && { required }),
    ...(!isClosed && { [KEEP_UNKNOWN]: true }),
  };
}

function describe(rule: SchemaRule, notes: (string | false | undefined)[]): string | undefined {
  const leaves = leavesOf(rule);
  const text = leaves.find((each) => each.description)?.description ?? leaves.find((each) => each.title)?.title;
  const fallback = leaves.find((each) => ['string', 'number', 'boolean'].includes(typeof each.default))?.default;
  const lines = [text, ...notes, fallback !== undefined && `Default: ${JSON.stringify(fallback)}.`];
  return lines.flatMap((line) => (line ? line.slice(0, MAX_DESCRIPTION) : [])).join('\n') || undefined;
}
