import fc from 'fast-check';
import { loadAll } from 'js-yaml';
import { describe, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { describeObject, objectId } from './identity';
import { readManifest } from './items';
import { parseManifest, withoutObjects } from './manifest';

vi.mock('js-yaml', async (importOriginal) => {
  const original = await importOriginal<typeof import('js-yaml')>();
  return { ...original, loadAll: vi.fn(original.loadAll) };
});

const head = 'apiVersion: v1\nkind: ConfigMap\n';
const map = (name: string) => `${head}metadata:\n  name: ${name}\n`;
const inline = (name: string) => `{apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}}}`;
const list = (...items: string[]) =>
  `apiVersion: v1\nkind: List\nitems:\n${items.map((item) => `- ${item}\n`).join('')}`;
const names = async (manifest: string) => (await parseManifest(manifest)).map(({ name }) => name);

describe('parseManifest', () => {
  test.each([
    ['comments and empty documents', `---\n# Source: a\n---\n\n--- # b\n${map('a')}# end\n---\n`, ['a']],
    ['CRLF', `---\n${map('a')}---\n${map('b')}`.replaceAll('\n', '\r\n'), ['a', 'b']],
    ['a separator glued to a key', `${map('a')}---${map('b')}`, ['a', 'b']],
    ['an end marker', `${map('a')}...\n---\n${map('b')}`, ['a', 'b']],
    ['JSON', '---\n{\n"apiVersion": "v1",\n"kind": "ConfigMap",\n"metadata": {"name": "a"}\n}', ['a']],
    ['an indented document', `---\n# Source: a\n${map('a').replace(/^/gm, '  ')}`, ['a']],
    ['a repeated key', `${map('first')}  name: a\n`, ['a']],
    ['repeated metadata', `${map('first')}metadata: {name: a}\n`, ['a']],
    ['a manifest inside a value', `${map('a')}data:\n  x: |\n${`---\n${map('b')}`.replace(/^/gm, '    ')}`, ['a']],
    ['a quoted value that runs into the margin', `${head}data:\n  x: "one\ntwo"\nmetadata: {name: a}`, ['a']],
    ['brackets that run into the margin', `${head}data:\n  x: {\n"y": [\n1\n]\n}\nmetadata: {name: a}`, ['a']],
    ['unknown tags', `${map('!!str a')}  labels: !odd {a: !!binary YQ==, b: !odd c}\n`, ['a']],
    ['an anchor outside the metadata', `${head}data: &common {name: a}\nmetadata:\n  <<: *common\n`, ['a']],
    ['a name that looks like a date', map('2024-01-01'), ['2024-01-01']],
    ['Lists, nested too', list(inline('a'), `{kind: List, items: [${inline('b')}]}`), ['a', 'b']],
    [
      'a typed list',
      'apiVersion: v1\nkind: ConfigMapList\nmetadata: {name: no}\nitems: [{metadata: {name: a}}]',
      ['a'],
    ],
    ['an empty List', `${list()}---\napiVersion: v1\nkind: List\nitems: []`, []],
    ['an object with no name', `${head}metadata: {generateName: a-}`, []],
  ])('reads %s', async (_case, manifest, expected) => {
    expect(await parseManifest(manifest)).toEqual(
      expected.map((name) => ({ apiVersion: 'v1', kind: 'ConfigMap', name, keep: false })),
    );
  });

  test('gives the namespace as written, and an empty one as none', async () => {
    const manifest = ['shop', '""', 'null', '']
      .map((namespace) => `${map('a')}  namespace: ${namespace}\n`)
      .join('---\n');
    expect((await parseManifest(manifest)).map(({ namespace }) => namespace)).toEqual([
      'shop',
      undefined,
      undefined,
      undefined,
    ]);
  });

  test('reads the resource policy as leniently as Helm, and from a List for its items', async () => {
    const annotations = 'annotations: {helm.sh/resource-policy: " Keep "}';
    const manifest = `${map('a')}  ${annotations}\n---\n${list(inline('b'))}metadata: {${annotations}}\n`;
    expect((await parseManifest(manifest)).map(({ keep }) => keep)).toEqual([true, true]);
  });

  test("does not parse a large object's body", async () => {
    vi.mocked(loadAll).mockClear();
    expect(await names(`---\n# Source: a\n${map('a')}spec:\n${'  field: {type: string}\n'.repeat(40_000)}`)).toEqual([
      'a',
    ]);
    expect(vi.mocked(loadAll).mock.calls.map(([text]) => text)).toEqual([map('a')]);
  });
});

describe('withoutObjects', () => {
  test('leaves the other documents byte for byte', async () => {
    const layout = fc.constantFrom(
      (name: string) => `---\n# Source: ${name}\n${map(name)}data: {mode:   0644, on: yes}  \n\n`,
      (name: string) => `---\n${map(name)}`.replaceAll('\n', '\r\n'),
      (name: string) => `--- ${inline(name)}\n`,
      (name: string) => `---\n${list(inline(name))}`,
    );
    await fc.assert(
      fc.asyncProperty(fc.array(fc.record({ layout, drop: fc.boolean() })), async (plans) => {
        const documents = plans.map(({ layout }, index) => layout(`n${index}`));
        const result = await withoutObjects(documents.join(''), ({ name }) => plans[Number(name.slice(1))].drop);
        expect(result).toBe(documents.filter((_document, index) => !plans[index].drop).join(''));
      }),
    );
  });

  test('takes items out of a List, and the rest mean in YAML 1.1 what they did', async () => {
    const item = (name: string, data: string) => `${map(name)}data: ${data}`.replaceAll('\n', '\n  ');
    const before = list(
      item('a', '&shared {mode: 0644, flag: yes, text: "yes", none: ~, empty: }'),
      item('b', '*shared'),
      `{kind: List, items: [${inline('c')}, ${inline('d')}]}`,
      item('e', '\n  <<: *shared\n  script: |\n    one\n    two'),
    );
    const after = await withoutObjects(`---\n${before}---\n${map('f')}`, ({ name }) => name === 'a' || name === 'c');
    expect(await names(after)).toEqual(['b', 'd', 'e', 'f']);

    const items = (text: string) => parse(text, { version: '1.1' }).items;
    const [b, , e] = items(after.split('---\n')[1]);
    expect([b, e]).toEqual([items(before)[1], items(before)[3]]);
  });

  test('rewrites a List that is indented as only Helm allows, and keeps its large integers', async () => {
    const item = `${map('b')}data:\n  x: "one\ntwo"\n  id: 9007199254740993`.replace(/\n(?!two)/g, '\n  ');
    const after = await withoutObjects(list(inline('a'), item), ({ name }) => name === 'a');
    expect(readManifest(after)).toMatchObject([{ metadata: { name: 'b' }, data: { x: 'one two' } }]);
    expect(after).toContain('9007199254740993');
  });
});

test('an object is the same in every API version, but not in another group', () => {
  const id = (apiVersion: string) => objectId({ apiVersion, kind: 'Ingress', namespace: 'shop', name: 'web' });
  expect(id('networking.k8s.io/v1beta1')).toBe(id('networking.k8s.io/v1'));
  expect(id('extensions/v1beta1')).toBe(id('networking.k8s.io/v1'));
  expect(id('example.com/v1')).not.toBe(id('networking.k8s.io/v1'));
});

test('an object is described by kind and key', () => {
  expect(describeObject({ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'web' })).toBe(
    'ConfigMap shop/web',
  );
  expect(describeObject({ apiVersion: 'v1', kind: 'Namespace', name: 'shop' })).toBe('Namespace shop');
});
