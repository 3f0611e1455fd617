// Edits a YAML document as text, so that its diff in Git shows only what the conversion changes.
import { isDeepStrictEqual } from 'node:util';
import { isValues, type Values } from '@belay/values';
import { isAlias, isScalar } from 'yaml';
import { formatData } from '../../terminal/output';
import { read } from './documents';
import { YamlSource, type Comment, type Entry } from './source';

/** The text of the fields that are kept may use anchors in these. */
const KEPT = [['metadata'], ['spec', 'values']];

/**
 * The documents that take the place of one that means `value`: first `edited`, in its layout, and then those `added`.
 * Every comment is kept. Each text is read back, and a plainer way is taken if it does not mean what it should.
 */
export function rewriteDocument(text: string, value: Values, edited: Values, added: readonly Values[]): string[] {
  const source = new YamlSource(text);
  const wanted = [edited, ...added];
  const inLayout = (from: YamlSource): string[] | undefined => {
    const texts = new Rewriter(from).rewrite(value, edited, added);
    return texts?.every((each, index) => isDeepStrictEqual(read(each).value, wanted[index])) ? texts : undefined;
  };
  const asFlow = (meaning: unknown): string => formatData('json', meaning, { stream: true }).join('');
  const comments = source.comments.map((comment) => `${comment.text}\n`).join('');
  return (
    inLayout(source) ??
    inLayout(new YamlSource(source.withAliasesWrittenOut(value, KEPT, asFlow))) ??
    wanted.map((object, index) => (index === 0 ? comments : '') + toYaml(object, 0))
  );
}

function toYaml(value: unknown, indent: number): string {
  const lines = formatData('yaml', value, { blocks: true });
  return lines.map((line) => `${line && ' '.repeat(indent)}${line}\n`).join('');
}

/** A field whose text is not kept where it is. A new field with its value takes its spelling and its comments. */
interface Removed {
  entry: Entry;
  value: unknown;
}

/** Text, or text that is known only once all the removed fields are. */
type Piece = string | { write: () => string } | { leftIn: Entry };

class Rewriter {
  private readonly removed: Removed[] = [];
  private readonly moved = new Set<Comment>();
  private step = 2;

  constructor(private readonly source: YamlSource) {}

  rewrite(value: Values, edited: Values, added: readonly Values[]): string[] | undefined {
    const { text, document } = this.source;
    const end = /^\.\.\.(?:\s|$)/m.exec(text)?.index ?? text.length;
    const entries = this.source.entriesOf(document.contents, end);
    if (!entries?.[0]) return undefined;
    const [inner] = entries.flatMap((entry) => this.source.entriesOf(entry.node, entry.end) ?? []);
    if (inner) this.step = inner.indent - entries[0].indent;

    const pieces = [text.slice(0, entries[0].start), ...this.editMap(entries, value, edited), text.slice(end)];
    const written = pieces.map((piece) => (typeof piece === 'object' && 'write' in piece ? piece.write() : piece));
    const others = added.map((object) => this.writeMap(object, 0, { isElsewhere: true }));
    return [
      written.map((piece) => (typeof piece === 'string' ? piece : this.leftIn(piece.leftIn))).join(''),
      ...others,
    ];
  }

