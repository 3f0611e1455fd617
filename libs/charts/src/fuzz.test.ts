// Each parser gets inputs from its grammar, and damaged copies of them. BELAY_TEST_RUNS sets how many.
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { extract, type Header } from 'tar-stream';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readChart } from './archive/chart';
import { readTar } from './archive/tar';
import { ChartError } from './error';
import { parseChallenge } from './registry/challenge';
import { IndexReader, readIndex } from './repository/read-index';
import { chartYaml, tarOf, type TarEntry } from './testing/archives';
import { unlimited } from './testing/download';
import { parseRange, satisfies } from './versions/range';

const numRuns = Number(process.env['BELAY_TEST_RUNS'] ?? 100);
const LONG = { timeout: 3_600_000 };
/** Processor time, which a busy machine does not stretch. No input here needs a twentieth of it. */
const MOST_MICROSECONDS = 2_000_000;

function fuzz<T>(inputs: fc.Arbitrary<T>, check: (input: T) => unknown) {
  const property = fc.asyncProperty(inputs, async (input) => {
    const before = process.cpuUsage();
    await check(input);
    expect(process.cpuUsage(before).user).toBeLessThan(MOST_MICROSECONDS);
  });
  return fc.assert(property, { numRuns, timeout: 60_000 });
}

/** Cuts pieces out, and puts in `pieces`, some of them repeated so often that a quadratic cost would show. */
function damaged(texts: fc.Arbitrary<string>, pieces: string[], most: number) {
  const times = fc.oneof(
    { weight: 12, arbitrary: fc.constantFrom(0, 1, 1, 2) },
    { weight: 1, arbitrary: fc.constant(most) },
  );
  const edit = fc.tuple(fc.noBias(fc.nat(9999)), fc.nat(6), fc.constantFrom(...pieces), times);
  return fc.tuple(texts, fc.array(edit, { maxLength: 4 })).map(([text, edits]) =>
    edits.reduce((whole, [place, cut, piece, count]) => {
      const at = Math.floor((place / 10_000) * whole.length);
      return whole.slice(0, at) + piece.repeat(count) + whole.slice(at + cut);
    }, text),
  );
}

/** The result, or undefined for a refusal, which must be a ChartError. */
async function orRefusal<T>(work: () => T | Promise<T>) {
  try {
    return await work();
  } catch (error) {
    expect(error).toBeInstanceOf(ChartError);
    return undefined;
  }
}

async function* chunksOf(bytes: Buffer, size: number) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

const version = fc.stringMatching(/^v?[0-2](\.[0-2]){0,2}(-(rc|0|a\.1))?(\+b)?$/);

