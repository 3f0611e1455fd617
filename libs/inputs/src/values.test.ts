import { inline, type Offload } from '@belay/k8s';
import { expect, test } from 'vitest';
import { inputDigest } from './rules/digest';
import { ValuesResolver } from './values';

const LARGE = `text: ${'a'.repeat(20_000)}\n`;

function setUp(objects: Record<string, string>) {
  const offloaded: string[] = [];
  const offload: Offload = (task, ...args) => (offloaded.push(task.name), inline(task, ...args));
  const client = { get: async (_kind, { name }) => ({ data: { 'values.yaml': objects[name] } }) };
  const resolver = new ValuesResolver(client as any, () => offload);
  const reader = { version: ({ name }) => name, catalogEntry: () => undefined };
  const resolve = (name: string, sources: string[], spec = {}): Promise<any> => {
    const valuesFrom = sources.map((source) => ({ kind: 'ConfigMap', name: source, valuesKey: 'values.yaml' }));
    return resolver.resolve(reader, { metadata: { namespace: 'shop', name }, spec: { valuesFrom, ...spec } } as any);
  };
  return { offloaded, resolve };
}

test('large values are worked on in another thread, once for all the Releases that have the same', async () => {
  const { offloaded, resolve } = setUp({ one: LARGE, copy: LARGE });
  const resolved = await Promise.all([resolve('a', ['one']), resolve('b', ['one']), resolve('c', ['copy'])]);
  for (const values of [...resolved, ...resolved])
    expect(await values.digest('chart')).toBe(inputDigest('chart', { text: 'a'.repeat(20_000) }));
  expect(offloaded).toEqual(['checkSources', 'digestSources']);
});

test.each([
  ['small values', { values: { a: 1 }, valuesYaml: 'b: "*"' }, []],
  ['aliases', { valuesYaml: 'a: &a 1\nb: *a' }, ['checkSources']],
  ['large spec.values', { values: { a: LARGE } }, ['checkSources']],
])('the thread for %s', async (_case, spec, expected) => {
  const { offloaded, resolve } = setUp({});
  expect(await resolve('a', [], spec)).toMatchObject({ ok: true });
  expect(offloaded).toEqual(expected);
});

test('sources past their limit together are refused before any is parsed', async () => {
  const { offloaded, resolve } = setUp({ big: 'a'.repeat(2 ** 20) });
  expect(await resolve('a', Array(17).fill('big'))).toMatchObject({
    message: 'ConfigMap shop/big, key values.yaml: with it, the entries of valuesFrom hold more than 16 MiB.',
    cause: { type: 'InvalidValues' },
  });
  expect(offloaded).toEqual([]);
});

test('a source that has left the cache and changed is never deployed under the old digest', async () => {
  const objects = { first: 'a: 1', filler: `#${'a'.repeat(2 ** 25 - 1500)}` };
  const { resolve } = setUp(objects);
  const values = await resolve('a', ['first']);
  objects.first = 'a: 2';
  expect(String((await values.sources())[0].content)).toBe('a: 1');
  await resolve('b', ['filler']);
  await expect(values.sources()).rejects.toThrow('has just changed');
});
