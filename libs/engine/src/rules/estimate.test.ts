import { expect, test } from 'vitest';
import { estimateApply } from './estimate';

const item = (name: string) => `k:{"name":"${name}"}`;
const whole = { '.': {}, 'f:name': {} };

test.each([
  ['sets a field, and leaves a default', { a: 1, d: 1 }, { a: 2 }, { 'f:a': {} }, {}, { a: 2, d: 1 }],
  ['removes what Helm alone held', { a: 1, b: 1 }, { a: 1 }, { 'f:a': {}, 'f:b': {} }, {}, { a: 1 }],
  ['leaves what another manager holds too', { b: 1 }, {}, { 'f:b': {} }, { 'f:b': {} }, { b: 1 }],
  ['removes a map that it empties', { m: { a: 1 } }, {}, { 'f:m': { 'f:a': {} } }, {}, {}],
  ['leaves the keys of others in a map', { m: { a: 1, b: 1 } }, {}, { 'f:m': { 'f:a': {} } }, {}, { m: { b: 1 } }],
  ['replaces a map that is held whole', { m: { a: 1 } }, { m: { b: 1 } }, { 'f:m': {} }, {}, { m: { b: 1 } }],
  ['replaces a list with no keys', { l: [1, 2] }, { l: [3] }, { 'f:l': {} }, {}, { l: [3] }],
  ['adds no empty value that the server has dropped', {}, { m: {}, n: {} }, { 'f:m': {} }, {}, { n: {} }],
  [
    'merges a list by its keys',
    { l: [{ name: 'a', d: 1 }, { name: 'b' }, { name: 'theirs' }] },
    { l: [{ name: 'a', x: 1 }, { name: 'c' }] },
    { 'f:l': { [item('a')]: whole, [item('b')]: whole } },
    { 'f:l': { [item('theirs')]: whole } },
    { l: [{ name: 'a', d: 1, x: 1 }, { name: 'c' }, { name: 'theirs' }] },
  ],
  ['removes a list that it empties', { l: [{ name: 'a' }] }, {}, { 'f:l': { [item('a')]: whole } }, {}, {}],
])('an apply %s', (_, live, body, held, others, expected) => {
  const managedFields = [
    { manager: 'helm', operation: 'Apply', fieldsV1: { 'f:id': {}, ...held } },
    { manager: 'other', operation: 'Update', fieldsV1: others },
  ];
  expect(estimateApply({ id: 1, ...live }, { id: 1, ...body }, managedFields)).toStrictEqual({ id: 1, ...expected });
});
