import { describe, expect, test } from 'vitest';
import { SchemaError } from './document';
import { specSchemaFrom } from './of-chart';
import { keepingStored } from './stored';
import { KEEP_UNKNOWN } from './structural';

const OPEN = { [KEEP_UNKNOWN]: true };
const ANY = { ...OPEN, nullable: true };
const STRING = { type: 'string' };
const draft = (n: number) => ({ $schema: `http://json-schema.org/draft-0${n}/schema#` });

function specOf(schema: object | string, files: Record<string, string> = {}, overrides = {}): any {
  const all = { 'values.schema.json': typeof schema === 'string' ? schema : JSON.stringify(schema), ...files };
  return specSchemaFrom(new Map(Object.entries(all).map(([path, text]) => [path, Buffer.from(text)])), overrides);
}

const fieldOf = (field: unknown, rest = {}) => specOf({ properties: { field }, ...rest }).properties.field;

test.for<[string, unknown, object]>([
  ['a type with null', { type: ['string', 'null'] }, { ...STRING, nullable: true }],
  ['a const', { const: 'a' }, { ...STRING, enum: ['a'] }],
  ['a choice of consts', { oneOf: [{ const: 1 }, { const: 2 }] }, { type: 'integer', enum: [1, 2] }],
  [
    'an enum with null',
    { enum: ['a', null] },
    { ...STRING, description: 'One of: "a".', allOf: [{ enum: ['a'] }], nullable: true },
  ],
  [
    'an integer or a string',
    {
      anyOf: [
        { type: 'integer', minimum: 1 },
        { ...STRING, pattern: '%$' },
      ],
    },
    { 'x-kubernetes-int-or-string': true, description: 'Takes: string, integer.', minimum: 1, pattern: '%$' },
  ],
  [
    'a new exclusive bound',
    { type: 'number', exclusiveMinimum: 0 },
    { type: 'number', minimum: 0, exclusiveMinimum: true },
  ],
  [
    'an old one',
    { type: 'number', maximum: 1, exclusiveMaximum: true },
    { type: 'number', maximum: 1, exclusiveMaximum: true },
  ],
  ['one with a fraction', { type: 'number', exclusiveMaximum: 1.5 }, { type: 'number', maximum: 1.5 }],
  ['bounds that are no int64', { type: 'integer', minimum: 0.5, maximum: 2 ** 64 }, { type: 'integer', minimum: 1 }],
  ['all of two ranges', { type: 'integer', allOf: [{ minimum: 1 }, { minimum: 3 }] }, { type: 'integer', minimum: 3 }],
  ['any of two ranges', { type: 'integer', anyOf: [{ minimum: 1 }, { minimum: 3 }] }, { type: 'integer', minimum: 1 }],
  [
    'any of two patterns',
    { ...STRING, anyOf: [{ pattern: '^a' }, { pattern: 'b$' }] },
    { ...STRING, pattern: '(?:^a)|(?:b$)' },
  ],
  ['a look-ahead', { ...STRING, pattern: '^(?!a)' }, STRING],
  ['a back-reference', { ...STRING, pattern: '(a)\\1' }, STRING],
  ['too long a repeat', { ...STRING, pattern: 'a{1001}' }, STRING],
  ['a format', { ...STRING, format: 'duration' }, STRING],
  ['a default', { ...STRING, title: 'Name', default: 'a' }, { ...STRING, description: 'Name\nDefault: "a".' }],
  [
    'unique scalars',
    { type: 'array', items: STRING, uniqueItems: true },
    { type: 'array', items: STRING, 'x-kubernetes-list-type': 'set' },
  ],
  ['unique anything', { type: 'array', uniqueItems: true }, { type: 'array', items: ANY }],
  ['a tuple', { type: 'array', prefixItems: [STRING], items: false }, { type: 'array', items: ANY }],
  ['a map', { type: 'object', additionalProperties: STRING }, { type: 'object', additionalProperties: STRING }],
  [
    'keys by pattern alone',
    { type: 'object', patternProperties: { '^a': STRING }, additionalProperties: false },
    { type: 'object', additionalProperties: STRING },
  ],
  [
    'keys by pattern beside named ones',
    { type: 'object', properties: { b: STRING }, patternProperties: { '^a': STRING }, additionalProperties: false },
    { type: 'object', properties: { b: STRING }, ...OPEN },
  ],
  [
    'a choice of closed objects',
    {
      type: 'object',
      oneOf: ['a', 'b'].map((key) => ({ properties: { [key]: STRING }, required: [key], additionalProperties: false })),
    },
    { type: 'object', properties: { a: STRING, b: STRING } },
  ],
  ['a condition', { type: 'object', if: { required: ['a'] }, then: { required: ['b'] } }, { type: 'object', ...OPEN }],
  ['a reference to another file', { $ref: 'https://schemas.example.com/pod.json' }, ANY],
  ['true', true, ANY],
])('%s', ([, field, expected]) => {
  expect(fieldOf(field)).toEqual(expected);
});

