import { isValues } from '@belay/values';
import { isAlias, isMap, isNode, isScalar, isSeq, Lexer, parseDocument, visit, type Document } from 'yaml';

export interface Comment {
  offset: number;
  text: string;
}

/** One key of a block map, with its value and the comments above it. The numbers are offsets in the text. */
export interface Entry {
  key: string;
  node: unknown;
  start: number;
  /** The start of the key's line. */
  keyLine: number;
  /** Just after the colon. */
  afterKey: number;
  end: number;
  indent: number;
}

/** Where the keys and the comments of one YAML document are. The text has `\n` for each line end, and ends with one. */
export class YamlSource {
  readonly document: Document;
  readonly comments: Comment[] = [];

  constructor(readonly text: string) {
    // Only positions are taken from this parser. What the text means is for Helm's and Kubernetes' rules to say.
    this.document = parseDocument(text, { schema: 'failsafe', uniqueKeys: false, logLevel: 'silent' });
    let [offset, isScalarNext] = [0, false];
    for (const token of new Lexer().lex(text)) {
      if (token.startsWith('#') && !isScalarNext) this.comments.push({ offset, text: token });
      isScalarNext = token === '\x1f';
      if (!['\x02', '\x18', '\x1f'].includes(token)) offset += token.length;
    }
  }

  /** The entries of a map whose text ends at `end`. Undefined unless each key starts a line. */
  entriesOf(map: unknown, end: number): Entry[] | undefined {
    if (!isMap(map) || map.flow) return undefined;
    const entries: Entry[] = [];
    for (const { key, value } of map.items.toReversed()) {
      if (!isScalar(key) || !key.range) return undefined;
      const keyLine = this.lineStart(key.range[0]);
      if (this.text.slice(keyLine, key.range[0]).trim() !== '') return undefined;
      const indent = key.range[0] - keyLine;
      const [start, afterKey] = [this.commentsAbove(keyLine, indent), this.text.indexOf(':', key.range[1]) + 1];
      entries.unshift({ key: String(key.value), node: value, start, keyLine, afterKey, end, indent });
      end = start;
    }
    return entries;
  }

  commentsIn(start: number, end: number): Comment[] {
    return this.comments.filter(({ offset }) => offset >= start && offset < end);
  }

  /** The text with each alias written out whose anchor is in none of the maps at `kept`. `value` is what it means. */
  withAliasesWrittenOut(value: unknown, kept: string[][], write: (value: unknown) => string): string {
    const meanings = new Map<unknown, unknown>();
    const walk = (node: unknown, meaning: unknown): void => {
      meanings.set(node, meaning);
      if (isSeq(node) && Array.isArray(meaning)) node.items.forEach((item, index) => walk(item, meaning[index]));
      if (isMap(node) && isValues(meaning)) for (const pair of node.items) walk(pair.value, meaning[String(pair.key)]);
    };
    walk(this.document.contents, value);
    const ranges = kept
      .map((path) => this.document.getIn(path, true))
      .flatMap((node) => (isNode(node) && node.range ? [node.range] : []));
    let [text, copied] = ['', 0];
    visit(this.document, (_, node) => {
      if (!isAlias(node) || !node.range) return;
      const target = node.resolve(this.document);
      const at = target?.range?.[0] ?? -1;
      if (meanings.get(target) === undefined || ranges.some(([start, , end]) => at >= start && at < end)) return;
      text += this.text.slice(copied, node.range[0]) + write(meanings.get(target));
      copied = node.range[1];
    });
    return text + this.text.slice(copied);
  }

  private lineStart(offset: number): number {
    return offset === 0 ? 0 : this.text.lastIndexOf('\n', offset - 1) + 1;
  }

  /** A comment that is indented further belongs to the value before. */
  private commentsAbove(line: number, indent: number): number {
    while (line > 0) {
      const above = this.lineStart(line - 1);
      const [comment] = this.commentsIn(above, line);
      if (!comment || comment.offset - above > indent || this.text.slice(above, comment.offset).trim() !== '') break;
      line = above;
    }
    return line;
  }
}
