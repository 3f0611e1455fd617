import { expect, test } from 'vitest';
import { areSmall, clearValuesOf, composeValues, secretsOf, sourceOf } from './compose';

const yaml = (text: string, isSecret = false) => ({ content: Buffer.from(text), format: 'yaml' as const, isSecret });

test('a large file is parsed once for each content', () => {
  const text = `list: [${'1,'.repeat(10_000)}]`;
  const first = composeValues([yaml(text)]);
  expect(composeValues([yaml(text), sourceOf({ other: 1 })]).list).toBe(first.list);
  expect(composeValues([yaml(`${text}\n`)]).list).not.toBe(first.list);
});

test('an error tells which source has it, each time', () => {
  const sources = [yaml('a: 1'), yaml('a: &a [*a]')];
  for (let time = 0; time < 2; time++)
    expect(() => composeValues(sources)).toThrow(expect.objectContaining({ index: 1, line: 1 }));
});

test('a value is clear only if no Secret has the last word on it', () => {
  const sources = [yaml('{a: 1, b: 1}'), yaml('{b: two, c: three}', true), sourceOf({ c: 4 })];
  expect(clearValuesOf(sources)).toEqual({ a: 1, c: 4 });
  expect(secretsOf(sources)).toEqual(['two', 'three']);
});

test('a high index in a path is not small', () => {
  expect(areSmall([{ content: 'x', format: { targetPath: 'a[99]' } }])).toBe(true);
  expect(areSmall([{ content: 'x', format: { targetPath: 'a[65536]' } }])).toBe(false);
});

const set = (content: string, targetPath = 'db.password') => ({
  content,
  format: { targetPath, flux: 'set' as const },
  isSecret: true,
});

test.each(['hunter2,more', '{hunter2', 'a,hunter2[x]=1'])(
  '%s is refused as by helm --set, and not quoted',
  (content) => {
    expect(() => composeValues([set(content)])).toThrow(expect.objectContaining({ index: 0 }));
    expect(() => composeValues([set(content)])).not.toThrow(/hunter2/);
  },
);

test("what a Secret sets in Flux's order is secret, also where it wins over spec.values", () => {
  const sources = [
    set('one\\,two,token=three'),
    { ...sourceOf({ db: { password: 'x', user: 'app' } }), isInline: true },
  ];
  expect(composeValues(sources)).toEqual({ db: { password: 'one,two', user: 'app' }, token: 'three' });
  expect(clearValuesOf(sources)).toEqual({ db: { user: 'app' } });
  expect(secretsOf(sources)).toEqual(['one,two', 'three']);
});
