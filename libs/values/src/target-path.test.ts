import { expect, test } from 'vitest';
import { mergeValues } from './merge';
import { secretsIn } from './secrets';
import { literal, setPath } from './target-path';

test.each([
  [{}, 'a', { a: 'x' }],
  [{ a: { b: 1, c: 2 } }, 'a.b', { a: { b: 'x', c: 2 } }],
  [{ a: null }, 'a.b', { a: { b: 'x' } }],
  [{}, 'a.example\\.com/b\\=\\,\\[0]\\\\', { a: { 'example.com/b=,[0]\\': 'x' } }],
  [{}, 'a[2]', { a: [null, null, 'x'] }],
  [{ a: [1, [2, 3], 4] }, 'a[1][0]', { a: [1, ['x', 3], 4] }],
  [{ a: [{ b: 1 }, 2] }, 'a[0].c', { a: [{ b: 1, c: 'x' }, 2] }],
  [{ a: [1] }, 'a[0].c', { a: [{ c: 'x' }] }],
  [{}, 'a.0', { a: { 0: 'x' } }],
])('in %j, %s is set as --set would, and nothing in place', (values, path, expected) => {
  const before = structuredClone(values);
  expect(setPath(values, path, 'x')).toEqual(expected);
  expect(values).toEqual(before);
});

test('no path reaches a prototype', () => {
  const values = setPath(setPath({}, '__proto__.a', 'x'), 'constructor.prototype.b', 'y');
  expect(JSON.stringify(values)).toBe('{"__proto__":{"a":"x"},"constructor":{"prototype":{"b":"y"}}}');
  expect(Object.keys(Object.prototype)).toEqual([]);
});

test.each([
  ...['', '.a', 'a.', 'a..b', 'a=b', 'a,b', 'a[', 'a[-1]', 'a[0]b', '[0]', 'a\\'].map((path) => [
    path,
    'is not a path',
  ]),
  ['a[65537]', 'index above'],
  [Array(31).fill('a').join('.'), 'more than 30'],
  ['text.a', 'needs a map'],
  ['text[0]', 'needs a list'],
])('%j is refused', (path, message) => {
  expect(() => setPath({ text: 'x' }, path, 'x')).toThrow(message);
});

test('a literal loses no byte', () => {
  expect(literal(Buffer.from('\ufeff 007,\\\r\n'))).toBe('\ufeff 007,\\\r\n');
  expect(literal(Buffer.from([0xff, 0]))).toEqual(Buffer.from([0xff, 0]));
});

test('a merge joins maps, replaces all else and keeps nulls', () => {
  const base = { map: { a: 1, b: 2 }, list: [1, 2], gone: { a: 1 }, back: null, bytes: Buffer.from([0xff]) };
  const over = { map: { b: null }, list: [3], gone: null, back: { a: 1 }, bytes: { a: 1 } };
  expect(mergeValues(base, over)).toEqual({ ...over, map: { a: 1, b: null } });
});

test('the secrets in values are their strings and numbers, as Helm prints them', () => {
  const values = { a: ['x', { b: 123456789 }], c: 42, d: true, e: null, f: Buffer.from([0xff]) };
  expect(secretsIn(values)).toEqual([
    'x',
    '123456789',
    '1.23456789e+08',
    '123,456,789',
    '1.23456789',
    '42',
    '\ufffd',
    '/w==',
  ]);
});
