import { ValuesError } from '../error';
import type { Budget } from '../limits';
import { Scalar, type Mapping, type Node } from './parse';
import { isMergeKey, toKey, typeScalar, type Typed } from './scalars';

const BAD_KEY = 'a key is null, a list, a map or too large a number. Quote it, and any value that starts with {{';

export type ToInteger = (integer: bigint) => number | bigint;

/** The value of a document as Helm's templates see it: JSON, with its aliases written out. */
export function build(document: Node, keys: ReadonlyMap<string, Node>, budget: Budget, toInteger: ToInteger): unknown {
  /** How many merges are under way. They add no level to the result, and can still go round in a circle. */
  let merging = 0;

  function value(node: Node | null, depth: number, line: number): unknown {
    const content = node?.content ?? null;
    const text = content instanceof Scalar ? content.text : content;
    budget.spend(depth, typeof text === 'string' ? text.length : 0, line);
    if (content === null) return null;
    if (Array.isArray(content)) return content.map((item) => value(item, depth + 1, item?.line ?? line));
    if (isMapping(content)) return Object.fromEntries(fill(new Map(), content, depth, line));
    return toJson(typed(content, line), line, toInteger);
  }

  /** Strictly from top to bottom: the last of two equal keys wins, and a merge key overrides the keys above it. */
  function fill(entries: Map<string, unknown>, mapping: Mapping, depth: number, start: number): typeof entries {
    for (const [label, child] of Object.entries(mapping)) {
      const { content, line } = keys.get(label) ?? { line: start };
      if (content instanceof Scalar && isMergeKey(content)) {
        for (const source of mergeSources(child, line)) {
          budget.spend(depth + ++merging, 0, line);
          fill(entries, source, depth, line);
          merging--;
        }
        continue;
      }
      const key = typeof content === 'string' || content instanceof Scalar ? toKey(typed(content, line)) : undefined;
      if (key === undefined) throw new ValuesError(BAD_KEY, line);
      budget.spendText(key.length, line);
      entries.set(key, value(child, depth + 1, line));
    }
    return entries;
  }

  return value(document, 0, document.line);
}

function isMapping(content: Node['content'] | undefined): content is Mapping {
  return typeof content === 'object' && !Array.isArray(content) && !(content instanceof Scalar);
}

/** In the order in which they are applied: the first in a list wins. */
function mergeSources(node: Node | null, line: number): Mapping[] {
  const sources = (Array.isArray(node?.content) ? node.content : [node]).map((source) => source?.content);
  if (sources.every(isMapping)) return sources.reverse();
  throw new ValuesError('a merge key (<<) needs a map, or a list of maps', line);
}

function typed(content: Scalar | string, line: number): Typed {
  const scalar = typeof content === 'string' ? content : typeScalar(content, line);
  if (typeof scalar === 'string' && /\p{Surrogate}/u.test(scalar)) {
    throw new ValuesError('an escape stands for half a character', line);
  }
  return scalar;
}

function toJson(scalar: Typed, line: number, toInteger: ToInteger): unknown {
  if (typeof scalar === 'number' && !Number.isFinite(scalar)) {
    throw new ValuesError('Helm takes no infinite number and no NaN. Quote it if it is text', line);
  }
  return typeof scalar === 'bigint' ? toInteger(scalar) : scalar;
}
