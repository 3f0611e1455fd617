import fc from 'fast-check';
import stringWidth from 'fast-string-width';
import { afterEach, expect, test, vi } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { formatData, withProgress } from './output';
import { paint, screenOf } from './screen';
import { Table } from './table';
import { inert, shorten } from './text';
import { roughly } from './time';

const PIPE = { columns: Infinity, colour: false };
const ACTIVE = /[\p{Cc}\u202a-\u202e\u2066-\u2069\u2028\u2029]/u;
const anyText = fc.string({
  unit: fc.oneof(
    fc.string({ unit: 'grapheme-ascii', minLength: 1, maxLength: 1 }),
    fc.constantFrom('\x1b', '\x9b', '\x07', '\x7f', '\x85', '\r', '\n', '\t', '\b', '\u202e', '\u2028', '漢', '🙂'),
  ),
});

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

test('an escape sequence is spelled out, and a line break becomes a space', () => {
  expect(inert('a\x1b[2J\x9b1m\r\n  b\u202e')).toBe('a\\u001b[2J\\u009b1m b\\u202e');
});

test('no text in a table reaches the terminal with anything that it would obey', () => {
  fc.assert(
    fc.property(anyText, anyText, fc.constantFrom(20, 100, Infinity), (name, message, columns) => {
      const lines = new Table({ columns, colour: false }).render([[{ text: name, tone: 'bad' }, message]]);
      expect(lines.join('')).not.toMatch(ACTIVE);
    }),
  );
});

test.each([
  ['json', JSON.parse],
  ['yaml', (text) => parse(text, { version: '1.1' })],
] as const)('%s parses back exactly, and holds nothing that a terminal would obey', (format, read) => {
  fc.assert(
    fc.property(fc.oneof(anyText, fc.constantFrom('no', '1e3', '0644', '2030-01-01T00:00:00Z')), (message) => {
      const lines = formatData(format, { items: [{ message }] });
      expect(lines.join('')).not.toMatch(ACTIVE);
      expect(read(lines.join('\n'))).toEqual({ items: [{ message }] });
    }),
  );
});

test('a stream is one line of JSON, or one YAML document, for each item', () => {
  const stream = (format) => [{ a: [1] }, { a: [2] }].flatMap((item) => formatData(format, item, { stream: true }));
  expect(stream('json')).toEqual(['{"a":[1]}', '{"a":[2]}']);
  expect(parseAllDocuments(stream('yaml').join('\n')).map((each) => each.toJS())).toEqual([{ a: [1] }, { a: [2] }]);
});

test.each([
  ['a terminal', { isTTY: true, columns: 90 }, {}, true],
  ['a terminal with an empty NO_COLOR', { isTTY: true, columns: 90 }, { NO_COLOR: '' }, true],
  ['a terminal with NO_COLOR', { isTTY: true, columns: 90 }, { NO_COLOR: '1' }, false],
  ['a dumb terminal', { isTTY: true, columns: 90 }, { TERM: 'dumb' }, false],
  ['a pipe', {}, { FORCE_COLOR: '1', CI: '1' }, false],
])('whether %s gets colour', (_, stream, env, hasColour) => {
  expect(paint(screenOf(stream, env), { text: 'x', tone: 'bad' })).toBe(hasColour ? '\x1b[31mx\x1b[39m' : 'x');
});

const ROWS = [
  ['漢字', 'The chart cannot be fetched, because its repository is away.'],
  ['web-next', ''],
];

test.each([
  [Infinity, ['NAME      MESSAGE', `漢字      ${ROWS[0][1]}`, 'web-next']],
  [
    50,
    [
      'NAME      MESSAGE',
      '漢字      The chart cannot be fetched, because its',
      '          repository is away.',
      'web-next',
    ],
  ],
  [40, ['NAME', '漢字', '  The chart cannot be fetched, because', '  its repository is away.', 'web-next']],
])('a table in %d columns loses no word', (columns, lines) => {
  expect(new Table({ columns, colour: false }, ['NAME', 'MESSAGE']).render(ROWS)).toEqual(lines);
  expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(columns);
});

test('later rows line up with the earlier ones', () => {
  const table = new Table(PIPE);
  table.render([['web-next', 'a']]);
  expect(table.extend([['web', 'b']])).toEqual(['web       b']);
});

test.each([
  ['Short.', 'Short.'],
  ['It is not there. Make it so at once.', 'It is not there.'],
  ['No. It cannot be fetched from there', 'No. It cannot be…'],
  ['x'.repeat(30), `${'x'.repeat(19)}…`],
])('%j in 20 characters is %j', (text, short) => {
  expect(shorten(text, 20)).toBe(short);
});

test.each([
  [-5000, '0s'],
  [45_000, '45s'],
  [200_000, '3m20s'],
  [1_510_000, '25m'],
  [7_500_000, '2h5m'],
  [12.5 * 86_400_000, '12d'],
])('%d ms are roughly %s', (ms, text) => {
  expect(roughly(ms)).toBe(text);
});

test.each([
  [500, true, []],
  [5000, true, ['Waiting.\n']],
  [5000, false, []],
])('work of %d ms, logged: %s, leaves %j in a log', async (ms, logged, said) => {
  vi.useFakeTimers();
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  const work = withProgress('Waiting', () => new Promise((resolve) => setTimeout(resolve, ms)), { logged });
  await vi.advanceTimersByTimeAsync(10_000);
  await work;
  expect(write.mock.calls.flat()).toEqual(said);
});
