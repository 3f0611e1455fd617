import { expect, test } from 'vitest';
import { fitMessage, fitSpec, fitStatus, storedBytes } from './size';

// A few large items stand for many small ones, which keeps these tests quick.
const KiB = 1024;
const MAX_SPEC = 1440 * KiB;
const text = (bytes: number, start = '') => start.padEnd(bytes, 'x');
const CUT_TEXT = `${text(511)}...`;
/** What `make` gives for the text that brings it to so many bytes. */
const sized = (bytes: number, make: (fill: string) => any) => make(text(bytes - storedBytes(make(''))));
/** An item for each letter, of a little more than so many KiB. */
const texts = (letters: string, size: number) => [...letters].map((letter) => text(size * KiB, letter));
const object = (name: string, fields = {}) => ({ apiVersion: 'v1', kind: 'Secret', name, ...fields });
const objects = (letters: string) => texts(letters, 300).map((name) => object(name));
const initials = (items?: any[]) => items?.map((item) => (item.name ?? item)[0]).join('');

const TOO_LONG = text(MAX_SPEC);
/** What is left of these fields in a spec that is too large. */
function fitted(fields: object): any {
  const { orphaned: _orphaned, ...others } = fitSpec({ orphaned: { because: TOO_LONG }, ...fields } as any);
  return others;
}

test.each([
  ['a', 3],
  ['é', 4],
  ['<', 8],
  [undefined, 0],
])('%j takes %i bytes in etcd', (value, bytes) => {
  expect(storedBytes(value)).toBe(bytes);
});

test.each([
  ['spec', fitSpec, MAX_SPEC, (because) => ({ orphaned: { because } })],
  ['status', fitStatus, 192 * KiB, (chartName) => ({ chartName, conditions: [] })],
  ['message', fitMessage, 16 * KiB, (message) => message],
])('a %s stays whole up to its limit, and is cut from one byte more', (_, fit: any, limit, make) => {
  expect(storedBytes(fit(sized(limit, make)))).toBe(limit);
  expect(fit(sized(limit + 1, make))).toStrictEqual(make(CUT_TEXT));
});

test.each([
  ['a text of 2 KiB stays', text(2 * KiB - 2), text(2 * KiB - 2)],
  ['a longer text is cut', text(2 * KiB - 1), CUT_TEXT],
  ['a list of 4 KiB stays', ['a', text(4 * KiB - 8)], ['a', text(4 * KiB - 8)]],
  ['a longer list loses its end', ['a', text(4 * KiB - 7)], ['a']],
  ['a list whose first item is too long is emptied', [text(4 * KiB), 'a'], []],
  ['a number stays', 1, 1],
  ['a null stays', null, null],
])('in a spec that is too large, %s', (_, detail, expected) => {
  expect(fitted({ attempts: { detail } })).toStrictEqual({ attempts: { detail: expected } });
});

test.each([
  ['tests', 16, (tests) => ({ tests })],
  ['earlier hooks', 72, (earlierHooks) => ({ journal: { hooks: [], earlierHooks } })],
  ['CRDs', 48, (crds) => ({ inventory: { objects: [], crds } })],
])('a spec that is too large keeps the newest %s, up to %i KiB', (_, size, make) => {
  expect(fitted(make(texts('abcde', size / 4)))).toStrictEqual(make(texts('cde', size / 4)));
});

test.each(['completedJobs', 'takenOver', 'crdNames'])("the journal's %s and its hooks all stay listed", (list) => {
  const journal = (message: string) => ({ message, hooks: Array(9).fill({ message }), [list]: texts('ab', 4) });
  expect(fitted({ journal: journal(text(4 * KiB)) })).toStrictEqual({ journal: journal(CUT_TEXT) });
});

test.each([
  ['an inventory alone has all the room', 'abcde', undefined, ['abcd', 1, undefined, undefined]],
  ['leftovers alone have all the room', undefined, 'abcde', [undefined, undefined, 'abcd', 1]],
  ['an inventory has what the leftovers do not need', 'abcd', 'z', ['abc', 1, 'z', undefined]],
  ['leftovers have what the inventory does not need', 'a', 'wxyz', ['a', undefined, 'wxy', 1]],
  ['leftovers that the inventory does not list come first', 'abcde', 'abcde', ['ab', 3, 'cd', 3]],
])('in a spec that is too large, %s', (_, listed, left, expected) => {
  const spec: any = fitSpec({
    ...(listed && { inventory: { objects: objects(listed) } }),
    ...(left && { leftovers: objects(left) }),
  } as any);
  const { inventory, leftovers, unlistedLeftovers } = spec;
  expect([initials(inventory?.objects), inventory?.unlisted, initials(leftovers), unlistedLeftovers]).toEqual(expected);
  expect(storedBytes(spec)).toBeLessThanOrEqual(MAX_SPEC);
});

test('what is cut is added to the count of what was cut before', () => {
  const huge = [object(TOO_LONG)];
  expect(fitSpec({ inventory: { objects: huge, unlisted: 5 }, leftovers: huge, unlistedLeftovers: 7 } as any)).toEqual({
    inventory: { objects: [], unlisted: 6 },
    leftovers: [],
    unlistedLeftovers: 8,
  });
});

test.each([
  ['just fits keeps its order', 0, 'abc'],
  ['does not fit keeps the dropped objects first', 1, 'ca'],
])('an inventory that %s', (_, excess, expected) => {
  const room = MAX_SPEC - storedBytes({ orphaned: { because: CUT_TEXT }, inventory: { objects: [] } }) - 100;
  const list = sized(room + excess, (fill) => [object('a'), object(`b${fill}`), object('c', { dropped: true })]);
  expect(initials(fitted({ inventory: { objects: list } }).inventory.objects)).toBe(expected);
});

test('a status that is too large keeps its conditions, and the first 128 KiB of what was kept', () => {
  const conditions = [{ message: text(8 * KiB) }];
  expect(fitStatus({ conditions, kept: texts('abcd', 50) } as any)).toEqual({ conditions, kept: texts('ab', 50) });
});
