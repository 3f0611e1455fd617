// A manifest is read one document at a time, because parsing takes a hundred times the memory of the text.
import { isUtf8 } from 'node:buffer';
import { isValues, ValuesError } from '@belay/values';
import { inTurn } from '../budget';
import { exactInteger, readDocument } from './items';
import { piecesOf, SEPARATOR } from './pieces';

const MiB = 2 ** 20;

/** For the manifest and the hooks of a revision together, or for the files in `crds/`. docs/reference/limits.md has them. */
export const MAX_TEXT = 20 * MiB;
const MAX_ITEMS = 500_000;
const MAX_DOCUMENTS = 20_000;
/** What aliases may add to what the text itself has room for. */
const ALIAS_ITEMS = 50_000;
const ALIAS_TEXT = 4 * MiB;
/** Measured on real charts, for an object and the copies that an apply makes of it. */
const BYTES_PER_ITEM = 100;
const BYTES_PER_CHARACTER = 3;

export type ManifestText = string | Buffer;

/** Its message goes after the name of what was read. */
export class ManifestTooLarge extends Error {}

/** The most memory that these texts take once a `ManifestReader` has read them. */
export function memoryFor(texts: readonly ManifestText[]): number {
  const { items, text } = roomIn(texts);
  return items * BYTES_PER_ITEM + text * BYTES_PER_CHARACTER;
}

/** Reads whole objects from texts that share one set of limits. */
export class ManifestReader {
  readonly #left: { items: number; text: number };
  #documents = 0;

  /** Throws a ManifestTooLarge. */
  constructor(texts: readonly ManifestText[]) {
    if (lengthOf(texts) > MAX_TEXT) throw new ManifestTooLarge(`more than ${MAX_TEXT / MiB} MiB of text`);
    this.#left = roomIn(texts);
  }

  /** Yields each object, unchecked, with the document that it is in. Throws a ValuesError or a ManifestTooLarge. */
  async *read(manifest: ManifestText): AsyncGenerator<{ object: unknown; document: string }> {
    // Only the parser knows what to make of other encodings.
    const isPlain = typeof manifest === 'string' || isUtf8(manifest);
    const text = isPlain ? manifest.toString() : '';
    for (const { piece, start } of isPlain ? piecesOf(text, SEPARATOR.yaml) : [{ piece: manifest, start: 0 }]) {
      if (++this.#documents > MAX_DOCUMENTS) throw new ManifestTooLarge(`more than ${MAX_DOCUMENTS} documents`);
      const objects = await inTurn(() => {
        try {
          return readDocument(piece, exactInteger).map((object) => this.#count(object));
        } catch (error) {
          if (!(error instanceof ValuesError) || error.line === undefined) throw error;
          throw new ValuesError(error.message, error.line + countOf(/\n/g, text.slice(0, start), Infinity));
        }
      });
      for (const object of objects) yield { object, document: typeof piece === 'string' ? piece : '' };
    }
  }

  #count(value: unknown): unknown {
    const left = this.#left;
    left.text -= typeof value === 'string' ? value.length : 0;
    if (--left.items < 0 || left.text < 0) {
      const added = `${ALIAS_ITEMS} items or ${ALIAS_TEXT / MiB} MiB`;
      throw new ManifestTooLarge(`more than ${MAX_ITEMS} items, or aliases that add more than ${added}`);
    }
    if (Array.isArray(value) || isValues(value)) for (const child of Object.values(value)) this.#count(child);
    return value;
  }
}

/** Without aliases, each item needs one of a few characters before it, so counting those bounds the items. */
function roomIn(texts: readonly ManifestText[]): { items: number; text: number } {
  const length = lengthOf(texts);
  if (length > MAX_TEXT) return { items: MAX_ITEMS, text: MAX_TEXT };
  let [items, hasAnchors] = [0, false];
  for (const each of texts) {
    const text = typeof each === 'string' ? each : each.toString('latin1');
    items += 1 + countOf(/[\n\r,:?[{]|-(?![\w])/g, text, MAX_ITEMS - items);
    hasAnchors ||= /[\s[{,]&[^\s&]/.test(text);
  }
  // The items of a typed List inherit their type, which is text that they do not have.
  const text = length + items * 8 + (hasAnchors ? ALIAS_TEXT : 0);
  return { items: Math.min(MAX_ITEMS, items + (hasAnchors ? ALIAS_ITEMS : 16)), text };
}

function lengthOf(texts: readonly ManifestText[]): number {
  return texts.reduce((sum, { length }) => sum + length, 0);
}

function countOf(pattern: RegExp, text: string, most: number): number {
  let count = 0;
  while (count < most && pattern.test(text)) count++;
  return count;
}
