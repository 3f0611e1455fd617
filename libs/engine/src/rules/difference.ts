import { isDeepStrictEqual } from 'node:util';
import { isValues } from '@belay/values';
import type { LiveObject } from './object';

type Path = readonly string[];

/**
 * The desired object with today's values at the ignored paths. Leaving those out instead would have a server-side
 * apply remove them, and a Deployment whose replicas are ignored would fall back to one.
 */
export function yielding<T>(desired: T, live: unknown, pointers: readonly string[]): T {
  return pointers.map(parsePointer).reduce<unknown>((object, path) => yieldAt(object, live, path), desired) as T;
}

/** The paths at which two states of an object differ, but for ignored ones and what the server keeps for itself. */
export function differences(live: LiveObject, applied: LiveObject, pointers: readonly string[]): Path[] {
  const ignored = pointers.map(parsePointer);
  const walk = (a: unknown, b: unknown, path: Path): Path[] => {
    if (isDeepStrictEqual(a, b) || ignored.some((each) => isDeepStrictEqual(each, path))) return [];
    const [left, right] = [childrenOf(a), childrenOf(b)];
    if (!left || !right || left.size + right.size === 0) return [path];
    const keys = new Set([...left.keys(), ...right.keys()]);
    return [...keys].flatMap((key) => walk(left.get(key), right.get(key), [...path, key]));
  };
  return walk(contentOf(live), contentOf(applied), []);
}

function contentOf({ metadata: { labels, annotations }, status: _, ...rest }: LiveObject): unknown {
  return { ...rest, metadata: { labels, annotations } };
}

function yieldAt(desired: unknown, live: unknown, path: Path): unknown {
  const [step, ...rest] = path;
  if (step === undefined && !(isValues(desired) && isValues(live))) return live;
  // Only keys that the chart sets: the others would become Helm's, and its next upgrade would remove them.
  const child = (key: string, value: unknown): unknown =>
    step === undefined || key === step ? yieldAt(value, childrenOf(live)?.get(key), rest) : value;
  if (Array.isArray(desired)) {
    return desired.map((item, index) => child(String(index), item)).filter((item) => item !== undefined);
  }
  if (!isValues(desired)) return desired;
  const entries = Object.entries(desired).map(([key, value]) => [key, child(key, value)] as const);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** What is absent counts as empty. Undefined for a single value. */
function childrenOf(value: unknown): Map<string, unknown> | undefined {
  if (value === undefined) return new Map();
  return Array.isArray(value) || isValues(value) ? new Map(Object.entries(value)) : undefined;
}

function parsePointer(pointer: string): Path {
  return pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}
