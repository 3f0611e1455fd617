// A file that Helm sees under another name than Belay does would escape the check of schemas.
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { readChartFiles } from './chart';

/** One entry of a tar file. `fields` are written into its header, by their offsets. */
function entry(name: string, content: string, flag = '0', fields: Record<number, string> = {}): Buffer {
  const bytes = Buffer.alloc(512 + Math.ceil(content.length / 512) * 512);
  const header = { 0: name, 124: content.length.toString(8), 148: ' '.repeat(8), 156: flag, 257: 'ustar\x0000' };
  for (const [at, text] of Object.entries({ ...header, ...fields })) bytes.write(text, Number(at));
  bytes.write(`${bytes.reduce((sum, byte) => sum + byte, 0).toString(8)}\0`, 148);
  bytes.write(content, 512);
  return bytes;
}

const pax = (record: string, flag = 'x') => entry('pax', `${record.length + 4} ${record}\n`, flag);
const read = (entries: Buffer[]) => readChartFiles(gzipSync(Buffer.concat(entries)), () => true);

test.each([
  ['a long name and a path', [entry('long', 'web/real', 'L'), pax('path=web/other'), entry('web/short', '{}')]],
  ['a path before a global header', [pax('path=web/other'), pax('comment=none', 'g'), entry('web/real', '{}')]],
  ['a long name before one', [entry('long', 'web/other', 'L'), pax('comment=none', 'g'), entry('web/real', '{}')]],
  ['a slash at its end', [entry('web/real/', '{}')]],
  ['a backslash at its end', [entry('web\\real\\', '{}')]],
])('a file with %s has the name that Helm gives it', async (_, entries) => {
  expect([...(await read(entries)).keys()]).toEqual(['real']);
});

test.each([
  ['the name of a sparse file', [pax('GNU.sparse.name=web/real'), entry('web/other', '{}')]],
  ["a prefix in GNU's format", [entry('charts/db/real', '{}', '0', { 257: 'ustar  \0', 345: 'web' })]],
  ["a prefix that runs into star's times", [entry('real', '{}', '0', { 345: 'w'.repeat(140), 508: 'tar' })]],
])('a file with %s is refused', async (_, entries) => {
  await expect(read(entries)).rejects.toThrow('is corrupt');
});

test("a file with times in GNU's format is read", async () => {
  const files = await read([entry('web/real', '{}', '0', { 257: 'ustar  \0', 345: '14712345670\x0014712345670' })]);
  expect([...files.keys()]).toEqual(['real']);
});