test('a const counts from draft 6 on', () => {
  const field = { ...STRING, const: 'a' };
  expect([4, 6].map((n) => fieldOf(field, draft(n)).enum)).toEqual([undefined, ['a']]);
});

test.for(['minimum": -', 'maximum": ', 'exclusiveMinimum": -', 'exclusiveMaximum": '])(
  'a bound beyond a double is left out: %#',
  (bound) => {
    const { properties } = specOf(`{"properties": {"a": {"type": "number", "${bound}1.79769313486232e308}}}`);
    expect(properties.a).toEqual({ type: 'number' });
  },
);

describe('a reference', () => {
  test.for([
    ['#/$defs/a~1b%20c', { $defs: { 'a/b c': STRING } }],
    ['#name', { definitions: { a: { ...STRING, $anchor: 'name' } } }],
    [
      'inner.json#/x',
      { $id: 'https://example.com/a.json', $defs: { a: { $id: 'inner.json', x: { $ref: '#/y' }, y: STRING } } },
    ],
  ] as const)('is followed to %s', ([$ref, rest]) => {
    expect(fieldOf({ $ref }, rest)).toEqual(STRING);
  });

  const $ref = '#/definitions/a';
  test.for<[string, object, object, string]>([
    ['an id in draft 4', draft(4), { id: 'inner', allOf: [{ $ref }] }, 'boolean'],
    ['an $id in draft 4', draft(4), { $id: 'inner', allOf: [{ $ref }] }, 'string'],
    ['an id in draft 7', draft(7), { id: 'inner', allOf: [{ $ref }] }, 'string'],
    ['an $id in draft 7', draft(7), { $id: 'inner', allOf: [{ $ref }] }, 'boolean'],
    ['an $id beside it in draft 7', draft(7), { $id: 'inner', $ref }, 'string'],
    ['an id with no draft', {}, { id: 'inner', allOf: [{ $ref }] }, 'string'],
    ['an $id beside it with no draft', {}, { $id: 'inner', $ref }, 'boolean'],
  ])('starts where Helm starts it, given %s', ([, root, field, type]) => {
    const inner = { ...field, definitions: { a: { type: 'boolean' } } };
    expect(fieldOf(inner, { ...root, definitions: { a: STRING } })).toEqual({ type });
  });

  test('has siblings that count only from draft 2019-09 on', () => {
    const [field, $defs] = [{ $ref: '#/$defs/a', maxLength: 3 }, { a: STRING }];
    expect(fieldOf(field, { $defs })).toEqual(STRING);
    expect(fieldOf(field, { $defs, $schema: 'https://json-schema.org/draft/2020-12/schema' }).maxLength).toBe(3);
  });

  test('that goes round is cut, and takes anything there', () => {
    const $defs = { tree: { type: 'object', properties: { child: { $ref: '#/$defs/tree' } } } };
    expect(fieldOf({ $ref: '#/$defs/tree' }, { $defs }).properties.child).toEqual(ANY);
  });

  test('that multiplies is followed only as deep as fits', () => {
    const description = 'long '.repeat(400);
    const level = (n: number) => ({
      type: 'object',
      description,
      properties: Object.fromEntries([...'abcdefgh'].map((key) => [key, { $ref: `#/$defs/${n + 1}` }])),
    });
    const $defs = { ...Array.from({ length: 20 }, (_, n) => level(n)), 20: { description } };
    const field = fieldOf({ $ref: '#/$defs/0' }, { $defs });
    expect(field.properties.a.type).toBe('object');
    expect(JSON.stringify(field).length).toBeLessThan(800_000);
  });
});