test('an index is refused, or read in pieces as it is read whole', LONG, () => {
  const entry = fc.record({
    name: fc.constant('web'),
    version,
    urls: fc.array(fc.stringMatching(/^[a-z :#]{1,9}$/), { maxLength: 2 }),
  });
  const entries = fc.dictionary(
    fc.constantFrom('web', 'db', '__proto__'),
    fc.array(entry, { minLength: 1, maxLength: 4 }),
    { minKeys: 1 },
  );
  const texts = fc
    .tuple(entries, fc.boolean())
    .map(([entries, isJson]) => (isJson ? JSON.stringify : stringify)({ apiVersion: 'v1', entries }));
  const pieces = [
    ...'"\'[]{},:#|>\\\t\r\n é\0',
    '&a ',
    '*a',
    '<<: *a\n',
    '? ',
    '- ',
    '\n    - ',
    '\n---\n',
    '\nentries:\n',
    '!t ',
    '\n  web:\n',
  ];
  return fuzz(fc.tuple(damaged(texts, pieces, 10_000), fc.integer({ min: 10, max: 90 })), async ([text, size]) => {
    const whole = await orRefusal(() => Object.assign(new IndexReader('index'), { unread: text }).readRest().charts);
    const inPieces = await orRefusal(async () => {
      if (text.length > 5000) return (await readIndex(chunksOf(Buffer.from(text), 999), 'index', unlimited)).charts;
      const reader = new IndexReader('index');
      for (let at = 0; at < text.length; at += size) {
        reader.unread += text.slice(at, at + size);
        reader.readPiece();
      }
      return reader.readRest().charts;
    });
    if (whole) expect(inPieces).toEqual(whole);
  });
});

async function readWithTarStream(tar: Buffer) {
  const files = [];
  const entries = extract();
  entries.end(tar);
  for await (const entry of entries) files.push([entry.header.name, await buffer(entry)]);
  return files;
}

test('an archive is read as tar-stream reads it, and a damaged one is read or refused', LONG, () => {
  const file = fc.tuple(
    fc.stringMatching(/^web(\/(charts|[a-z]{1,70}|é{1,40}|\.\.)){1,4}(\.tgz)?$/),
    fc.nat(1100).map((size) => 'x'.repeat(size)),
    fc.constantFrom<Partial<Header>>({}, { pax: { comment: 'a=b\n' } }),
  );
  const offset = fc.constantFrom(0, 99, 124, 133, 134, 156, 257, 345);
  const edit = fc.tuple(
    fc.nat(12),
    fc.oneof(offset, fc.nat(30)),
    fc.constantFrom(0, 0x80, 0xff, ...Buffer.from('0579xgLK -/\n')),
  );
  return fuzz(
    fc.tuple(fc.array(file, { maxLength: 3 }), fc.array(edit, { maxLength: 3 }), fc.integer({ min: 50, max: 2000 })),
    async ([files, edits, size]) => {
      const tar = await tarOf([['web/Chart.yaml', chartYaml()], ...(files as TarEntry[])]);
      const read = [];
      for await (const entry of readTar(chunksOf(tar, size))) read.push([entry.name, (await entry.read()).toString()]);
      expect(read).toEqual((await readWithTarStream(tar)).map(([name, content]) => [name, content.toString()]));

      for (const [block, at, byte] of edits) {
        const header = tar.subarray((block * 512) % tar.length).subarray(0, 512);
        const isHeader = header.includes('ustar');
        header[at] = byte;
        // With a wrong checksum, no damage would get past the first check.
        if (isHeader)
          header.write(
            header
              .fill(' ', 148, 156)
              .reduce((sum, each) => sum + each, 0)
              .toString(8)
              .padStart(6, '0'),
            148,
          );
      }
      await orRefusal(() => readChart(gzipSync(tar, { level: 1 })));
    },
  );
});

// tools/e2e/src/charts/sources.test.ts has Helm as the oracle for ranges.
test('a range is refused, or includes what its alternatives include', LONG, () => {
  const term = fc
    .tuple(fc.constantFrom('', '=', '!=', '>', '<= ', '~', '^'), fc.oneof(version, fc.constantFrom('*', '1.x')))
    .map((parts) => parts.join(''));
  const texts = fc.tuple(term, fc.constantFrom(' ', ', ', ' - ', ' || '), term).map((parts) => parts.join(''));
  return fuzz(fc.tuple(damaged(texts, [...'0 9.-+,|xv*<=~^\t'], 200), version), ([text, version]) => {
    const isIncluded = parseRange(text) !== undefined && text.split('||').some((part) => satisfies(version, part));
    expect(satisfies(version, text)).toBe(isIncluded);
  });
});

test('a challenge is read as it was written, and a damaged one without an error', LONG, () => {
  const value = fc.string({ unit: fc.constantFrom(...'a:/,= "\\', 'Basic', 'realm='), minLength: 1 });
  const fields = fc.record(
    { realm: value, service: value, scope: value },
    { requiredKeys: ['realm'], noNullPrototype: true },
  );
  const other = fc.constantFrom('', 'Basic realm="x", ', 'Negotiate, ', 'Negotiate a+/b==, ', 'X.y z="Bearer", ');
  const written = fc
    .tuple(
      fields,
      other,
      fc.constantFrom(',', ' , '),
      fc.constantFrom('', ', Basic realm="y"', ', Negotiate YQ==', ', Basic'),
    )
    .map(([fields, before, comma, after]) => {
      const parameters = Object.entries(fields).map(([name, text]) => `${name}="${text.replace(/["\\]/g, '\\$&')}"`);
      return { fields, header: `${before}Bearer ${parameters.join(comma)}${after}` };
    });
  // Node takes 16 KiB of headers.
  const broken = damaged(
    written.map(({ header }) => header),
    [...'"\\=, a', '="', 'a="\\'],
    4000,
  );
  return fuzz(fc.tuple(written, broken), ([{ fields, header }, text]) => {
    expect(parseChallenge(header)).toEqual({ scheme: 'bearer', ...fields });
    expect([undefined, 'basic', 'bearer']).toContain(parseChallenge(text)?.scheme);
  });
});
