import type { ManagedFieldsEntry } from '../admission/review';

/** A field as `fieldsV1` spells it, as in `['f:metadata', 'f:labels', 'f:team']`. */
export type FieldPath = string[];

type Tree = Record<string, unknown>;

/**
 * The server settles who owns which field before admission, so what the guard puts back would have no owner, and an
 * applier could never remove it again. This gives the `restored` fields to those that had them, and the `removed`
 * ones to nobody.
 */
export function reassign(
  { sent, stored }: { sent: ManagedFieldsEntry[]; stored: ManagedFieldsEntry[] },
  { restored, removed }: { restored: FieldPath[]; removed: FieldPath[] },
): ManagedFieldsEntry[] {
  const isRestored = (field: FieldPath): boolean => restored.some((path) => startsWith(field, path));
  const isRemoved = (field: FieldPath): boolean => removed.some((path) => startsWith(field, path));
  const holdsRestored = (field: FieldPath): boolean => restored.some((path) => startsWith(path, field));
  const [before, after] = [byOwner(stored), byOwner(sent)];

  return [...new Map([...before, ...after])]
    .flatMap(([owner, entry]) => {
      const fields = [
        ...flatten(after.get(owner)?.fieldsV1).filter((field) => !isRestored(field) && !isRemoved(field)),
        ...flatten(before.get(owner)?.fieldsV1).filter((field) => isRestored(field) || holdsRestored(field)),
      ];
      return fields.length > 0 ? [{ ...entry, fieldsV1: unflatten(fields) }] : [];
    })
    .sort((a, b) => (rankOf(a) < rankOf(b) ? -1 : 1));
}

/** An applier has one entry whatever version it uses. An updater has one for each. */
function byOwner(entries: ManagedFieldsEntry[]): Map<string, ManagedFieldsEntry> {
  const ownerOf = ({ manager, operation, subresource, apiVersion }: ManagedFieldsEntry): string =>
    JSON.stringify([manager, operation, subresource, operation === 'Apply' ? '' : apiVersion]);
  return new Map(entries.map((entry) => [ownerOf(entry), entry]));
}

/** This is the API server's own order of entries. In any other, the next write that changes nothing would be stored. */
function rankOf({ operation, time, manager, apiVersion, subresource }: ManagedFieldsEntry): string {
  return [operation, time, manager, apiVersion, subresource].join('\0');
}

function startsWith(path: FieldPath, prefix: FieldPath): boolean {
  return prefix.every((step, at) => path[at] === step);
}

/** A field is owned if it is a leaf, or has the child `.`. */
function flatten(tree: Tree = {}, parent: FieldPath = []): FieldPath[] {
  return Object.entries(tree).flatMap(([step, child]) => {
    if (step === '.') return [parent];
    const below = flatten(typeof child === 'object' && child ? (child as Tree) : {}, [...parent, step]);
    return below.length > 0 ? below : [[...parent, step]];
  });
}

function unflatten(fields: FieldPath[]): Tree {
  const children = new Map<string, FieldPath[]>();
  for (const [step = '.', ...rest] of fields) {
    const siblings = children.get(step) ?? [];
    siblings.push(rest);
    children.set(step, siblings);
  }
  if (children.size === 1 && children.has('.')) return {};
  return Object.fromEntries([...children].map(([step, below]) => [step, unflatten(below)]));
}
