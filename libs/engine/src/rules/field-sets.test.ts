import { expect, test } from 'vitest';
import { setsOfItem, valueAt } from './field-sets';

test('a step leads into a map by a field, and into a list by a key', () => {
  const object = { ports: [{ port: 1 }, { port: 2, name: 'b' }], '{}': 'a field' };
  expect(valueAt(object, ['f:ports', 'k:{"port":2,"protocol":"TCP"}', 'f:name'])).toBe('b');
  expect(valueAt(object, ['k:{}'])).toBeUndefined();
});

test("only the step with an item's key holds anything of it", () => {
  const set = { '.': {}, 'k:{"name":"a"}': { 'f:value': {} }, 'k:{"name":"b"}': {} };
  expect([setsOfItem([set], { name: 'a' }), setsOfItem([set], 'a')]).toEqual([[{ 'f:value': {} }], []]);
});
