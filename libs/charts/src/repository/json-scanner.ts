import { limits } from '../limits';
import type { IndexEntries, IndexScanner } from './index-entries';

/** What is open around an entry of `{"entries": {"web": [{...}]}}`. */
const AROUND_ENTRY = '{{[';

/** Cuts an index in JSON into entries by counting brackets, and parses each alone. */
export class JsonScanner implements IndexScanner {
  readonly #entries: IndexEntries;
  /** The brackets that are open. */
  #open = '';
  /** The latest string in the top object and in the one below it: when a bracket opens, that is its key. */
  readonly #keys: unknown[] = [];
  #inString = false;
  #isEscaped = false;
  /** What earlier chunks held of the key or entry being read. */
  #piece: string | undefined;

  constructor(entries: IndexEntries) {
    this.#entries = entries;
  }

  write(text: string): boolean {
    let start = 0;
    const begin = (at: number): void => {
      this.#piece = '';
      start = at;
    };
    const finish = (at: number): unknown => {
      const piece = this.#piece + text.slice(start, at + 1);
      this.#piece = undefined;
      return parseJson(piece);
    };

    for (let at = 0; at < text.length; at++) {
      const character = text.charAt(at);
      if (this.#isEscaped) {
        this.#isEscaped = false;
      } else if (character === '"') {
        this.#inString = !this.#inString;
        if (this.#open.length > 2) continue;
        if (this.#inString) begin(at);
        else this.#readKey(finish(at));
      } else if (this.#inString) {
        this.#isEscaped = character === '\\';
      } else if (character === '{' || character === '[') {
        if (this.#isAtEntry()) begin(at);
        this.#open += character;
        if (this.#open.length > 100) return false;
      } else if (character === '}' || character === ']') {
        if (!this.#open.endsWith(character === '}' ? '{' : '[')) return false;
        this.#open = this.#open.slice(0, -1);
        if (this.#isAtEntry() && !this.#readEntry(finish(at))) return false;
      } else if (this.#piece === undefined && this.#open.length <= 3 && !/[\s,:\d.+\-Eaeflnrstu]/.test(character)) {
        // No JSON literal has this character, so this is YAML in flow style.
        return false;
      }
    }
    if (this.#piece !== undefined) this.#piece += text.slice(start);
    return (this.#piece?.length ?? 0) <= limits.indexEntry;
  }

  end(): boolean {
    return this.#open === '' && !this.#inString;
  }

  #isAtEntry(): boolean {
    return this.#open === AROUND_ENTRY && this.#keys[1] === 'entries';
  }

  #readKey(key: unknown): void {
    this.#keys[this.#open.length] = key;
    if (this.#open === '{' && key === 'apiVersion') this.#entries.hasApiVersion = true;
  }

  #readEntry(entry: unknown): boolean {
    const chart = this.#keys[2];
    if (entry === undefined || typeof chart !== 'string') return false;
    this.#entries.add(chart, entry);
    return true;
  }
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
