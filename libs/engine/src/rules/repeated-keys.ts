// A Pod may have two variables of one name, or one port under two names. Server-side apply refuses such a list, and
// no shorter one means the same. So these lists are left out of the apply, and written whole.
import { isValues } from '@belay/values';
import { valueAt } from './field-sets';
import { isBuiltIn, type Fields } from './object';

/** The lists in which the API server accepts a key twice, and what the key of an item is. */
const KEYS = new Map<string, (item: Fields) => unknown>([
  ['env', ({ name }) => name],
  ['imagePullSecrets', ({ name }) => name],
  ['secrets', ({ name }) => name],
  ['hostAliases', ({ ip }) => ip],
  ['ports', ({ containerPort, protocol }) => containerPort && JSON.stringify([containerPort, protocol ?? 'TCP'])],
]);

export interface RepeatingList {
  /** The steps to the map that holds the list, in the notation of `managedFields`. */
  parent: string[];
  field: string;
  items: Fields[];
}

export function repeatingLists(body: Fields): RepeatingList[] {
  const type = { apiVersion: String(body.apiVersion), kind: String(body.kind) };
  return isBuiltIn(type) ? listsIn(body, []) : [];
}

function listsIn(map: Fields, parent: string[]): RepeatingList[] {
  return Object.entries(map).flatMap(([field, value]) => {
    const steps = [...parent, `f:${field}`];
    if (isValues(value)) return listsIn(value, steps);
    if (!Array.isArray(value) || !value.every(isValues)) return [];
    if (field === 'containers' || field === 'initContainers')
      return value.flatMap((item) => listsIn(item, [...steps, `k:${JSON.stringify({ name: String(item.name) })}`]));
    const keys = value.flatMap((item) => KEYS.get(field)?.(item) ?? []);
    return new Set(keys).size < keys.length ? [{ parent, field, items: value }] : [];
  });
}

/** Those of `others` whose key the list does not have. */
export function notInList({ field, items }: RepeatingList, others: readonly Fields[]): Fields[] {
  const keys = items.map((item) => KEYS.get(field)?.(item));
  return others.filter((item) => !keys.includes(KEYS.get(field)?.(item)));
}

export function withLists<T>(object: T, lists: readonly RepeatingList[]): T {
  const copy = structuredClone(object);
  for (const { parent, field, items } of lists) (valueAt(copy, parent) as Fields)[field] = items;
  return copy;
}

export function withoutLists<T>(object: T, lists: readonly RepeatingList[]): T {
  const copy = structuredClone(object);
  for (const { parent, field } of lists) delete (valueAt(copy, parent) as Fields)[field];
  return copy;
}
