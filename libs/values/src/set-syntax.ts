// Flux hands the content for a `targetPath` to the parser of `helm --set`, as `path=content`.
import { ValuesError } from './error';
import { stepsOf, type Step } from './target-path';

export interface Assignment {
  steps: Step[];
  value: unknown;
}

/** Helm reads every number in a values file as a float, and prints one from this size on as 1e+06. */
const PRINTED_AS_FLOAT = 1_000_000;

const HOW_TO_AVOID = 'Set literal on its entry of valuesFrom, or put a backslash before each comma and brace';

/** What the content sets: its own path and, after each comma, another. Throws a ValuesError. */
export function assignmentsIn(path: string, content: string): Assignment[] {
  const isQuoted = /^(["'])(?:[^]*\1)?$/.test(content);
  const text = isQuoted ? trimQuotes(content) : content;
  const typed = (word: string): unknown => (isQuoted ? word : typedValue(word));
  const assignments: Assignment[] = [];
  let steps = stepsOf(path);
  for (let at = 0; ;) {
    const { value, end } = text[at] === '{' ? readList(text, at) : readUntil(text, at, ',');
    assignments.push({ steps, value: typeof value === 'string' ? typed(value) : value.map(typed) });
    at = text[end] === ',' ? end + 1 : end;
    if (at >= text.length) return assignments;
    const key = readUntil(text, at, '=,');
    if (text[key.end] !== '=') throw new ValuesError(`it has a comma that no key=value follows. ${HOW_TO_AVOID}`);
    if (assignments.length >= 100) throw new ValuesError('it sets more than 100 values. Make a values file of it');
    steps = stepsOf(text.slice(at, key.end));
    at = key.end + 1;
  }
}

function trimQuotes(text: string): string {
  let [start, end] = [0, text.length];
  while (start < end && `"'`.includes(text.charAt(start))) start++;
  while (end > start && `"'`.includes(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

/** `end` is where the first unescaped character of `stops` is, or the end of the text. */
function readUntil(text: string, from: number, stops: string): { value: string; end: number } {
  let end = from;
  while (end < text.length && !stops.includes(text.charAt(end))) end += text[end] === '\\' ? 2 : 1;
  return { value: text.slice(from, end).replace(/\\([^]?)/g, '$1'), end };
}

function readList(text: string, from: number): { value: string[]; end: number } {
  const items: string[] = [];
  for (let at = from; ;) {
    const { value, end } = readUntil(text, at + 1, ',}');
    if (end >= text.length) throw new ValuesError(`it starts a list with { and does not close it. ${HOW_TO_AVOID}`);
    items.push(value);
    at = end;
    if (text[at] === '}') return { value: items, end: at + 1 };
  }
}

/** A large integer stays text, so that a template prints its digits, as it does those of Flux's integer. */
function typedValue(word: string): unknown {
  if (/^(?:true|false|null)$/i.test(word)) return JSON.parse(word.toLowerCase());
  const isInteger = /^(?:0|[1-9]\d*|[-+]\d+)$/.test(word);
  // Adding 0 makes 0 of -0.
  return isInteger && Math.abs(Number(word)) < PRINTED_AS_FLOAT ? Number(word) + 0 : word;
}
