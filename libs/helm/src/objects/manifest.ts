import type { ObjectRef } from '@belay/k8s';
import { parseDocument, visit, type Node } from 'yaml';
import { z } from 'zod';
import { asksToBeKept } from './identity';

export interface ManifestObject extends ObjectRef {
  /** The manifest marks it `helm.sh/resource-policy: keep`. */
  keep: boolean;
}

/** An object, and the way to it from its document's root: empty unless it is an item of a List. */
interface Entry {
  object: ManifestObject;
  path: (string | number)[];
}

/** As in Helm, the last of two equal keys wins and `<<` merges. The parser's warnings would quote the manifest. */
const AS_HELM_READS = { uniqueKeys: false, merge: true, logLevel: 'silent', prettyErrors: false } as const;

const name = z.string().min(1).optional().catch(undefined);

const headSchema = z.object({
  apiVersion: name,
  kind: name,
  metadata: z
    .object({ name, namespace: name, annotations: z.record(z.string(), z.unknown()).optional().catch(undefined) })
    .optional()
    .catch(undefined),
  items: z.array(z.unknown()).optional().catch(undefined),
});

/** The objects that a manifest names, with Lists flattened and namespaces as written. */
export function parseManifest(manifest: string): ManifestObject[] {
  return splitDocuments(manifest).flatMap((document) => entriesOf(document).map(({ object }) => object));
}

/** Takes objects out of a manifest. Documents that lose nothing stay byte for byte. */
export function withoutObjects(manifest: string, drop: (ref: ObjectRef) => boolean): string {
  return splitDocuments(manifest)
    .map((document) => {
      const entries = entriesOf(document);
      const dropped = entries.filter(({ object: { keep, ...ref } }) => drop(ref));
      if (dropped.length === 0) return document;
      return dropped.length === entries.length ? '' : withoutItems(document, dropped);
    })
    .join('');
}

/** Cuts where Helm does, before each line that starts with `---`. The pieces add up to the whole. */
function splitDocuments(manifest: string): string[] {
  return manifest.split(/(?<=\n)(?=---)/);
}

function bodyOf(document: string): string {
  return document.replace(/^---[ \t]*/, '');
}

function entriesOf(document: string): Entry[] {
  const body = bodyOf(document);
  const head = headOf(body);
  const quick = head === undefined ? [] : flatten(read(head));
  return quick.length > 0 ? quick : flatten(read(body));
}

/**
 * Cuts a plainly laid out document down to the keys that name it, because parsing a CRD's schema takes a hundred
 * times as long. Undefined for a List, and wherever the left margin might mislead.
 */
function headOf(body: string): string | undefined {
  const sections = body.split(/\n(?=[^\s#-])/);
  const keys = sections.map((section) => /^(\w+):(?:\s|$)/.exec(section)?.[1]);
  if (keys.includes('items') || keys.includes(undefined, 1)) return undefined;

  const head = ['apiVersion', 'kind', 'metadata'].map((key) =>
    keys.indexOf(key) === keys.lastIndexOf(key) ? sections[keys.indexOf(key)] : undefined,
  );
  return head.includes(undefined) ? undefined : `${head.join('\n')}\n`;
}

/** Reads past errors: Helm accepted this text, and its parser forgives some wrong indentation that ours reports. */
function read(text: string): unknown {
  try {
    return parseDocument(text, AS_HELM_READS).toJS({ maxAliasCount: 10_000 });
  } catch {
    // An alias whose anchor is not in this text.
    return undefined;
  }
}

function flatten(value: unknown, path: Entry['path'] = [], list?: Partial<ManifestObject>): Entry[] {
  const head = headSchema.safeParse(value).data;
  if (!head) return [];
  // The items of a typed list, such as a ConfigMapList, need not repeat their type.
  const { apiVersion = list?.apiVersion, kind = list?.kind, metadata, items } = head;
  const keep = asksToBeKept(metadata?.annotations) || (list?.keep ?? false);
  if (items) {
    const inherited = { apiVersion, kind: kind?.replace(/List$/, ''), keep };
    return items.flatMap((item, index) => flatten(item, [...path, 'items', index], inherited));
  }
  if (!apiVersion || !kind || !metadata?.name) return [];
  const { name, namespace } = metadata;
  return [{ object: { apiVersion, kind, ...(namespace && { namespace }), name, keep }, path }];
}

function withoutItems(document: string, dropped: Entry[]): string {
  // The failsafe schema leaves `0644` and `yes` as they are written, for Helm to read as it did before.
  const list = parseDocument(bodyOf(document), { ...AS_HELM_READS, merge: false, schema: 'failsafe' });
  // An anchor may be in an item that goes.
  visit(list, { Alias: (_key, alias) => alias.resolve(list)?.clone() as Node | undefined });
  for (const { path } of dropped.toReversed()) list.deleteIn(path);
  return `---\n${list.toString({ lineWidth: 0 })}`;
}
