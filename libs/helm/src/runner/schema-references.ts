import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const KEYS = ['$ref', '$dynamicRef', '$recursiveRef', '$schema'];
const ID_KEYS = ['$id', 'id'];
/** Helm loads nothing for a part of the same schema, for a URN, or for the drafts, which it has built in. */
const LOADS_NOTHING = String.raw`#|urn:|https?://json-schema\.org/[\w/.-]*(?:#|"|$)`;
const OUTSIDE = new RegExp(
  String.raw`"\$(?:${KEYS.map((key) => key.slice(1)).join('|')})"\s*:\s*"(?!${LOADS_NOTHING})`,
);
/** An escape could spell one of the keys. */
const ESCAPED_LETTER = /\\u00(?:24|[4-7])/;
const STAYS = new RegExp(`^(?:${LOADS_NOTHING})`);
/**
 * Helm resolves a `#` against the schema's id, and loads the result if it is spelled otherwise than the id, as that of
 * `file:/a` or of `http://host/a?` is. These ids keep their spelling.
 */
const PLAIN_ID = String.raw`(?:urn:[\w:.-]{1,2000}|(?:https?://[\w.-]{1,255}(?::\d{1,5})?(?=[/#"]|$))?(?:/(?!/)|[\w.~@+ -]){0,2000})`;
const HAS_ODD_ID = new RegExp(String.raw`"\$?id"\s*:\s*"(?!${PLAIN_ID}[#"])`);
const IS_PLAIN_ID = new RegExp(`^${PLAIN_ID}(?:#|$)`);

/** If this is false, Helm reads no file and no URL for the schema. */
export function mayReferOutside(schema: string): boolean {
  return OUTSIDE.test(schema) || HAS_ODD_ID.test(schema) || ESCAPED_LETTER.test(schema);
}

/** The name of the copy of the schema at a URL. */
export function copyName(address: string): string {
  return createHash('sha256').update(address).digest('hex');
}

/**
 * Makes each reference of the schema at `address` lead to a copy in `dir`, its own to the file `self`. Returns the
 * URLs whose copies it needs, or undefined if it is no JSON.
 */
export function redirectReferences(
  content: Buffer,
  address: string,
  dir: string,
  self: string,
): { text: string; needs: string[] } | undefined {
  let root: unknown;
  try {
    root = JSON.parse(content.toString());
  } catch {
    return undefined;
  }
  const references: { holder: Record<string, unknown>; key: string; url: string }[] = [];
  /** The JSON pointer of each part that has a URL of its own. */
  const parts = new Map([[address, '']]);
  // Every object counts, not only those where a schema is expected, because a pointer can make a schema of any.
  const visit = (value: unknown, outerBase: string, pointer: string): void => {
    if (typeof value !== 'object' || value === null) return;
    const holder = value as Record<string, unknown>;
    const id = holder.$id ?? holder.id;
    const base = (typeof id === 'string' && URL.parse(id, outerBase)?.href.replace(/#.*/, '')) || outerBase;
    if (!parts.has(base)) parts.set(base, pointer);
    for (const [key, child] of Object.entries(holder)) {
      if (typeof child === 'object') visit(child, base, `${pointer}/${escapeKey(key)}`);
      else if (typeof child === 'string' && KEYS.includes(key) && !STAYS.test(child))
        references.push({ holder, key, url: URL.parse(child, base)?.href ?? 'invalid:' });
      else if (typeof child === 'string' && ID_KEYS.includes(key) && !IS_PLAIN_ID.test(child))
        holder[key] = child.replace(/^[^#]*/, `file:///${copyName(`${self} ${pointer}`)}`);
    }
  };
  visit(root, address, '');

  const needs = new Set<string>();
  for (const { holder, key, url } of references) {
    const [target = '', fragment = ''] = url.split('#');
    const pointer = parts.get(target);
    if (pointer === undefined) needs.add(target);
    const file = pathToFileURL(join(dir, pointer === undefined ? copyName(target) : self)).href;
    const isAnchor = /^[^/]/.test(fragment);
    holder[key] = `${file}#${isAnchor ? '' : (pointer ?? '')}${fragment}`;
  }
  return { text: JSON.stringify(root), needs: [...needs] };
}

function escapeKey(key: string): string {
  return encodeURIComponent(key.replaceAll('~', '~0').replaceAll('/', '~1'));
}
