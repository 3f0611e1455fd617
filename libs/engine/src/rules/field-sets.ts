// The notation of `managedFields`: `f:name` is a field of a map, and `k:{...}` the item of a list that has this key.
import { isValues } from '@belay/values';
import type { Fields, FieldSet } from './object';

export function union(sets: readonly FieldSet[]): FieldSet {
  const steps = new Set(sets.flatMap(Object.keys));
  return Object.fromEntries([...steps].map((step) => [step, union(sets.flatMap((set) => set[step] ?? []))]));
}

/** The set that holds `set` at the end of these steps. */
export function nested(steps: readonly string[], set: FieldSet): FieldSet {
  return steps.reduceRight((inner, step) => ({ [step]: inner }), set);
}

export function setAt(set: FieldSet, steps: readonly string[]): FieldSet | undefined {
  return steps.reduce<FieldSet | undefined>((parent, step) => parent?.[step], set);
}

/** The part of an object that these steps lead to. */
export function valueAt(object: unknown, steps: readonly string[]): unknown {
  return steps.reduce((parent, step) => {
    if (Array.isArray(parent)) return (parent as unknown[]).find((item) => isKeyOf(step, item));
    return isValues(parent) && step.startsWith('f:') ? parent[step.slice(2)] : undefined;
  }, object);
}

/** What the sets of a list hold of one item. */
export function setsOfItem(sets: readonly FieldSet[], item: unknown): FieldSet[] {
  return sets.flatMap((set) => Object.entries(set).flatMap(([step, child]) => (isKeyOf(step, item) ? [child] : [])));
}

/** A part of the key that the item leaves out, such as a port's protocol, is a default and matches. */
function isKeyOf(step: string, item: unknown): boolean {
  if (!step.startsWith('k:') || !isValues(item)) return false;
  return Object.entries(JSON.parse(step.slice(2)) as Fields).every(([key, value]) => (item[key] ?? value) === value);
}
