import { afterEach, expect, test, vi } from 'vitest';
import { unlimited } from '../testing/download';
import { IndexReader, readIndex } from './read-index';

afterEach(() => vi.restoreAllMocks());

const entry = (patch: number) => `  - name: web\n    version: 1.0.${patch}\n    urls: [a]\n`;
const entries = (length: number) => Array.from({ length: length / 50 }, (_, patch) => entry(patch)).join('');

test.each<[string, (length: number) => string]>([
  ['many entries', entries],
  ['one long entry', (length) => `${entry(0)}    notes: ${'x'.repeat(length)}\n`],
  ['an anchor, which prevents every cut', (length) => `  - &a {}\n${entries(length)}`],
])('the text that is scanned for an index with %s grows linearly', async (_layout, make) => {
  const { readPiece } = IndexReader.prototype;
  let scanned = 0;
  vi.spyOn(IndexReader.prototype, 'readPiece').mockImplementation(function (this: IndexReader) {
    scanned += this.unread.length;
    return readPiece.call(this);
  });
  for (const length of [100_000, 1_000_000]) {
    const index = Buffer.from(`apiVersion: v1\nentries:\n  web:\n${make(length)}`);
    async function* inSmallChunks() {
      for (let at = 0; at < index.length; at += 100) yield index.subarray(at, at + 100);
    }
    scanned = 0;
    await readIndex(inSmallChunks(), 'index.yaml', unlimited);
    expect(scanned).toBeGreaterThan(0);
    expect(scanned).toBeLessThan(2 * index.length);
  }
});
