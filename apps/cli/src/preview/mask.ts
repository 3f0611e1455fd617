// Which parts of a rendered object are secret or random: those in which the renders of its variants differ from it.
import { isDeepStrictEqual } from 'node:util';
import { childOf, isValues } from '@belay/values';
import { itemKeyOf, linesOf } from './paths';

export type Why = 'secret' | 'random';

export const PLACEHOLDER: Record<Why, string> = { secret: '(hidden)', random: '(random on each render)' };

/** Undefined stands for a value that can be shown whole. */
export interface Mask {
  /** For a map or a list, `random` if any part of it is. */
  why: Why;
  /** For a text of several lines. */
  lines?: (Why | undefined)[];
  children?: Map<string | number, Mask>;
  /** The keys of a map that are themselves secret or random. */
  keys?: Map<string, Why>;
}

/** `blind` and `again` are what the variants have in the same place, or `real` itself if one was not rendered. */
export function maskOf(real: unknown, blind: unknown, again: unknown): Mask | undefined {
  const isRandom = !isDeepStrictEqual(real, again);
  if (!isRandom && isDeepStrictEqual(real, blind)) return undefined;
  const why = isRandom ? 'random' : 'secret';
  if (typeof real === 'string') {
    const lines = linesOf(real);
    if (lines.length === 1) return { why };
    const [inBlind, inAgain] = [sameLines(lines, blind), sameLines(lines, again)];
    return {
      why,
      lines: lines.map((_, index) => (!inAgain[index] ? 'random' : !inBlind[index] ? 'secret' : undefined)),
    };
  }
  if (!Array.isArray(real) && !isValues(real)) return { why };

  const [children, keys] = [new Map<string | number, Mask>(), new Map<string, Why>()];
  const steps = Array.isArray(real) ? [...real.keys()] : Object.keys(real);
  for (const step of steps) {
    const mask = maskOf(childOf(real, step), counterpart(real, step, blind), counterpart(real, step, again));
    if (mask) children.set(step, mask);
    if (mask && typeof step === 'string' && (isRenamed(real, step, blind) || isRenamed(real, step, again)))
      keys.set(step, mask.why);
  }
  return children.size > 0 ? { why, children, keys } : undefined;
}

/** The mask with all that a Secret holds added to it. */
export function withSecretData(secret: unknown, mask: Mask | undefined): Mask {
  const children = new Map(mask?.children);
  for (const field of ['data', 'stringData']) {
    const [data, known] = [childOf(secret, field), children.get(field)];
    if (data === undefined || data === null) continue;
    const whole = (key: string): [string, Mask] => [key, { why: known?.children?.get(key)?.why ?? 'secret' }];
    const each = isValues(data) && { children: new Map(Object.keys(data).map(whole)), keys: known?.keys };
    children.set(field, { why: known?.why ?? 'secret', ...each });
  }
  return { why: 'secret', ...mask, children };
}

/** The value as it may be shown. */
export function masked(value: unknown, mask: Mask | undefined): unknown {
  if (!mask) return value;
  const { why, lines, children, keys } = mask;
  if (lines && typeof value === 'string') {
    const shown = linesOf(value).map((line, index) => (lines[index] ? PLACEHOLDER[lines[index]] : line));
    return shown.join('\n');
  }
  if (children && Array.isArray(value)) return value.map((item, index) => masked(item, children.get(index)));
  if (!children || !isValues(value)) return PLACEHOLDER[why];
  let hiddenKeys = 0;
  const entries = Object.entries(value).map(([key, child]) => [
    keys?.has(key) ? `(hidden key ${++hiddenKeys})` : key,
    masked(child, children.get(key)),
  ]);
  return Object.fromEntries(entries);
}

function counterpart(real: unknown, step: string | number, other: unknown): unknown {
  if (!Array.isArray(real) || !Array.isArray(other) || real.length === other.length) return childOf(other, step);
  const [item, key] = [childOf(real, step), itemKeyOf(real, other)];
  return other.find((each) => (key ? childOf(each, key) === childOf(item, key) : isDeepStrictEqual(each, item)));
}

/** A key that the other map lacks was made from a secret only if that has some other key in its place. */
function isRenamed(real: unknown, key: string, other: unknown): boolean {
  if (!isValues(other) || Object.hasOwn(other, key)) return false;
  return Object.keys(other).some((each) => childOf(real, each) === undefined);
}

function sameLines(lines: readonly string[], other: unknown): boolean[] {
  const others = typeof other === 'string' ? linesOf(other) : [];
  if (others.length === lines.length) return lines.map((line, index) => line === others[index]);
  const known = new Set(others);
  return lines.map((line) => known.has(line));
}
