import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { encodeValues } from '@belay/helm';
import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { configMap, packChart, VERSIONS, type Version } from './fixture';

const dir = mkdtempSync(join(tmpdir(), 'belay-test-values-'));
let programs: Record<Version, string>;

beforeAll(async () => {
  programs = await ensurePrograms(VERSIONS);
  const echo = configMap('echo', '', '{seen: "{{ toJson .Values | b64enc }}"}');
  writeFileSync(join(dir, 'chart.tgz'), await packChart({ 'templates/echo.yaml': echo }));
  writeFileSync(join(dir, 'kubeconfig'), '', { mode: 0o600 });
});
afterAll(() => rmSync(dir, { recursive: true }));

/** What a template sees when this text is its values file. */
async function seenBy(version: Version, text: string) {
  const args = ['template', `--kubeconfig=${dir}/kubeconfig`, '--values=-', `${dir}/chart.tgz`];
  const { stdout } = await execa(programs[version], args, { input: text, env: { HOME: dir }, extendEnv: false });
  return JSON.parse(Buffer.from(/seen: "(.*)"/.exec(stdout)![1], 'base64').toString());
}

const WORDS = [
  '',
  '<<',
  '=',
  '~',
  'null',
  'yes',
  'n',
  'Off',
  '007',
  '0644',
  '1e3',
  '1:30',
  '2024-01-01',
  '.inf',
  '---',
];
const SYNTAX = [
  'a/b',
  '\\/',
  '"',
  '\\',
  '? a',
  '- a',
  'a: b',
  ' # a',
  '*a',
  '&a',
  '!!int',
  '{{ a }}',
  ' a ',
  '\n---\n',
];
const CHARACTERS = ['\0', '\t', '\r\n', '\x1b', '\x7f', '\x85', '\xa0', '\u2028', '\u2029', '\ufeff', '\uffff', '😀'];
const LONG = [998, 999, 1024, 5000].map((length) => 'k'.repeat(length)).concat('é'.repeat(300));
const STRINGS = [...WORDS, ...SYNTAX, ...CHARACTERS, ...LONG, '__proto__'];
const NUMBERS = [0, -1, 0.1, 1e6, 2 ** 53, 2 ** 63, 2 ** 64, -(2 ** 63), 1e20, 1e21, 1e-7, 5e-324, Number.MAX_VALUE];

const text = fc.oneof(fc.constantFrom(...STRINGS), fc.string({ unit: 'binary' }), fc.string());
// Node 24.16's JSON.parse can read an escaped key as one with a backslash that it has seen in the same place before.
// That would misread helm's answer, so such keys are left to the table above.
const key = text.filter((each) => !each.includes('\\'));
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, fc.boolean(), fc.constant(null), fc.integer(), fc.double({ noNaN: true, noDefaultInfinity: true })),
    fc.array(tie('value'), { maxLength: 4 }),
    fc.dictionary(key, tie('value'), { maxKeys: 4 }),
  ),
}));

describe.each(VERSIONS)('%s', (version) => {
  test('a template sees every awkward string, key and number as it was given', async () => {
    const values = {
      strings: STRINGS,
      numbers: NUMBERS,
      keys: Object.fromEntries(STRINGS.map((key) => [key, { key }])),
    };
    expect(await seenBy(version, encodeValues(values))).toEqual(values);
  });

  test('a template sees any JSON value as it was given', async () => {
    await fc.assert(
      fc.asyncProperty(fc.array(value, { minLength: 300, maxLength: 300 }), async (list) => {
        expect(await seenBy(version, encodeValues({ list }))).toEqual(JSON.parse(JSON.stringify({ list })));
      }),
      { numRuns: 4, endOnFailure: true },
    );
  });

  test('a file that fills the read buffer exactly is read whole', async () => {
    const values = { a: 'x'.repeat(4096 - '{"a": ""}'.length) };
    expect(await seenBy(version, encodeValues(values))).toEqual(values);
  });

  test('half a surrogate pair becomes U+FFFD, and a big integer the nearest float', async () => {
    const seen = await seenBy(version, encodeValues({ half: 'a\ud83d', big: 9007199254740993n }));
    expect(seen).toEqual({ half: 'a\ufffd', big: 9007199254740992 });
  });

  test('plain JSON would not do', async () => {
    await expect(seenBy(version, JSON.stringify({ a: '\x7f' }))).rejects.toThrow('control characters');
    expect(await seenBy(version, JSON.stringify({ a: 'x\x85y' }))).toEqual({ a: 'x y' });
  });
});
