import { expect, test } from 'vitest';
import { estimateApply } from './estimate';

const item = (name: string) => `k:{"name":"${name}"}`;
const whole = { '.': {}, 'f:name': {} };
const holdsA = { 'f:l': { [item('a')]: whole } };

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
  ['leaves an empty map that it does not hold', { m: {} }, {}, {}, {}, { m: {} }],
  ['sets a field to an empty value', { a: 1 }, { a: 0 }, { 'f:a': {} }, {}, { a: 0 }],
  ['adds to a map that it did not hold', { m: { a: 1 } }, { m: { b: 1 } }, {}, {}, { m: { a: 1, b: 1 } }],
  ['removes a map that it made, with its defaults', { m: { name: 'a', d: 1 } }, {}, { 'f:m': whole }, {}, {}],
  ['leaves a map that it asks to be empty', { m: { a: 1 } }, { m: {} }, { 'f:m': { 'f:a': {} } }, {}, { m: {} }],
  ['leaves a list that it asks to be empty', { l: [{ name: 'a' }] }, { l: [] }, holdsA, {}, { l: [] }],
  ['replaces a list with a value of another type', { l: [{ name: 'a' }] }, { l: 'text' }, holdsA, {}, { l: 'text' }],
  [
    'leaves the items of others in a list',
    { l: [{ name: 'a' }, { name: 'b' }] },
    {},
    holdsA,
    {},
    { l: [{ name: 'b' }] },
  ],
  [
    'lists an item once that another manager holds',
    { l: [{ name: 'a', d: 1 }] },
    { l: [{ name: 'a' }, { name: 'b' }] },
    { 'f:l': { '.': {} } },
    holdsA,
    { l: [{ name: 'a', d: 1 }, { name: 'b' }] },
  ],
])('an apply %s', (_, live, body, held, others, expected) => {
  const managedFields = [
    { manager: 'helm', operation: 'Apply', fieldsV1: { 'f:id': {}, ...held } },
    { manager: 'other', operation: 'Update', fieldsV1: others },
  ];
  expect(estimateApply({ id: 1, ...live }, { id: 1, ...body }, managedFields)).toStrictEqual({ id: 1, ...expected });
});

test.each([
  [{}, {}],
  [[], {}],
  ['', {}],
  [0, {}],
  [false, {}],
  [true, { a: true }],
])('an apply of %j to a field that Helm holds and the object lacks gives %j', (a, expected) => {
  const managedFields = [{ manager: 'helm', operation: 'Apply', fieldsV1: { 'f:a': {} } }];
  expect(estimateApply({}, { a }, managedFields)).toStrictEqual(expected);
});

test.each([
  ['helm', 'Apply', {}],
  ['helm', 'Update', { a: 1 }],
  ['other', 'Apply', { a: 1 }],
])('an apply without a field that %s set by %s gives %j', (manager, operation, expected) => {
  const managedFields = [
    { manager: 'helm', operation: 'Apply', fieldsV1: { 'f:id': {} } },
    { manager, operation, fieldsV1: { 'f:a': {} } },
  ];
  expect(estimateApply({ id: 1, a: 1 }, { id: 1 }, managedFields)).toStrictEqual({ id: 1, ...expected });
});
