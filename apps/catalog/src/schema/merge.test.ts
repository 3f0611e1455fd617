import { expect, test } from 'vitest';
import { ANY_VALUES, mergeSchemas } from './merge';
import { specSchemaFrom } from './of-chart';
import { KEEP_UNKNOWN } from './structural';

const ANY = { [KEEP_UNKNOWN]: true, nullable: true };
const [STRING, INTEGER] = [{ type: 'string' }, { type: 'integer' }];
const closed = (properties, more = {}) => ({ type: 'object', properties, ...more });
const open = (properties) => closed(properties, { [KEEP_UNKNOWN]: true });
const map = (additionalProperties) => ({ type: 'object', additionalProperties });

// prettier-ignore
test.for([
  ['what both say', { ...INTEGER, maximum: 5, description: 'New.' }, { ...INTEGER, maximum: 5 }, { ...INTEGER, maximum: 5, description: 'New.' }],
  ['a limit that has changed', { ...INTEGER, maximum: 5 }, { ...INTEGER, maximum: 9, nullable: true }, { ...INTEGER, nullable: true }],
  ['a type that has changed', STRING, INTEGER, ANY],
  ['the items of a list', { type: 'array', items: STRING, 'x-kubernetes-list-type': 'set' }, { type: 'array', items: INTEGER }, { type: 'array', items: ANY }],
  ['a key that was renamed', closed({ b: STRING }, { required: ['b'] }), closed({ a: STRING }, { required: ['a'] }), closed({ a: STRING, b: STRING })],
  ['a key that both require', closed({ a: STRING, b: STRING }, { required: ['a', 'b'] }), closed({ a: STRING }, { required: ['a'] }), closed({ a: STRING, b: STRING }, { required: ['a'] })],
  ['a key that one leaves open', closed({ a: STRING }), open({}), open({ a: ANY })],
  ['two maps', map(STRING), map(INTEGER), map(ANY)],
  ['a map that got named keys', closed({ a: STRING }), map(STRING), ANY_VALUES],
])('the schema for two charts takes the values of each: %s', ([, newer, older, expected]) => {
  expect(mergeSchemas([closed({ field: newer }), closed({ field: older })])).toEqual(closed({ field: expected }));
});

test('two schemas that together would not fit a CRD take any values', () => {
  const large = (key) => closed({ [key]: { ...STRING, description: 'x'.repeat(500_000) } });
  expect(mergeSchemas([large('a'), large('b')])).toBe(ANY_VALUES);
});

test.for([
  [{}, ['name', 'auth']],
  [{ values: { name: '${instance.name}' } }, ['auth']],
  [{ valuesFrom: [{ targetPath: 'auth.password' }] }, ['name']],
  [{ valuesFrom: [{}] }, undefined],
])('an instance need not have what the template %j supplies', ([template, required]) => {
  const schema = { required: ['name', 'auth'], properties: { auth: { type: 'object', required: ['password'] } } };
  const files = new Map([['values.schema.json', Buffer.from(JSON.stringify(schema))]]);
  expect(specSchemaFrom(files, {}, template).required).toEqual(required);
});
