import { isUtf8 } from 'node:buffer';
import { ValuesError } from './error';
import { isValues, type Values } from './values';

// Helm's own limits for --set.
const MAX_STEPS = 30;
const MAX_INDEX = 65_536;

const KEY = String.raw`(?:[^.\[=,\\]|\\.)+`;
const PART = String.raw`${KEY}(?:\[\d+\])*`;

/** The left side of Helm's `--set`: keys with dots between them, `[0]` for an item, and a backslash to escape. */
export const TARGET_PATH = new RegExp(String.raw`^${PART}(?:\.${PART})*$`);

const STEP = new RegExp(String.raw`\[(\d+)\]|(${KEY})`, 'g');

export type Step = string | number;

/** Bytes as a value, with nothing trimmed, unescaped or taken for a number. */
export function literal(bytes: Buffer): string | Buffer {
  return isUtf8(bytes) ? bytes.toString() : bytes;
}

/** Sets a value as `helm --set-file` does, except that a null along the path is replaced. Throws a ValuesError. */
export function setPath(values: Values, path: string, value: unknown): Values {
  return setSteps(values, stepsOf(path), value);
}

export function setSteps(values: Values, steps: Step[], value: unknown): Values {
  return set(values, steps, value) as Values;
}

export function stepsOf(path: string): Step[] {
  if (!TARGET_PATH.test(path)) throw new ValuesError('targetPath is not a path such as db.hosts[0].name');
  const steps = [...path.matchAll(STEP)].map(([, index, key]) => key?.replace(/\\(.)/g, '$1') ?? Number(index));
  if (steps.length > MAX_STEPS) throw new ValuesError(`targetPath has more than ${MAX_STEPS} parts`);
  if (steps.some((step) => typeof step === 'number' && step > MAX_INDEX)) {
    throw new ValuesError(`targetPath has an index above ${MAX_INDEX}`);
  }
  return steps;
}

function set(target: unknown, [step, ...rest]: Step[], value: unknown): unknown {
  if (step === undefined) return value;
  if (typeof step === 'string') {
    const map = target ?? {};
    if (!isValues(map)) throw inTheWay('a map');
    return Object.fromEntries([
      ...Object.entries(map),
      [step, set(Object.hasOwn(map, step) ? map[step] : undefined, rest, value)],
    ]);
  }
  const list: unknown = target ?? [];
  if (!Array.isArray(list)) throw inTheWay('a list');
  const items = Array.from({ length: Math.max(list.length, step + 1) }, (_, index): unknown => list[index] ?? null);
  // Helm replaces an item that is no map, where it refuses to replace a key's value.
  const isReplaced = typeof rest[0] === 'string' && !isValues(items[step]);
  return items.with(step, set(isReplaced ? null : items[step], rest, value));
}

function inTheWay(needed: string): ValuesError {
  return new ValuesError(`targetPath needs ${needed} where an earlier entry of valuesFrom has put something else`);
}