describe('what the chart or the entry supplies', () => {
  const auth = { type: 'object', required: ['user', 'password'], properties: { user: STRING, password: STRING } };
  const schema = { required: ['auth'], properties: { auth } };
  const defaults = { 'values.yaml': 'auth: {user: app}' };

  test('is not required, but what it lacks is', () => {
    expect(specOf(schema, defaults)).toMatchObject({
      required: ['auth'],
      properties: { auth: { required: ['password'] } },
    });
    expect(JSON.stringify(specOf(schema, defaults, { auth: { password: 'hunter2' } }))).not.toMatch(/required|hunter2/);
  });

  test('can be taken away by a null', () => {
    const { user, password } = specOf(schema, defaults).properties.auth.properties;
    expect([user.nullable, password.nullable]).toEqual([true, undefined]);
  });

  test('reaches into a map, and not into a list', () => {
    const map = { type: 'object', additionalProperties: auth };
    const { properties } = specOf(
      { properties: { map, list: { type: 'array', items: auth } } },
      { 'values.yaml': 'map: {a: {user: x}}\nlist: [{user: x}]' },
    );
    expect([properties.map.additionalProperties.required, properties.list.items.required]).toEqual([
      ['password'],
      auth.required,
    ]);
  });

  test('includes all below a subchart, and the globals', () => {
    const files = {
      'Chart.yaml': 'dependencies: [{name: postgresql, alias: auth}]',
      'charts/my-redis-1.2.3-rc.1.tgz': '',
    };
    const spec = specOf({ ...schema, additionalProperties: false }, files);
    expect(Object.keys(spec.properties).sort()).toEqual(['auth', 'global', 'my-redis']);
    expect(JSON.stringify(spec)).not.toContain('required');
  });
});

test('no schema takes anything, and a byte order mark is skipped', () => {
  expect(specOf('')).toMatchObject({ type: 'object', ...OPEN });
  expect(specOf('\uFEFF{"required": ["a"]}').required).toEqual(['a']);
});

test.for([
  ['{"default": hunter2}', 'values.schema.json is not JSON'],
  ['{"properties": {"a": {"required": true}}}', 'at #/properties/a, has a bad required'],
  [
    '{"properties": {"a": {"$ref": "#/nowhere"}}}',
    'at #/properties/a, has a $ref to something that is not in the file',
  ],
  ['{"properties": {"a": "string"}}', 'at #, has something other than a schema'],
  ['{"type": "array"}', 'does not allow an object'],
  ['['.repeat(500) + ']'.repeat(500), 'nests more than'],
])('a broken schema says where: %#', ([text, message]) => {
  expect(() => specOf(text)).toThrow(SchemaError);
  expect(() => specOf(text)).toThrow(message);
});

test('a schema stays open just where a stored value would be dropped', () => {
  const closed = { type: 'object', properties: { a: STRING } };
  const schema = { type: 'object', properties: { one: closed, list: { type: 'array', items: closed } } };
  expect(keepingStored(schema, [{ one: { a: 'x' }, list: [{ b: 1 }] }, undefined])).toEqual({
    type: 'object',
    properties: { one: closed, list: { type: 'array', items: { ...closed, ...OPEN } } },
  });
});

const SET = { type: 'array', items: STRING, 'x-kubernetes-list-type': 'set' };
const MAP = { type: 'object', additionalProperties: STRING };

test.for<[string, object, unknown, object]>([
  ['an object, and is an int-or-string', { 'x-kubernetes-int-or-string': true }, { a: 1 }, OPEN],
  ['a list with a null, and is a set', SET, ['a', null], SET],
  ['a list of objects, and is a map', MAP, [{ name: 'a' }], { ...MAP, ...OPEN }],
  ['lists of objects, and is a string', STRING, [[{ name: 'a' }]], { ...STRING, ...OPEN }],
  ['a list of scalars, and is a string', STRING, ['a'], STRING],
])('a value is kept, in a schema that a CRD may have, where it was %s', ([, schema, stored, expected]) => {
  expect(keepingStored(schema, [stored])).toEqual(expected);
});

test('a stored null is not dropped either', () => {
  const schema = { type: 'object', properties: { a: STRING, b: STRING } };
  expect(keepingStored(schema, [{ a: null, b: 'x' }]).properties).toEqual({
    a: { ...STRING, nullable: true },
    b: STRING,
  });
});
