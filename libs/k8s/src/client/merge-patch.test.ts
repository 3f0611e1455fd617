import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isJsonObject } from '../json';
import { mergePatch } from './merge-patch';

test.each([
  ['equal objects need no patch', { a: { b: [1] } }, { a: { b: [1] } }, undefined],
  ['only what changed is sent', { a: { b: 1, c: 1 } }, { a: { b: 2, c: 1 } }, { a: { b: 2 } }],
  ['a removed field is null', { a: 1 }, {}, { a: null }],
  ['a list is sent whole', { a: [1, 2] }, { a: [1] }, { a: [1] }],
  ['null is the same as absent', { a: null }, { b: null }, undefined],
])('%s', (_claim, before, after, patch) => {
  expect(mergePatch(before, after)).toEqual(patch);
});

/** RFC 7386, section 2. */
function apply(target: unknown, patch: unknown): unknown {
  if (!isJsonObject(patch)) return patch;
  const fields = new Map(Object.entries(isJsonObject(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) fields.delete(key);
    else fields.set(key, apply(fields.get(key), value));
  }
  return Object.fromEntries(fields);
}

test('applying the patch to the first object gives the second', () => {
  const key = fc.constantFrom('a', 'b', 'toString', '__proto__');
  const { object } = fc.letrec<{ object: Record<string, unknown> }>((tie) => ({
    object: fc.dictionary(key, fc.oneof({ maxDepth: 3 }, fc.nat(2), fc.array(fc.nat(2)), tie('object')), {
      maxKeys: 3,
    }),
  }));
  fc.assert(
    fc.property(object, object, (before, after) => {
      expect(apply(before, mergePatch(before, after) ?? {})).toEqual(after);
    }),
  );
});
