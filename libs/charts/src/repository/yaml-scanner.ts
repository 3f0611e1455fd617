import { limits } from '../limits';
import { parseYaml } from '../yaml';
import { ENTRY_FIELDS, type IndexEntries, type IndexScanner } from './index-entries';

/** `key: rest`, where the key is one word, perhaps quoted, and a rest that is only a comment counts as none. */
const KEY = /^(?:(\w[\w.+/@-]*)|"([^"\\]*)"|'([^']*)') *:(?:[ \t]+(?:#.*|(.*)))?$/s;

/**
 * Cuts a block-style index into entries by indentation, and parses only the fields that matter. In block style
 * everything that belongs to a value is indented deeper than its key, so no other value needs to be understood.
 *
 *     entries:          column 0
 *       web:            #chartIndent
 *       - name: web     #dashIndent, then #fieldIndent
 *         urls:
 *         - web.tgz
 */
export class YamlScanner implements IndexScanner {
  readonly #entries: IndexEntries;
  #partialLine = '';
  #section: string | undefined;
  #chart: string | undefined;
  #chartIndent: number | undefined;
  #dashIndent: number | undefined;
  #fieldIndent: number | undefined;
  /** The lines kept of the entry being read. */
  #entry: string | undefined;
  #isFieldKept = false;
  #openQuote: string | undefined;

  constructor(entries: IndexEntries) {
    this.#entries = entries;
  }

  write(text: string): boolean {
    const lines = (this.#partialLine + text).split('\n');
    this.#partialLine = lines.pop() ?? '';
    return (
      lines.every((line) => this.#readLine(line)) &&
      this.#partialLine.length + (this.#entry?.length ?? 0) <= limits.indexEntry
    );
  }

  end(): boolean {
    return this.write('\n') && !this.#openQuote && this.#endEntry();
  }

  #readLine(line: string): boolean {
    const indent = line.search(/[^ ]|$/);
    if (this.#fieldIndent !== undefined && indent > this.#fieldIndent) return this.#continueField(line);
    const text = line.slice(indent).trimEnd();
    if (text === '') return this.#continueField('');
    // Helm lets a quoted text go on at any indentation, where it could pass for a field.
    if (this.#openQuote) return false;
    if (text.startsWith('#')) return true;
    if (indent === 0) return this.#endEntry() && this.#startSection(text);
    if (this.#section !== 'entries') return this.#section !== undefined;

    this.#chartIndent ??= indent;
    const isItem = text === '-' || text.startsWith('- ');
    if (isItem && indent >= this.#chartIndent && indent === (this.#dashIndent ??= indent)) {
      return this.#endEntry() && this.#startEntry(indent, text);
    }
    if (indent === this.#chartIndent) return this.#endEntry() && this.#startChart(text);
    if (this.#entry === undefined || indent !== (this.#fieldIndent ??= indent)) return false;
    // A list may sit at the indentation of its key.
    return isItem ? this.#continueField(line) : this.#startField(indent, text);
  }

  #startSection(text: string): boolean {
    if (text === '---') return this.#section === undefined;
    const [key, rest] = splitKey(text) ?? [];
    this.#section = key;
    if (key === 'apiVersion') this.#entries.hasApiVersion = true;
    if (key === 'entries') return this.#chartIndent === undefined && (rest === undefined || rest === '{}');
    return key !== undefined;
  }

  #startChart(text: string): boolean {
    const [key, rest] = splitKey(text) ?? [];
    this.#chart = key;
    this.#dashIndent = undefined;
    if (key === undefined || this.#entries.charts.has(key)) return false;
    return rest === undefined || rest === '[]' || rest === 'null';
  }

  #startEntry(indent: number, text: string): boolean {
    this.#entry = '';
    const field = text.slice(1).trimStart();
    if (field === '' || field === 'null' || field === '{}') return true;
    this.#fieldIndent = indent + text.length - field.length;
    return this.#startField(this.#fieldIndent, field);
  }

  #startField(indent: number, text: string): boolean {
    const [key, rest = ''] = splitKey(text) ?? [];
    if (key === undefined) return false;
    this.#isFieldKept = ENTRY_FIELDS.has(key);
    if (this.#isFieldKept) this.#entry += `${' '.repeat(indent)}${text}\n`;
    const quote = /^["']/.exec(rest)?.[0];
    if (quote && !closes(quote, rest.slice(1))) this.#openQuote = quote;
    return true;
  }

  #continueField(line: string): boolean {
    if (this.#isFieldKept) this.#entry += `${line}\n`;
    if (this.#openQuote && closes(this.#openQuote, line)) this.#openQuote = undefined;
    return true;
  }

  #endEntry(): boolean {
    const text = this.#entry;
    this.#entry = this.#fieldIndent = undefined;
    this.#isFieldKept = false;
    if (!text) return true;
    // An alias to an anchor outside these lines fails here.
    const parsed = parseYaml(text);
    if (!parsed.ok || this.#chart === undefined) return false;
    this.#entries.add(this.#chart, parsed.value);
    return true;
  }
}

function splitKey(text: string): [key: string | undefined, rest: string | undefined] | undefined {
  const match = KEY.exec(text);
  return match ? [match[1] ?? match[2] ?? match[3], match[4]] : undefined;
}

function closes(quote: string, text: string): boolean {
  return text.replace(quote === '"' ? /\\./g : /''/g, '').includes(quote);
}
