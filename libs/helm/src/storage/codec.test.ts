import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { amend as amendBytes, pack, toPayload, whileUnpacked } from './codec';
import { TooLarge, Undecodable } from './json';

const base64 = (content: string | Buffer) => Buffer.from(content).toString('base64');
const stored = (content: string | Buffer) => base64(base64(content));
const unpack = (data) => whileUnpacked(data, {}, String);
const decode = (data) => whileUnpacked(data, {}, toPayload);
const amend = async (json, change) => String(await amendBytes(Buffer.from(json), change));
const release = (rest = '') =>
  `{"name":"web","config":{"info":{"status":"mine"},"manifest":"mine","id":9007199254740993,"f":1.0,"h":"\\u003c"},` +
  `"info":{"status":"deployed"},"chart":{"metadata":{"name":"demo","version":"1.0.0"}}${rest}}`;

test.each([
  ['its Secret has no "release" key', undefined],
  ['it is not base64', base64('H4sI!!!!')],
  ['its gzip stream is damaged', stored(gzipSync(release()).subarray(0, 40))],

  ['it is not JSON', stored(gzipSync('{"password": hunter2'))],
  ['it is not a Helm release', stored('[]')],
  ['it is not a Helm release: "info" is missing or of the wrong type', stored('{}')],
])('a payload is undecodable when %s', async (cause, data) => {
  await expect(decode(data)).rejects.toEqual(new Undecodable(cause));
});

test.each([
  ['it unpacks to more than 64 MiB', () => Buffer.concat(Array(65).fill(gzipSync(Buffer.alloc(2 ** 20))))],
  ['a field of it holds more than 250000 items', () => gzipSync(release(`,"hooks":[${'{},'.repeat(1e6)}{}]`))],
  ['it nests more than 200 levels deep', () => gzipSync(release(`,"hooks":${'['.repeat(300)}${']'.repeat(300)}`))],
  ['it has more than 1000 fields', () => gzipSync(release(',"a":1'.repeat(1000)))],
])('a payload is too large, and not damaged, when %s', async (cause, bytes) => {
  await expect(decode(stored(bytes()))).rejects.toEqual(new TooLarge(cause));
});

test('a payload whose gzip stream understates its size is read', async () => {
  const bytes = Buffer.concat([gzipSync(release().slice(0, -1)), gzipSync('}')]);
  expect(await unpack(stored(bytes))).toBe(release());
});

test('what is packed unpacks to the same text', async () => {
  await fc.assert(
    fc.asyncProperty(fc.string({ unit: 'binary' }), async (text) => {
      expect(await unpack(await pack([text]))).toBe(text);
    }),
  );
});

test('an amendment changes only its field, though the values have fields of the same names', async () => {
  expect(await amend(release(), { status: 'failed' })).toBe(release().replace('"deployed"', '"failed"'));
  await fc.assert(
    fc.asyncProperty(fc.string({ unit: 'binary' }), async (added) => {
      const after = await amend(release(',"manifest":"a"'), { manifest: (manifest) => manifest + added });
      expect(after).toBe(release(`,"manifest":${JSON.stringify(`a${added}`)}`));
    }),
  );
});

test('an amendment adds a field that Helm left out as empty', async () => {
  const after = await amend(release(), { description: 'Repaired', manifest: () => 'kind: A' });
  expect(toPayload(Buffer.from(after))).toMatchObject({ status: 'deployed', manifest: 'kind: A' });
  expect(JSON.parse(after).info.description).toBe('Repaired');
  // Helm's descriptions quote values.
  expect(JSON.stringify(toPayload(Buffer.from(after)))).not.toContain('Repaired');
  expect(after).toContain('"id":9007199254740993,"f":1.0,"h":"\\u003c"');
});

test('an amendment to equal content leaves even the escapes alone', async () => {
  const json = release(',"manifest":"\\u003c"');
  expect(await amend(json, { status: 'deployed', manifest: (manifest) => manifest })).toBe(json);
});
