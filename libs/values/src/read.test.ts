import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ValuesError } from './error';
import { checkLimits, MAX_DEPTH } from './limits';
import { readDocuments, readValues } from './read';

function refusal(file: string | Buffer) {
  try {
    readValues(file);
  } catch (error) {
    if (error instanceof ValuesError) return error.in('file');
    throw error;
  }
  return 'accepted';
}

test.each([
  ...['y', 'Yes', 'ON', 'true'].map((text) => [text, true]),
  ...['n', 'NO', 'off', 'False'].map((text) => [text, false]),
  ...['', '~', 'Null', '!!null ""'].map((text) => [text, null]),
  ...['yEs', '1:30', '2024-01-31', '_1', '0x', '1e', '1e999', '1.2.3', '<<', '='].map((text) => [text, text]),
  ['0644', 420],
  ['0o644', 420],
  ['089', 89],
  ['-0x1F', -31],
  ['0b101', 5],
  ['1_000', 1000],
  ['1e3', 1000],
  ['.5', 0.5],
  ['1.10', 1.1],
  ['9007199254740993', 9007199254740992],
  ['0x10000000000000000', '0x10000000000000000'],
  ['"007"', '007'],
  ["'yes'", 'yes'],
  ['|\n  yes', 'yes\n'],
  ['!!str 0644', '0644'],
  ['!!str\n  yes', 'yes'],
  ['!!int "0644"', 420],
  ['!!binary aMOpbGxv', 'héllo'],
  ['!vault 12', '12'],
  ['! 12', '12'],
  ['[b: on, c]', [{ b: true }, 'c']],
  ['!!set {a}', { a: null }],
])('%j is %j', (text, value) => {
  expect(readValues(`a: ${text}\n`)).toEqual({ a: value });
});

test.each([
  [
    'keys are made text after they were typed',
    'on: a\n0x10: b\n1.50: c\n1e6: d',
    { true: 'a', 16: 'b', 1.5: 'c', '1e+06': 'd' },
  ],
  ['the last of two equal keys wins whole', '"a": {b: 1}\na: 2\n"a": {c: 3}', { a: { c: 3 } }],
  ['an alias keeps the type', 'a: &x yes\nb: &y "yes"\nc: [*x, *y]', { a: true, b: 'yes', c: [true, 'yes'] }],
  ['a key below a merge key wins', '<<: {a: 1, b: 1}\na: 2', { a: 2, b: 1 }],
  ['a key above a merge key loses', 'a: 2\n<<: {a: 1}', { a: 1 }],
  ['the first of several merged maps wins', '<<: [{a: 1}, {a: 2, b: 2}]', { a: 1, b: 2 }],
  ['a quoted merge key is a key', '"<<": {a: 1}', { '<<': { a: 1 } }],
  ['brackets and quotes may reach the margin', 'a:\n  b: [\n1,\n"x\ny"\n]', { a: { b: [1, 'x y'] } }],
  ['an empty item can end its list', 'a:\n- b:\n  - # c\n\n- - 1\n  -\n- 2', { a: [{ b: [null] }, [1, null], 2] }],
  ['a dash in a block is text', 'a:\n- |\n  x\n  - # c\n- "y\n  -\n- z"', { a: ['x\n- # c\n', 'y - - z'] }],
  ['documents are merged', 'a: {b: 1}\n---\n---\na: {c: null}', { a: { b: 1, c: null } }],
  ['nothing is read after the end of a document', 'a: 1\n...\nb: [\n---\nc: 1', { a: 1, c: 1 }],
  ['comments alone are no values', '# a\n\n# b', {}],
  ['an empty file is no values', '', {}],
])('%s', (_claim, text, values) => {
  expect(readValues(text)).toEqual(values);
});

test('__proto__ and constructor are ordinary keys', () => {
  const values = readValues('__proto__: {a: 1}\nconstructor: {b: 1}\n---\n<<: {__proto__: {c: 1}, toString: 1}');
  expect(JSON.stringify(values)).toBe('{"__proto__":{"a":1,"c":1},"constructor":{"b":1},"toString":1}');
  expect(Object.getPrototypeOf(values)).toBe(Object.prototype);
});

test('documents of any shape can be read one by one', () => {
  expect(readDocuments('# a\n---\n- on\n---\n---\na: 1')).toEqual([[true], { a: 1 }]);
});

describe('a file reads the same', () => {
  const clean = 'name: Zürich 😀\nscript: |\n  one\n  two\n';
  test.each([
    ['with CRLF', clean.replaceAll('\n', '\r\n')],
    ['with CR', clean.replaceAll('\n', '\r')],
    ['with a byte order mark', `\ufeff${clean}`],
    ['with one for each document', `\ufeffname: a\n\ufeff---\nname: b\n---\n\ufeff${clean}`],
    ['with document markers', `%YAML 1.1\n--- # values\n${clean}...\n`],
    ['with no last line end', clean.trimEnd()],
    ['in UTF-16LE', Buffer.from(`\ufeff${clean}`, 'utf16le')],
    ['in UTF-16BE', Buffer.from(`\ufeff${clean}`, 'utf16le').swap16()],
    ['as JSON', '{\n\t"name":"Z\\u00fcrich \\ud83d\\ude00",\n\t"script":"one\\ntwo\\n"\n}'],
  ])('%s', (_how, file) => {
    expect(readValues(file)).toEqual({ name: 'Zürich 😀', script: 'one\ntwo\n' });
  });
});

