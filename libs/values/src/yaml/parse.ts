import { loadAll, Schema, Type, YAMLException, type State } from 'js-yaml';
import { ValuesError } from '../error';
import { MAX_DEPTH, tooDeep } from '../limits';
import { withFillers, withoutFiller } from './fillers';

/** Text whose type is still to be decided. */
export class Scalar {
  constructor(
    readonly text: string,
    /** Undefined for a plain scalar. */
    readonly tag?: string,
  ) {}
}

/** Each key is the label of a node in `keys`, so that they stay in order and none replaces another. */
export type Mapping = Record<string, Node | null>;

/** One place in a file. An alias is a node of its own, with its anchor's content. */
export class Node {
  constructor(
    /** A plain string here is a scalar that was quoted or written as a block. */
    readonly content: Scalar | string | (Node | null)[] | Mapping,
    readonly line: number,
    private readonly keys: Map<string, Node>,
  ) {}

  // js-yaml makes text of a key. It calls toString for anything but a plain object.
  get [Symbol.toStringTag](): string {
    return 'Node';
  }

  toString(): string {
    const label = `#${this.keys.size}`;
    this.keys.set(label, this);
    return label;
  }
}

const SCHEMA = new Schema({
  implicit: [new Type('plain', { kind: 'scalar', construct: (text: string) => new Scalar(textOf(text)) })],
  explicit: [
    new Type('', { kind: 'scalar', multi: true, construct: (data, tag) => new Scalar(textOf(data), tag) }),
    new Type('', { kind: 'sequence', multi: true }),
    new Type('', { kind: 'mapping', multi: true }),
  ],
});

const BAD_ANCHOR = 'the name of an anchor may have only letters, digits, - and _. Quote a value that starts with &';

/** Signs of text that was pasted from elsewhere, and the advice for each. */
const PASTED: [sign: RegExp, problem: string][] = [
  [/^```/m, 'a Markdown fence is not part of the file. Remove it'],
  [/(?:^ *|:)\xa0/m, 'a no-break space here or above looks like a space, and is none. Type it again'],
  [/^\s*\/\//m, 'a comment starts with #, not with //'],
];

/** The parser's reasons quote the text in places, so none is passed on. */
const PROBLEMS: [reason: RegExp, problem: string][] = [
  [/^tab characters/, 'it is indented with a tab. Use spaces'],
  [/^bad indentation/, 'the indentation is wrong, or a value that holds ": " or starts with a symbol needs quotes'],
  [/^unexpected end of .* quoted/, 'a quote that opens here or above is never closed'],
  [/^unexpected end of .* flow|^missed comma/, 'a bracket here or above is never closed, or a comma is missing'],
  [/^unknown escape|^expected hexadecimal/, 'a backslash in double quotes starts no escape. Use single quotes'],
  [/^unidentified alias|^name of an alias/, 'an alias has no anchor before it. Quote a value that starts with *'],
  [/^can ?not read a(?:n implicit| block) mapping/, 'a key here or above has no colon and space after it'],
];

/**
 * Parses YAML's syntax, and leaves its meaning to the caller. This is js-yaml because, like Go's parser and unlike
 * `yaml`, it lets brackets and quotes run into the left margin. It has no syntax tree, so one is made as it goes.
 */
export function parse(text: string, maxNodes = Infinity): { documents: Node[]; keys: ReadonlyMap<string, Node> } {
  const keys = new Map<string, Node>();
  const starts: number[] = [];
  let nodes = 0;
  const toNode = (result: unknown, line: number): Node | null =>
    result === null || result instanceof Node ? result : new Node(result as Node['content'], line, keys);
  const listener = (event: string, state: State & { tag?: string; anchor?: string | null }): void => {
    if (event === 'open' && ++nodes > maxNodes)
      throw new ValuesError(`a document has more than ${maxNodes} keys and values`, state.line + 1);
    if (event === 'open') return void starts.push(state.line);
    const line = (starts.pop() ?? 0) + 1;
    // Helm ends the name of an anchor at these, and reads the rest as the value.
    if (/[?:%@`]/.test(state.anchor ?? '')) throw new ValuesError(BAD_ANCHOR, line);
    // The tag "!" says "text", and is the only one for which the parser asks no type.
    const isTaggedAsText = state.tag === '!' && (state.kind ?? 'scalar') === 'scalar';
    if (isTaggedAsText || typeof state.result === 'string') state.result = textOf(state.result);
    if (isTaggedAsText && state.result === '<<') state.result = new Scalar('<<');
    // The pair in [a: 1] is a mapping that the parser does not announce.
    if (Array.isArray(state.result) && state.kind === 'sequence') {
      state.result.forEach((item, index, items) => (items[index] = toNode(item, line)));
    }
    state.result = toNode(state.result, line);
  };
  // The parser goes one level further than the values to look for a key.
  const options = { schema: SCHEMA, listener, maxDepth: MAX_DEPTH + 2 };
  try {
    return {
      documents: loadAll(withFillers(withoutTrailers(text)), null, options).filter(
        (document) => document instanceof Node,
      ),
      keys,
    };
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // At the end of the text, the parser stands on a line that is not there.
    const lines = text.trimEnd().split('\n', error.mark.line + 1);
    const line = lines.length;
    if (error.reason.startsWith('nesting exceeded')) throw tooDeep(line);
    // The parser often reports an error a line or two after its cause.
    const nearby = lines.slice(-3).join('\n');
    const [, problem] =
      PASTED.find(([sign]) => sign.test(nearby)) ?? PROBLEMS.find(([reason]) => reason.test(error.reason)) ?? [];
    throw new ValuesError(`not valid YAML${problem ? `: ${problem}` : ''}`, line);
  }
}

/** A scalar on the line below its tag has been made a node already. */
function textOf(data: unknown): string {
  const content = data instanceof Node ? data.content : data;
  if (content instanceof Scalar) return content.text;
  return typeof content === 'string' ? withoutFiller(content) : '';
}

/** Helm reads nothing between a `...` and the next `---`. The lines stay, empty, to keep their numbers. */
function withoutTrailers(text: string): string {
  return text.replace(/(?<=\n\.\.\.)\s[^]*?(?=(?<=\n)---|$)/g, (trailer) => trailer.replace(/[^\n]+/g, ''));
}
