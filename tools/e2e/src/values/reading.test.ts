// The library against the helm CLI, with no cluster.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { mergeValues, readValues, setPath } from '@belay/values';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { packageChart } from '../harness/charts';
import { ECHO, helmTemplate } from './echo';
import { valuesFile } from './generated';

const dir = mkdtempSync(join(tmpdir(), 'belay-test-values-'));
afterAll(() => rmSync(dir, { recursive: true }));
const chart = await packageChart({ files: ECHO });

const seenBy = async (helm, files) => JSON.parse((await helmTemplate({ dir, helm, chart }, files)).json);
const asFlags = (files) => files.map((file) => ['--values', file]);
const asJson = (values) => JSON.parse(JSON.stringify(values));

describe.each([3, 4] as const)('Helm %i', (helm) => {
  test('reads and merges any files as the library does', async () => {
    await fc.assert(
      fc.asyncProperty(fc.array(valuesFile(150), { minLength: 3, maxLength: 3 }), async (files) => {
        expect(asJson(files.map(readValues).reduce(mergeValues))).toEqual(asJson(await seenBy(helm, asFlags(files))));
      }),
      { numRuns: 3, endOnFailure: true },
    );
  });

  test('sets a path as the library does', async () => {
    const file = 'a: {b: 1}\nlist: [1, {k: 2}, [3]]\n';
    const paths = ['a.c', 'a.x\\.y\\=\\,\\[z]\\\\', 'list[0].k', 'list[1].m', 'list[2][2]', 'list[5]', 'new[1].a.0'];
    const text = ' 007,{a}\\\r\n';
    expect(paths.reduce((values, path) => setPath(values, path, text), readValues(file))).toEqual(
      await seenBy(helm, [['--values', file], ...paths.map((path) => [`--set-file=${path}`, text])]),
    );
  });
});

test.each([
  ['several documents', 'a: 1\n---\nb: 2\n', 4],
  ['a block that ends the file with no line end', 'a: |\n  text', 4],
  ['content on the line of ---', '--- {a: 1}\n', 3],
  ['UTF-16', Buffer.from('\ufeffa: é\n', 'utf16le'), 3],
] as const)('where the two differ on %s, the library follows one', async (_what, file, followed) => {
  const [three, four] = await Promise.all([3, 4].map((helm) => seenBy(helm, asFlags([file])).catch(() => 'refused')));
  expect(three).not.toEqual(four);
  expect(readValues(file)).toEqual(followed === 3 ? three : four);
});
