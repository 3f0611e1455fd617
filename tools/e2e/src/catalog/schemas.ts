import fc from 'fast-check';

// Few keys and few scalars, so that a random value often fits a random schema.

const key = fc.constantFrom('a', 'b', 'c');
const scalar = fc.constantFrom<unknown>(null, true, false, 0, 1, 2, -1, 0.5, 1.5, '', 'a', 'ab', '50%');
const bound = fc.constantFrom(-0.5, 0, 1, 1.5, 2);
const size = fc.constantFrom(0, 1, 2);
const type = fc.constantFrom('string', 'integer', 'number', 'boolean', 'array', 'object', 'null');
const some = <T>(item: fc.Arbitrary<T>): fc.Arbitrary<T[]> => fc.uniqueArray(item, { minLength: 1, maxLength: 3 });

export function anyValue(depth = 2): fc.Arbitrary<unknown> {
  if (depth === 0) return scalar;
  const inner = anyValue(depth - 1);
  return fc.oneof(scalar, fc.array(inner, { maxLength: 2 }), fc.dictionary(key, inner, { noNullPrototype: true }));
}

export function anySchema(depth = 2): fc.Arbitrary<object> {
  const inner = depth === 0 ? fc.constant({}) : anySchema(depth - 1);
  const keywords: Record<string, fc.Arbitrary<unknown>> = {
    enum: some(scalar),
    const: scalar,
    minimum: bound,
    maximum: bound,
    exclusiveMinimum: bound,
    exclusiveMaximum: bound,
    minLength: size,
    pattern: fc.constantFrom('^a', '%$'),
    items: inner,
    maxItems: size,
    uniqueItems: fc.boolean(),
    required: some(key),
    minProperties: size,
    maxProperties: size,
    additionalProperties: fc.oneof(fc.constant(false), inner),
    patternProperties: fc.dictionary(fc.constantFrom('^[ab]', '.*'), inner),
    allOf: some(inner),
    anyOf: some(inner),
    oneOf: some(inner),
    not: inner,
  };
  const keyword = fc.oneof(
    ...Object.entries(keywords).map(([name, value]) => value.map((each) => [name, each] as const)),
  );
  const common = fc.record(
    { type: fc.oneof(type, some(type)), properties: fc.dictionary(key, inner) },
    { requiredKeys: [] },
  );
  return fc
    .tuple(common, fc.array(keyword, { maxLength: 3 }))
    .map(([base, more]) => ({ ...base, ...Object.fromEntries(more) }));
}
