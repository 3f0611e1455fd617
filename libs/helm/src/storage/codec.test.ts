import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { amend, pack, toPayload, Undecodable, unpack } from './codec';

const base64 = (content: string | Buffer) => Buffer.from(content).toString('base64');
const stored = (content: string | Buffer) => base64(base64(content));
const release = (rest = '') =>
  `{"name":"web","config":{"info":{"status":"mine"},"manifest":"mine","id":9007199254740993,"f":1.0,"h":"\\u003c"},` +
  `"info":{"status":"deployed"},"chart":{"metadata":{"name":"demo","version":"1.0.0"}}${rest}}`;

test.each([
  ['its Secret has no "release" key', undefined],
  ['it is not base64', base64('H4sI!!!!')],
  ['its gzip stream is damaged', stored(gzipSync(release()).subarray(0, 40))],
  ['it unpacks to more than 64 MiB', stored(Buffer.concat(Array(65).fill(gzipSync(Buffer.alloc(2 ** 20)))))],
  ['it is not JSON', stored(gzipSync('{"password": hunter2'))],
  ['it is not a Helm release', stored('[]')],
  ['it is not a Helm release: "info" is missing or of the wrong type', stored('{}')],
])('a payload is undecodable when %s', async (cause, data) => {
  await expect(unpack(data).then(toPayload)).rejects.toEqual(new Undecodable(cause));
});

test('what is packed unpacks to the same text', async () => {
  await fc.assert(
    fc.asyncProperty(fc.string({ unit: 'binary' }), async (text) => {
      expect(await unpack(await pack(text))).toBe(text);
    }),
  );
});

test('an amendment changes only its field, though the values have fields of the same names', () => {
  expect(amend(release(), { status: 'failed' })).toBe(release().replace('"deployed"', '"failed"'));
  fc.assert(
    fc.property(fc.string({ unit: 'binary' }), (added) => {
      const after = amend(release(',"manifest":"a"'), { manifest: (manifest) => manifest + added });
      expect(after).toBe(release(`,"manifest":${JSON.stringify(`a${added}`)}`));
    }),
  );
});

test('an amendment adds a field that Helm left out as empty', () => {
  const after = amend(release(), { description: 'Repaired', manifest: () => 'kind: A' });
  expect(toPayload(after)).toMatchObject({ status: 'deployed', manifest: 'kind: A' });
  expect(JSON.parse(after).info.description).toBe('Repaired');
  // Helm's descriptions quote values.
  expect(JSON.stringify(toPayload(after))).not.toContain('Repaired');
  expect(after).toContain('"id":9007199254740993,"f":1.0,"h":"\\u003c"');
});

test('an amendment to equal content leaves even the escapes alone', () => {
  const json = release(',"manifest":"\\u003c"');
  expect(amend(json, { status: 'deployed', manifest: (manifest) => manifest })).toBe(json);
});