  /** The keys stay in their order. A new one follows the keys that it follows in `edited`, but stays above `values`. */
  private editMap(entries: Entry[], value: Values, edited: Values): Piece[] {
    const { text } = this.source;
    const indent = entries[0]?.indent ?? 0;
    const slots = entries.map((entry): { key: string; pieces: Piece[] } => {
      const { key, start, end } = entry;
      const [was, is] = [value[key], Object.hasOwn(edited, key) ? edited[key] : undefined];
      if (is !== undefined && isDeepStrictEqual(was, is)) return { key, pieces: [text.slice(start, end)] };
      const inner = this.source.entriesOf(entry.node, end);
      if (inner?.[0] && isValues(was) && isValues(is) && Object.keys(is).length > 0)
        return { key, pieces: [text.slice(start, inner[0].start), ...this.editMap(inner, was, is)] };
      if (is !== undefined && typeof is !== 'object' && isScalar(entry.node) && entry.node.range) {
        const [from, to] = entry.node.range;
        return { key, pieces: [text.slice(start, from), toYaml(is, 0).trimEnd(), text.slice(to, end)] };
      }
      this.remove(entry, was);
      const rewritten = is === undefined ? [] : [{ write: () => this.writeMap({ [key]: is }, indent) }];
      const blankLines = /(?<=\n)\n*$/.exec(text.slice(start, end))?.[0] ?? '';
      return { key, pieces: [{ leftIn: entry }, ...rewritten, blankLines] };
    });

    const indexOf = (key: string): number => slots.findIndex((slot) => slot.key === key);
    let at = Math.max(indexOf('chartRef'), 0);
    for (const key of Object.keys(edited)) {
      const values = indexOf('values') < 0 ? Infinity : indexOf('values');
      if (indexOf(key) < 0)
        slots.splice(Math.min(at, values), 0, {
          key,
          pieces: [{ write: () => this.writeMap({ [key]: edited[key] }, indent) }],
        });
      at = Math.max(at, indexOf(key) + 1);
    }
    return slots.flatMap(({ pieces }) => pieces);
  }

  private remove(entry: Entry, value: unknown): void {
    this.removed.push({ entry, value });
    if (isValues(value))
      for (const inner of this.source.entriesOf(entry.node, entry.end) ?? []) this.remove(inner, value[inner.key]);
  }

  private writeMap(map: Values, indent: number, { isElsewhere = false } = {}): string {
    const margin = ' '.repeat(indent);
    const lines = Object.entries(map).map(([key, value]) => {
      const [head = ''] = toYaml({ [key]: { a: 1 } }, indent).split('\n');
      if (isValues(value) && Object.keys(value).length > 0)
        return `${head}\n${this.writeMap(value, indent + this.step, { isElsewhere })}`;
      const entry = this.takeRemoved(key, value);
      if (!entry) return toYaml({ [key]: value }, indent);

      const { start, keyLine, afterKey, node } = entry;
      const lineEnd = this.source.text.indexOf('\n', afterKey);
      const comments = this.source.commentsIn(start, lineEnd);
      for (const comment of comments) this.moved.add(comment);
      const above = comments.flatMap(({ offset, text }) => (offset < keyLine ? `${margin}${text}\n` : [])).join('');
      const isOneLine = (isScalar(node) || (isAlias(node) && !isElsewhere)) && (node.range?.[1] ?? Infinity) <= lineEnd;
      if (isOneLine) return `${above}${head}${this.source.text.slice(afterKey, lineEnd)}\n`;
      const beside = comments.flatMap(({ offset, text }) => (offset > keyLine ? ` ${text}` : [])).join('');
      return above + toYaml({ [key]: value }, indent).replace('\n', () => `${beside}\n`);
    });
    return lines.join('');
  }

  /** The only field that changes its name and keeps its value is the chart's. */
  private takeRemoved(key: string, value: unknown): Entry | undefined {
    const isSame = (each: Removed): boolean =>
      isDeepStrictEqual(each.value, value) &&
      (each.entry.key === key || (each.entry.key === 'chart' && key === 'name'));
    const index = this.removed.findIndex(isSame);
    return index < 0 ? undefined : this.removed.splice(index, 1)[0]?.entry;
  }

  /** The comments of a removed field that no new field has taken stay where the field was. */
  private leftIn({ start, end, indent }: Entry): string {
    const left = this.source.commentsIn(start, end).filter((comment) => !this.moved.has(comment));
    return left.map(({ text }) => `${' '.repeat(indent)}${text}\n`).join('');
  }
}
