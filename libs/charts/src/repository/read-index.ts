import { randomUUID } from 'node:crypto';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import * as z from 'zod';
import { isGzip } from '../archive/unpack';
import type { Download } from '../cache/budget';
import { permanent, type ChartError } from '../error';
import { formatSize, limits } from '../limits';
import { parseYaml } from '../yaml';
import { IndexEntries } from './index-entries';

const PIECE_LENGTH = 32 * 1024;
/** The most memory that entries take for each character of their text, unless they have aliases. */
const GROWTH = 10;
/** Marks a cut: it is the last entry of one piece, and the first chart's name in the next. No index can guess it. */
const CUT = `cut-${randomUUID()}`;

/** The only key of the value that stands in for an anchor in an earlier piece. */
const LOST = '.lost';

// The lists are left unchecked here, because aliases can make them far longer than the text.
const pieceSchema = z.object({
  apiVersion: z.string().optional(),
  entries: z.record(z.string(), z.unknown()).nullish(),
});

/** Reads an index while it arrives, within the download's budget, and lets other work run between its pieces. */
export async function readIndex(
  body: AsyncIterable<Buffer>,
  what: string,
  download: Pick<Download, 'reserve' | 'inTurn'>,
): Promise<IndexEntries> {
  const reader = new IndexReader(what);
  const decoder = new TextDecoder();
  let size = 0;
  let cutAt = PIECE_LENGTH;
  for await (const block of inBlocks(decompress(body))) {
    size += block.length;
    if (size > limits.index) throw permanent(`${what} is larger than ${formatSize(limits.index)}.`);
    reader.unread += decoder.decode(block, { stream: true });
    reader.dropsAnchors = size > limits.indexPiece;
    await download.reserve(reader.size + GROWTH * reader.unread.length);
    if (reader.unread.length < Math.min(cutAt, limits.indexPiece)) continue;
    await download.inTurn(() => reader.readPiece());
    if (reader.unread.length > limits.indexPiece) throw unusualLayout(what);
    // What is left must double before the next try, so that the time spent stays linear.
    cutAt = Math.max(PIECE_LENGTH, 2 * reader.unread.length);
  }
  // With aliases, a short text can make as many entries as the limit allows.
  if (await download.inTurn(() => reader.mayHaveAliases())) await download.reserve(limits.listing);
  return download.inTurn(() => reader.readRest());
}

/** Cuts an index between two entries, and makes each piece a document that the YAML parser can read by itself. */
export class IndexReader {
  unread = '';
  /** Whether to cut after an anchor. Its aliases in later pieces may then be only in fields that are not kept. */
  dropsAnchors = false;
  readonly #entries: IndexEntries;
  /** The chart whose list of versions the last cut went through. */
  #cutChart = '';
  #linesRead = 0;
  #hasApiVersion = false;
  #hasDroppedAnchors = false;

  constructor(private readonly what: string) {
    this.#entries = new IndexEntries(what);
  }

  /** Roughly how many bytes of memory the entries take. */
  get size(): number {
    return this.#entries.size;
  }

  /** Reads up to the last entry that has begun. Returns false, and reads nothing, if the text cannot be cut there. */
  readPiece(): boolean {
    const cut = /^\s*\{/.test(this.unread) ? cutBetweenBrackets(this.unread) : cutBetweenLines(this.unread);
    if (!cut) return false;
    const head = this.unread.slice(0, cut.at);
    const document = this.#parse(head + cut.close);
    if (!document.ok || (document.hasAnchors && !this.dropsAnchors)) return false;
    const piece = pieceSchema.safeParse(document.value).data;
    // The place of the cut was only a guess. It is right if the parser finds the mark among a chart's entries.
    const [chart] = Object.entries(piece?.entries ?? {}).find(([, list]) => listOf(list).at(-1) === CUT) ?? [];
    if (!piece || chart === undefined) return false;

    this.#collect(piece);
    this.#hasDroppedAnchors ||= document.hasAnchors;
    if (chart !== CUT) this.#cutChart = chart;
    this.#linesRead += head.split('\n').length - cut.reopen.split('\n').length;
    this.unread = cut.reopen + this.unread.slice(cut.at);
    return true;
  }

  mayHaveAliases(): boolean {
    const document = this.unread.includes('*') && this.unread.includes('&') ? this.#parse(this.unread) : undefined;
    return document?.ok === true && document.hasAnchors;
  }

  readRest(): IndexEntries {
    const document = this.#parse(this.unread);
    if (!document.ok) throw notAnIndex(this.what, `it is ${document.problem}`);
    const piece = pieceSchema.safeParse(document.value).data;
    if (piece) this.#collect(piece);
    if (!piece || !this.#hasApiVersion) throw notAnIndex(this.what, 'it lacks apiVersion or entries');
    return this.#entries;
  }

  /** Once anchors have been dropped, a line before the text defines a stand-in for whatever looks like an alias. */
  #parse(text: string): ReturnType<typeof parseYaml> {
    if (!this.#hasDroppedAnchors || !text.startsWith('entries:')) return parseYaml(text, this.#linesRead);
    const standIns = [...new Set(text.match(/(?<=\*)[^\s,[\]{}]+/g))].map((name) => `&${name} {${LOST}}`);
    return parseYaml(`${CUT}: [${standIns.join()}]\n${text}`, this.#linesRead - 1);
  }

  #collect({ apiVersion, entries }: z.infer<typeof pieceSchema>): void {
    this.#hasApiVersion ||= apiVersion !== undefined;
    const { [CUT]: continued, ...charts } = entries ?? {};
    // Each piece but the first goes on with the list that was cut, unless a second `entries` has replaced it.
    if (continued === undefined) this.#entries.charts.clear();
    const add = (chart: string, list: unknown): void => {
      if (chart === LOST || isLost(list)) throw unusualLayout(this.what);
      for (const entry of listOf(list).filter((each) => each !== CUT)) {
        const { name, version, type, digest, urls } = Object(entry) as Record<string, unknown>;
        if ([entry, name, version, type, digest, urls, listOf(urls)[0]].some(isLost)) throw unusualLayout(this.what);
        this.#entries.add(chart, entry);
      }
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

function isLost(value: unknown): boolean {
  return Object.hasOwn(Object(value) as object, LOST);
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** A server chooses the size of its chunks, and tiny ones would each cost time and memory. Each block replaces the last. */
async function* inBlocks(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const block = Buffer.allocUnsafeSlow(PIECE_LENGTH / 2);
  let filled = 0;
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length;) {
      const copied = chunk.copy(block, filled, at);
      at += copied;
      filled = (filled + copied) % block.length;
      if (filled === 0) yield block;
    }
  }
  yield block.subarray(0, filled);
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
  const unzipped = pipeline(
    Readable.from(chunks(), { highWaterMark: 1 }),
    createGunzip({ chunkSize: 64 * 1024 }),
    () => undefined,
  );
  yield* unzipped as AsyncIterable<Buffer>;
}

function notAnIndex(what: string, problem: string): ChartError {
  return permanent(`${what} is not the index of a Helm repository: ${problem}. Check spec.chart.repository.`);
}

function unusualLayout(what: string): ChartError {
  return permanent(
    `${what} is not laid out as Helm writes an index, and over ${formatSize(limits.indexPiece)} no other layout is read. Write it with "helm repo index".`,
  );
}
