import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { ManifestReader } from './documents';
import { exactInteger, readManifest } from './items';
import { parseManifest } from './manifest';

const map = (name, rest = '') => `---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n${rest}`;
const list = (items) => `data: [${'1,'.repeat(items)}]\n`;
/** Each level doubles the one below. */
const aliases = (levels) =>
  `l0: &l0 [a]\n${Array.from({ length: levels }, (_, n) => `l${n + 1}: &l${n + 1} [*l${n}, *l${n}]\n`).join('')}`;

async function read(manifest) {
  const objects = [];
  for await (const { object } of new ManifestReader([manifest]).read(manifest)) objects.push(object);
  return objects;
}

test.each([
  ['more than 20 MiB of text', () => map('a', `#${'a'.repeat(21 * 2 ** 20)}`)],
  ['a document is larger than 4 MiB', () => map('a', list(3_000_000))],
  ['a document has more than 250000 keys and values', () => map('a', list(1_000_000))],
  ['more than 500000 items', () => map('a', list(110_000)).repeat(5)],
  ['more than 20000 documents', () => '---\n'.repeat(1_000_000)],
  ['more than 250000 items, counting each alias', () => map('a', aliases(40))],
  ['aliases that add more than 50000 items', () => map('a', aliases(12)).repeat(100)],
])('a manifest is refused for %s', async (message, manifest) => {
  await expect(read(manifest())).rejects.toThrow(message);
});

test('a manifest without aliases is within the room that was counted for it, in any style', async () => {
  const style = fc.constantFrom('block', 'flow');
  await fc.assert(
    fc.asyncProperty(fc.array(fc.jsonValue(), { minLength: 30 }), style, async (data, collectionStyle) => {
      const manifest = map('a', stringify({ data }, { version: '1.1', collectionStyle }).replace(/^\{/, 'flow: {'));
      expect(await read(manifest)).toEqual(readManifest(manifest, exactInteger));
    }),
    { numRuns: 30 },
  );
});

test('an error names its line in the whole manifest', async () => {
  await expect(read(map('a') + map('b', 'a: *missing\n'))).rejects.toMatchObject({ line: 9 });
});

test.each(['', '  '])('a List that is past the limits of a document is read item by item', async (indent) => {
  const item = (index) =>
    `${indent}- metadata: {name: n${index}}\n${indent}  data:\n${indent}  - ${'a'.repeat(50_000)}\n`;
  const items = Array.from({ length: 100 }, (_, index) => item(index)).join('');
  const manifest = `---\napiVersion: v1\nitems:\n${items}kind: ConfigMapList\n`;
  expect(await read(manifest)).toEqual(readManifest(manifest));
  expect((await parseManifest(manifest)).map(({ kind, name }) => kind + name).at(99)).toBe('ConfigMapn99');
});

test('the objects beside a bomb are listed, and so is the bomb if its head can be read', async () => {
  const manifest = map('a', aliases(40)) + map('b', list(3_000_000)) + `---\n[${'1,'.repeat(1_000_000)}]\n` + map('c');
  expect((await parseManifest(manifest)).map(({ name }) => name)).toEqual(['a', 'b', 'c']);
});

test('the event loop runs while a long manifest is read', async () => {
  let isDone = false;
  const reading = parseManifest(map('a').repeat(5000)).then(() => (isDone = true));
  await setImmediate();
  expect(isDone).toBe(false);
  await reading;
});
