import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { limits } from '../limits';
import { unlimited } from '../testing/download';
import { IndexReader, readIndex } from './read-index';

async function* chunked(content: string | Buffer, size = 64 * 1024) {
  const bytes = Buffer.from(content);
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

async function read(content: string | Buffer, size?: number) {
  const { charts } = await readIndex(chunked(content, size), 'index.yaml', unlimited);
  return [...charts].flatMap(([name, entries]) => entries.map(({ version, url }) => `${name} ${version} ${url}`));
}

/** Tries a cut after every `size` characters. */
function readInPieces(content: string, size?: number) {
  const reader = new IndexReader('index.yaml');
  let cuts = 0;
  for (const part of size ? content.match(new RegExp(`[^]{1,${size}}`, 'g')) : [content]) {
    reader.unread += part;
    if (size && reader.readPiece()) cuts++;
  }
  return { charts: reader.readRest().charts, cuts };
}

const block = (entries: string) => `apiVersion: v1\nentries:\n${entries}`;
const WEB = '  web:\n  - name: web\n    version: 1.10\n    urls:\n    - é.tgz\n';
const JSON_INDEX = '{"entries": {"web": [{"name": "web", "version": "1.10", "urls": ["é.tgz"]}]}, "apiVersion": "v1"}';

test.each<[string, string | Buffer]>([
  ["Helm's layout", block(WEB)],
  ['a BOM, CRLF, comments and a marker', `\uFEFF# hi\n---\n${block(` # hi\n\n${WEB}`)}`.replaceAll('\n', '\r\n')],
  ['gzip', gzipSync(block(WEB))],
  ['JSON', JSON_INDEX],
  ['flow style', '{apiVersion: v1, entries: {web: [{name: web, version: 1.10, urls: [é.tgz]}]}}'],
  ['flow style with quoted keys', JSON_INDEX.replace('"web": [', 'web: [')],
  ['an entry in flow style', block('  web:\n  - {name: web, version: 1.10, urls: [é.tgz]}')],
  ['a dash on its own line', block('  "web":\n    -\n      name: web\n      version: 1.10\n      urls: [é.tgz]')],
  ['an alias', `x: &u [é.tgz]\n${block('  web:\n  - name: web\n    version: 1.10\n    urls: *u\n')}`],
  ['a merge key', `x: &b {name: web, urls: [é.tgz]}\n${block('  web:\n  - <<: *b\n    version: 1.10\n')}`],
  ['an indented document', block(WEB).replace(/^/gm, '  ')],
  ['look-alikes in a text', block(`${WEB}    notes: |\n      db:\n      - name: db\n        version: 9.9.9\n`)],
  ['look-alikes in a dependency', block(`${WEB}    dependencies:\n    - name: db\n      version: 9.9.9\n`)],
  ['an unindented quoted text', block(`${WEB}    notes: "a\n    version: 9.9.9\n    b: c"\n`)],
  ['an unindented quoted list', block(`${WEB}    notes: "a\n  - name: web\n    b: c"\n`)],
  ['an unknown tag', block(`${WEB}    notes: !odd a\n`)],
  ['entries twice', `${block(WEB.replace('web:', 'db:').repeat(2))}entries:\n${WEB}`],
  ['a chart listed twice', block(WEB.replace('1.10', '9.9.9') + WEB)],
])('an index with %s reads the same, however it is split', async (_layout, content) => {
  for (const size of [1, 7, 65536]) expect(await read(content, size)).toEqual(['web 1.10 é.tgz']);
  if (typeof content === 'string') expect(readInPieces(content, 1).charts).toEqual(readInPieces(content).charts);
});

test('invalid entries are skipped, and the rest is used', async () => {
  const invalid = [
    'null',
    'name: web\n    version: latest\n    urls: [a]',
    'version: 2.0.0\n    urls: [a]',
    'name: web\n    version: 2.0.0\n    urls: []',
    'name: web\n    version: 2.0.0\n    urls: [a]\n    type: plugin',
  ];
  expect(await read(block(WEB + invalid.map((entry) => `  - ${entry}\n`).join('')))).toEqual(['web 1.10 é.tgz']);
});

test('whatever a YAML or JSON writer produces can be cut, and reads the same in pieces as whole', () => {
  const pieces = ['\n', ' ', '- ', 'version: 9', '"', "'", '\\', '#', '{', ']', 'é', 'some long words here '];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((parts) => parts.join(''));
  const entry = fc.record(
    {
      annotations: fc.dictionary(fc.constantFrom('version', 'urls', 'a.io/b'), text),
      dependencies: fc.array(fc.record({ name: text, version: fc.constant('9.9.9') }), { maxLength: 2 }),
      description: text,
      digest: fc.stringMatching(/^[0-9a-f]{64}$/),
      name: fc.constant('web'),
      urls: fc.array(
        text.map((end) => `a${end}z`),
        { maxLength: 2 },
      ),
      version: fc.constantFrom('1.0.0', '1.10', 'v2.0.0+b', 'bad'),
    },
    { requiredKeys: ['name', 'urls', 'version'] },
  );
  const charts = fc.dictionary(fc.constantFrom('web', 'entries', 'a.b', '123'), fc.array(entry, { maxLength: 3 }));
  const style = fc.record({
    indent: fc.integer({ min: 2, max: 4 }),
    indentSeq: fc.boolean(),
    lineWidth: fc.constantFrom(0, 40),
    defaultStringType: fc.constantFrom('PLAIN', 'QUOTE_DOUBLE'),
  });

  fc.assert(
    fc.property(charts, style, fc.integer({ min: 20, max: 200 }), (entries, style, size) => {
      const index = { apiVersion: 'v1', entries, serverInfo: { web: [{ name: 'a', version: '1', urls: ['b'] }] } };
      const yaml = stringify(index, { ...style, defaultKeyType: 'PLAIN', aliasDuplicateObjects: false });
      for (const content of [yaml, JSON.stringify(index, null, style.indentSeq ? style.indent : 0)]) {
        const { charts } = readInPieces(content);
        expect(readInPieces(content, size).charts).toEqual(charts);
        const inTwo = readInPieces(content, content.lastIndexOf('serverInfo'));
        expect(inTwo.charts).toEqual(charts);
        expect(inTwo.cuts > 0).toBe(Object.values(entries).flat().length > 0);
      }
    }),
    { numRuns: 150 },
  );
});

test.each(['YAML', 'JSON'])(
  'a 50 MB index in %s lets other work run throughout, and little is kept',
  async (format) => {
    const count = 25_000;
    const description = 'word '.repeat(400);
    const entries = Array.from({ length: count }, (_, patch) =>
      format === 'JSON'
        ? JSON.stringify({ description, name: 'web', urls: [`web-${patch}.tgz`], version: `1.0.${patch}` })
        : `  - description: ${description}\n    name: web\n    urls:\n    - web-${patch}.tgz\n    version: 1.0.${patch}\n`,
    );
    const content =
      format === 'JSON' ? `{"apiVersion":"v1","entries":{"web":[${entries}]}}` : block(`  web:\n${entries.join('')}`);
    expect(content.length).toBeGreaterThan(50e6);

    let turns = 0;
    let turn = setImmediate(function count() {
      turns++;
      turn = setImmediate(count);
    });
    const { charts, size } = await readIndex(chunked(content), 'index.yaml', unlimited).finally(() =>
      clearImmediate(turn),
    );

    expect(charts.get('web')).toHaveLength(count);
    expect(turns).toBeGreaterThan(content.length / (128 * 1024));
    expect(size).toBeLessThan(10e6);
  },
);

const padding = (bytes: number) => `# ${'x'.repeat(1021)}\n`.repeat(bytes / 1024);

/** An index that is too large for one piece, with anchors in its first entry, and `last` as its last. */
function withAnchors(last: string) {
  const first = `  - &entry\n    name: web\n    version: 1.0.0\n    urls: &urls [&url a]\n    maintainers: &team [{name: ada}]\n`;
  return block(`  web:\n${first}${`  - {}\n${padding(64 * 1024)}`.repeat(40)}${last}`);
}

test('a large index may have aliases in the fields that are dropped', async () => {
  const last = '  - name: web\n    version: 2.0.0\n    urls: [b]\n    maintainers: *team\n    notes: a **b** c\n';
  expect(await read(withAnchors(last))).toEqual(['web 1.0.0 a', 'web 2.0.0 b']);
});

test.each([
  '  - *entry',
  '  - {<<: *entry, name: web, version: 2.0.0, urls: [b]}',
  '  - {name: web, version: 2.0.0, urls: *urls}',
  '  - {name: web, version: 2.0.0, urls: [*url]}',
  '  db: *team',
  '  <<: *entry',
])('a large index that ends in "%s" is refused, and not read in part', async (last) => {
  await expect(read(withAnchors(`${last}\n`))).rejects.toThrow('over 2 MiB');
});

test.each<[string, () => string | Buffer, string]>([
  ['nothing', () => '', 'not the index of a Helm repository'],
  ['a web page', () => '<html><body>Sign in</body></html>', 'not the index of a Helm repository'],
  ['an error in JSON', () => '{"error": "no"}', 'lacks apiVersion'],
  ['an index without apiVersion', () => `entries:\n${WEB}`, 'lacks apiVersion'],
  ['truncated JSON', () => JSON_INDEX.slice(0, -1), 'not valid YAML'],
  ['broken YAML', () => block('  web:\n  - urls: [a\n'), 'not valid YAML (line 5)'],
  ['YAML that breaks after a cut', () => block(`${WEB}${'  - {}\n'.repeat(20_000)}  - [a\n`), '(line 20009)'],
  ['a large index in flow style', () => `{apiVersion: v1}\n${padding(limits.indexPiece)}`, 'over 2 MiB'],
  ['an endless line', () => block(`${WEB}    a: ${'x'.repeat(limits.indexPiece)}`), 'over 2 MiB'],
  ['an index of a million empty values', () => `{apiVersion: v1, a: [${'a,'.repeat(1e6)}]}`, 'too many values'],
  [
    'an index whose aliases make a huge key',
    () => `x: &x ${'x'.repeat(500_000)}\n? [${'*x,'.repeat(900)}]\n: 1\n${block(WEB)}`,
    'too many values or aliases',
  ],
  [
    'a gzip bomb',
    () => Buffer.concat([gzipSync(block(WEB)), ...Array(129).fill(gzipSync(`  - {}\n${padding(1024 * 1024)}`))]),
    'larger than 128 MiB',
  ],
  [
    'an index whose aliases multiply',
    () => `x: &x [${'a,'.repeat(1000)}]\n${block(Array.from({ length: 251 }, (_, i) => `  c${i}: *x\n`).join(''))}`,
    'more than 250000 versions',
  ],
  [
    'an index whose aliases repeat a long URL',
    () =>
      `x: &x {name: a, version: 1, urls: [${'u'.repeat(8000)}${',a'.repeat(10_000)}]}\n${block(`  a: [${'*x,'.repeat(20_000)}]`)}`,
    'take more than 30 MiB',
  ],
])('%s is refused for good', async (_what, make, message) => {
  await expect(read(make())).rejects.toMatchObject({ permanent: true, message: expect.stringContaining(message) });
});

test('a short index takes room for all that its aliases could make, and one without them does not', async () => {
  const most = async (content: string) => {
    const asked: number[] = [];
    await readIndex(chunked(content), 'index.yaml', { ...unlimited, reserve: async (bytes) => asked.push(bytes) });
    return Math.max(...asked);
  };
  expect(await most(`x: &u [a]\n${block('  web:\n  - {name: web, version: 1, urls: *u}\n')}`)).toBe(limits.listing);
  expect(await most(block(`${WEB}    notes: this & *that*\n`))).toBeLessThan(10_000);
});
