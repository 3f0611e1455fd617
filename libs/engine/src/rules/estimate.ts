import { isDeepStrictEqual } from 'node:util';
import { isValues } from '@belay/values';
import { HELM_MANAGER } from './field-owners';
import { setsOfItem, union } from './field-sets';
import type { FieldSet, ManagedFields } from './object';

const EMPTY = [{}, [], '', 0, false];

/**
 * What a server-side apply would make of an object, but for defaults and admission. It stands in where no dry run can
 * tell: for a change that is refused, and for fields that become Helm's only just before the real apply.
 */
export function estimateApply(live: unknown, body: unknown, managedFields: readonly ManagedFields[]): unknown {
  const isOurs = ({ manager, operation }: ManagedFields): boolean => manager === HELM_MANAGER && operation === 'Apply';
  const held = union(managedFields.filter(isOurs).map(({ fieldsV1 }) => fieldsV1));
  const others = managedFields.filter((entry) => !isOurs(entry)).map(({ fieldsV1 }) => fieldsV1);
  return merge(live, body, held, others);
}

/** `held` is what Helm holds of this value, and `others` what other managers do. */
function merge(live: unknown, body: unknown, held: FieldSet | undefined, others: readonly FieldSet[]): unknown {
  if (body === undefined && !held) return live;
  // The server has left this empty value out before.
  if (live === undefined && held && EMPTY.some((empty) => isDeepStrictEqual(body, empty))) return undefined;
  const steps = Object.keys(held ?? {});
  const isWhole = held !== undefined && steps.length === 0;
  if (body === undefined && others.length === 0 && (isWhole || steps.includes('.'))) return undefined;
  if (isValues(live) && (body === undefined || (isValues(body) && !isWhole))) {
    const entries = [...new Set([...Object.keys(live), ...Object.keys(body ?? {})])].flatMap((key) => {
      const below = others.flatMap((set) => set[`f:${key}`] ?? []);
      const merged = merge(live[key], body?.[key], held?.[`f:${key}`], below);
      return merged === undefined ? [] : [[key, merged] as const];
    });
    return body === undefined && entries.length === 0 ? undefined : Object.fromEntries(entries);
  }
  const sets = [...(held ? [held] : []), ...others];
  const hasKeys = sets.some((set) => Object.keys(set).some((step) => step.startsWith('k:')));
  if (!Array.isArray(live) || !hasKeys || (body !== undefined && !Array.isArray(body)))
    return body === undefined ? live : body;

  const wanted: unknown[] = body ?? [];
  const isSame = (a: unknown, b: unknown): boolean =>
    setsOfItem(sets, a).some((set) => setsOfItem(sets, b).includes(set));
  const mergeItem = (found: unknown, item: unknown): unknown =>
    merge(found, item, held && setsOfItem([held], found)[0], setsOfItem(others, found));
  const items = [
    ...wanted.map((item) =>
      mergeItem(
        live.find((found) => isSame(found, item)),
        item,
      ),
    ),
    ...live.filter((found) => !wanted.some((item) => isSame(found, item))).map((found) => mergeItem(found, undefined)),
  ].filter((item) => item !== undefined);
  return body === undefined && items.length === 0 ? undefined : items;
}
