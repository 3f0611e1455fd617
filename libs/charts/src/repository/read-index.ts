import { pipeline, Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { createGunzip } from 'node:zlib';
import * as z from 'zod';
import { isGzip } from '../archive/unpack';
import { permanent, type ChartError } from '../error';
import { formatSize, limits } from '../limits';
import { parseYaml } from '../yaml';
import { IndexEntries, type IndexScanner } from './index-entries';
import { JsonScanner } from './json-scanner';
import { YamlScanner } from './yaml-scanner';

// The lists are left unchecked here: aliases can make them far longer than the text.
const indexSchema = z.object({ apiVersion: z.string(), entries: z.record(z.string(), z.unknown()).nullish() });

/**
 * Reads an index while it arrives, letting other work run between chunks. Only one in an unusual layout, such as
 * flow style or entries that share anchors, is parsed whole.
 */
export async function readIndex(body: AsyncIterable<Buffer>, what: string): Promise<IndexEntries> {
  const entries = new IndexEntries(what);
  const decoder = new TextDecoder();
  let scanner: IndexScanner | undefined;
  let isScannable = true;
  let whole: string[] | undefined = [];
  let size = 0;

  for await (const chunk of decompress(body)) {
    size += chunk.length;
    if (size > limits.index) throw permanent(`${what} is larger than ${formatSize(limits.index)}.`);
    const text = decoder.decode(chunk, { stream: true });
    if (size > limits.indexReadWhole) whole = undefined;
    whole?.push(text);

    if (text !== '') scanner ??= /^\s*\{/.test(text) ? new JsonScanner(entries) : new YamlScanner(entries);
    isScannable &&= scanner?.write(text) ?? true;
    if (!isScannable && !whole) break;
    await setImmediate();
  }

  if (isScannable && scanner?.end() && entries.hasApiVersion) return entries;
  if (whole) return parseWhole(whole.join(''), what);
  throw permanent(
    `${what} is not laid out as Helm writes an index, and over ${formatSize(limits.indexReadWhole)} no other layout is read. Write it with "helm repo index".`,
  );
}

export function parseWhole(text: string, what: string): IndexEntries {
  const document = parseYaml(text);
  if (!document.ok) throw notAnIndex(what, `it is ${document.problem}`);
  const index = indexSchema.safeParse(document.value);
  if (!index.success) throw notAnIndex(what, 'it lacks apiVersion or entries');

  const entries = new IndexEntries(what);
  for (const [chart, versions] of Object.entries(index.data.entries ?? {})) {
    if (Array.isArray(versions)) for (const version of versions) entries.add(chart, version);
  }
  return entries;
}

/** Goes by the content, not by Content-Encoding, which object stores often get wrong. */
async function* decompress(body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const iterator = body[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < 2) {
    const next = await iterator.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  async function* chunks(): AsyncGenerator<Buffer> {
    yield head;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  if (!isGzip(head)) {
    yield* chunks();
    return;
  }
  // An error on either side ends the iteration with that error.
  const unzipped = pipeline(Readable.from(chunks()), createGunzip({ chunkSize: 64 * 1024 }), () => undefined);
  yield* unzipped as AsyncIterable<Buffer>;
}

function notAnIndex(what: string, problem: string): ChartError {
  return permanent(`${what} is not the index of a Helm repository: ${problem}. Check spec.chart.repository.`);
}
