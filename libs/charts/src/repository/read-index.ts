import { randomUUID } from 'node:crypto';
import { pipeline, Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { createGunzip } from 'node:zlib';
import * as z from 'zod';
import { isGzip } from '../archive/unpack';
import { permanent, type ChartError } from '../error';
import { formatSize, limits } from '../limits';
import { parseYaml } from '../yaml';
import { IndexEntries } from './index-entries';

const PIECE_LENGTH = 32 * 1024;
/** Marks a cut: it is the last entry of one piece, and the first chart's name in the next. No index can guess it. */
const CUT = `cut-${randomUUID()}`;

// The lists are left unchecked here, because aliases can make them far longer than the text.
const pieceSchema = z.object({
  apiVersion: z.string().optional(),
  entries: z.record(z.string(), z.unknown()).nullish(),
});

/** Reads an index while it arrives, with bounded memory, and lets other work run between its chunks. */
export async function readIndex(body: AsyncIterable<Buffer>, what: string): Promise<IndexEntries> {
  const reader = new IndexReader(what);
  const decoder = new TextDecoder();
  let size = 0;
  let cutAt = PIECE_LENGTH;
  for await (const chunk of decompress(body)) {
    size += chunk.length;
    if (size > limits.index) throw permanent(`${what} is larger than ${formatSize(limits.index)}.`);
    reader.unread += decoder.decode(chunk, { stream: true });
    // After a failed cut the text must double before the next try, so that the time spent stays linear.
    if (reader.unread.length >= cutAt) cutAt = reader.readPiece() ? PIECE_LENGTH : 2 * reader.unread.length;
    if (reader.unread.length > limits.indexPiece) {
      throw permanent(
        `${what} is not laid out as Helm writes an index, and over ${formatSize(limits.indexPiece)} no other layout is read. Write it with "helm repo index".`,
      );
    }
    await setImmediate();
  }
  return reader.readRest();
}

/** Cuts an index between two entries, and makes each piece a document that the YAML parser can read by itself. */
export class IndexReader {
  unread = '';
  readonly #entries: IndexEntries;
  /** The chart whose list of versions the last cut went through. */
  #cutChart = '';
  #linesRead = 0;
  #hasApiVersion = false;

  constructor(private readonly what: string) {
    this.#entries = new IndexEntries(what);
  }

  /** Reads up to the last entry that has begun. Returns false, and reads nothing, if the text cannot be cut there. */
  readPiece(): boolean {
    const cut = /^\s*\{/.test(this.unread) ? cutBetweenBrackets(this.unread) : cutBetweenLines(this.unread);
    if (!cut) return false;
    const head = this.unread.slice(0, cut.at);
    const document = parseYaml(head + cut.close);
    // A later piece could hold an alias to an anchor in this one.
    const piece = document.ok && !document.hasAnchors ? pieceSchema.safeParse(document.value).data : undefined;
    // The place of the cut was only a guess. It is right if the parser finds the mark among a chart's entries.
    const [chart] = Object.entries(piece?.entries ?? {}).find(([, list]) => listOf(list).at(-1) === CUT) ?? [];
    if (!piece || chart === undefined) return false;

    this.#collect(piece);
    if (chart !== CUT) this.#cutChart = chart;
    this.#linesRead += head.split('\n').length - cut.reopen.split('\n').length;
    this.unread = cut.reopen + this.unread.slice(cut.at);
    return true;
  }

  readRest(): IndexEntries {
    const document = parseYaml(this.unread, this.#linesRead);
    if (!document.ok) throw notAnIndex(this.what, `it is ${document.problem}`);
    const piece = pieceSchema.safeParse(document.value).data;
    if (piece) this.#collect(piece);
    if (!piece || !this.#hasApiVersion) throw notAnIndex(this.what, 'it lacks apiVersion or entries');
    return this.#entries;
  }

  #collect({ apiVersion, entries }: z.infer<typeof pieceSchema>): void {
    this.#hasApiVersion ||= apiVersion !== undefined;
    const { [CUT]: continued, ...charts } = entries ?? {};
    const add = (chart: string, list: unknown): void => {
      for (const entry of listOf(list)) if (entry !== CUT) this.#entries.add(chart, entry);
    };
    add(this.#cutChart, continued);
    for (const [chart, list] of Object.entries(charts)) {
      // If a chart is listed twice, its last list counts.
      this.#entries.charts.delete(chart);
      add(chart, list);
    }
  }
}

/** Where the last entry seems to begin, with the text that ends the piece before it and begins the piece after it. */
interface Cut {
  at: number;
  close: string;
  reopen: string;
}

/** In block style, each entry begins with a dash that is indented like the first dash below the chart's name. */
function cutBetweenLines(text: string): Cut | undefined {
  const start = text.search(/^["']?entries["']? *:/m);
  let chartIndent: string | undefined;
  let dashIndent: string | undefined;
  let cut: Cut | undefined;
  for (const { 1: indent, 2: dash, index } of text.matchAll(/^( +)(?:(-\s)|[^\s#-])/gm)) {
    if (index < start) continue;
    chartIndent ??= indent;
    if (!dash && indent === chartIndent) dashIndent = undefined;
    if (dash && indent === (dashIndent ??= indent)) {
      cut = { at: index, close: `${indent}- ${CUT}`, reopen: `entries:\n${chartIndent}${CUT}:\n` };
    }
  }
  return start < 0 ? undefined : cut;
}

/** In JSON, each entry begins with the fourth open bracket, as in `{"entries": {"web": [{`. */
function cutBetweenBrackets(text: string): Cut | undefined {
  let depth = 0;
  let isInString = false;
  let at: number | undefined;
  for (const { 0: token, index } of text.matchAll(/\\.|["{}[\]]/g)) {
    if (token === '"') isInString = !isInString;
    else if (isInString) continue;
    else if (token === '}' || token === ']') depth--;
    else if (++depth === 4) at = index;
  }
  return at === undefined ? undefined : { at, close: `${CUT}]}}`, reopen: `{entries: {${CUT}: [` };
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** Recognizes gzip by the content, because object stores often get Content-Encoding wrong. */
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