test.each([
  ['a: 1\nb: hunter2: x', /line 2: not valid YAML: .* needs quotes/],
  ['a:\n\tb: hunter2', /line 2: .* tab/],
  ['a: 1\nb: "hunter2\n', /line 2: .* never closed/],
  ['a: [hunter2\nb: 1', /line 2: .* bracket/],
  ['a: 1\nb: *hunter2', /line 2: .* no anchor/],
  ['a: 1\nb: !hunter2!x y', /line 2: not valid YAML/],
  ['a: "hunter2\\q"', /line 1: .* backslash/],
  ['a: 1\nb: !!int hunter2', /line 2: .* !!int/],
  ['a: !!binary hunter2', /line 1: .* !!binary/],
  ['a:\n  - 1\n  - .inf', /line 3: .* infinite/],
  ['a: 1\nb: {{ hunter2 }}', /line 2: a key is/],
  ['~: hunter2', /line 1: a key is/],
  ['a: 1\n<<: hunter2', /line 2: a merge key/],
  ['a: "\\ud83d"', /line 1: .* half a character/],
  ['hunter2', /line 1: expected keys .* a single value/],
  ['a: 1\n---\n- hunter2', /line 3: expected keys .* a list/],
  ['a: 1\nb: hunter2\x1b', /line 2: .* control character/],
  ['```yaml\na: hunter2\n```', /line 1: .* Markdown/],
  ['a: 1\nb:\xa0hunter2\nc: 1', /no-break space/],
  ['// hunter2\n{"a": 1}', /starts with #/],
  [Buffer.from('a: 1\nb: hunter2é', 'latin1'), /line 2: .* not UTF-8/],
  [Buffer.from('\ufeffa: 1\nb: hunter2', 'utf16le').subarray(0, -1), /line 2: .* not UTF-16LE/],
  [Buffer.from('a: hunter2', 'utf16le'), /Save it as UTF-8/],
])('%j is refused by its line and cause, not its content', (file, message) => {
  expect(refusal(file)).toMatch(message);
  expect(refusal(file)).not.toContain('hunter');
});

test('any text is read, or refused without being quoted', () => {
  const pieces = ['hunter2', ': ', '\n', '  ', '- ', '[', ']', '{', '}', ',', '"', '&', '*', '!', '<<', '|', '%', '? '];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 12 }), (parts) => {
      expect(refusal(parts.join(''))).not.toContain('hunter');
    }),
    { numRuns: 5000 },
  );
});

describe('limits', () => {
  const nested = (depth: number) => `a: ${'['.repeat(depth - 1)}1${']'.repeat(depth - 1)}`;
  const bomb = (seed: string, double: (alias: string) => string) =>
    Array.from({ length: 40 }, (_, n) => `a${n}: &a${n} ${n === 0 ? seed : double(`*a${n - 1}`)}`).join('\n');

  test('the deepest values that are allowed are read, in either style', () => {
    const block = Array.from({ length: MAX_DEPTH }, (_, level) => `${' '.repeat(level)}a:`).join('\n');
    for (const text of [nested(MAX_DEPTH), `${block}\n${' '.repeat(MAX_DEPTH)}b`]) {
      expect(() => checkLimits(readValues(text))).not.toThrow();
    }
  });

  test.each([
    ['one level too deep', nested(MAX_DEPTH + 1), /nest more than 100/],
    ['deeper than the stack', nested(200_000), /nest more than 100/],
    ['an anchor inside itself', 'a: &a [*a]', /contains itself/],
    ['a map merged into itself', 'a: &a {<<: *a}', /contains itself/],
    ['a bomb of lists', bomb('[]', (alias) => `[${alias}, ${alias}]`), /more than 250000 items/],
    ['a bomb of merges', bomb('{}', (alias) => `{<<: [${alias}, ${alias}]}`), /more than 250000 items/],
    ['a bomb of text', bomb('x'.repeat(10_000), (alias) => `[${alias}, ${alias}]`), /more than 8 MiB/],
    ['a huge file', `# ${'x'.repeat(5 * 2 ** 20)}`, /larger than 5 MiB/],
  ])('%s is refused', (_what, text, message) => {
    expect(refusal(text)).toMatch(message);
  });

  test('a manifest may be larger than values, but may not multiply by aliases', () => {
    expect(readDocuments(`[${'1,'.repeat(250_001)}]`)[0]).toHaveLength(250_001);
    expect(() => readDocuments(bomb('[]', (alias) => `[${alias}, ${alias}]`))).toThrow('more than 250000 items');
  });

  test('values that never were text are held to the same limits', () => {
    expect(() => checkLimits(JSON.parse(`${'['.repeat(5000)}${']'.repeat(5000)}`))).toThrow('nest more');
    expect(() => checkLimits({ a: Array(250_000).fill(0) })).toThrow('items');
    expect(() => checkLimits(Array(9).fill(Buffer.alloc(2 ** 20)))).toThrow('8 MiB');
  });
});

test.each([
  ['a: [fe80::, "x:,y", {b: c:}]', { a: ['fe80::', 'x:,y', { b: 'c:' }] }],
  ['a: {"b":, c:, d}', { a: { b: null, 'c:': null, d: null } }],
  ['a: {?b: 1, ?c}\nd: x, ?y', { a: { b: 1, c: null }, d: 'x, ?y' }],
  ['! <<: {a: 1}', { a: 1 }],
])('%j is read as Helm reads it, not as YAML 1.2 does', (text, values) => {
  expect(readValues(text)).toEqual(values);
});

test('an anchor whose name Helm would cut short is refused', () => {
  expect(() => readValues('a: &90:20')).toThrow('the name of an anchor');
});
