import type { ObjectRef } from '@belay/k8s';
import { CORE_SCHEMA, loadAll, Type } from 'js-yaml';
import { isDeepStrictEqual } from 'node:util';
import { parseDocument, visit, type Document, type Node } from 'yaml';
import * as z from 'zod';
import { asksToBeKept, describeObject, isCrd } from './identity';

export interface ManifestObject extends ObjectRef {
  /** The manifest marks it `helm.sh/resource-policy: keep`. */
  keep: boolean;
}

/** An object, and the way to it from its document's root: empty unless it is an item of a List. */
interface Entry {
  object: ManifestObject;
  path: (string | number)[];
}

/** A name such as 2024-01-01 stays text, `<<` merges, and an unknown tag is ignored, all as in Helm. */
const SCHEMA = CORE_SCHEMA.extend({
  implicit: [new Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text) => text === '<<' })],
  explicit: (['scalar', 'sequence', 'mapping'] as const).map((kind) => new Type('', { kind, multi: true })),
});

const name = z.string().min(1).optional().catch(undefined);

const headSchema = z.object({
  apiVersion: name,
  kind: name,
  metadata: z
    .object({
      name,
      generateName: name,
      namespace: name,
      annotations: z.record(z.string(), z.unknown()).optional().catch(undefined),
    })
    .optional()
    .catch(undefined),
  items: z.array(z.unknown()).optional().catch(undefined),
});

/** The objects that a manifest names, with Lists flattened and namespaces as written. */
export function parseManifest(manifest: string): ManifestObject[] {
  return splitDocuments(manifest).flatMap((document) => entriesOf(document).map(({ object }) => object));
}

/** What one document says that its object is. A hook may have a `generateName` in place of a name. */
export function readIdentity(document: string): Partial<ObjectRef> & { generateName?: string } {
  const { apiVersion, kind, metadata } = headSchema.safeParse(read(bodyOf(document))).data ?? {};
  const { name, generateName, namespace } = metadata ?? {};
  return { apiVersion, kind, name, generateName, namespace };
}

/** The names of the CRDs in files of `crds/`. */
export function crdNamesIn(files: readonly { content: Buffer }[]): string[] {
  const objects = files.flatMap(({ content }) => parseManifest(content.toString()));
  return objects.filter(isCrd).map(({ name }) => name);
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

/** Moves objects to other API versions. Of a plainly laid out document, only that line changes. */
export function withApiVersions(manifest: string, move: (ref: ObjectRef) => string | undefined): string {
  return splitDocuments(manifest)
    .map((document) => {
      const moved = entriesOf(document).flatMap(({ object, path }) => {
        const apiVersion = move(object);
        return apiVersion === undefined ? [] : { object: { ...object, apiVersion }, path };
      });
      const [first] = moved;
      if (!first) return document;
      const edited = document.replace(/^apiVersion:.*/gm, () => `apiVersion: ${first.object.apiVersion}`);
      if (first.path.length === 0 && isDeepStrictEqual(entriesOf(edited), moved)) return edited;
      return rewritten(document, moved, (root) => {
        for (const { object, path } of moved) {
          root.setIn([...path, 'apiVersion'], object.apiVersion);
          // An item of a typed list inherits its type only if it states no part of it.
          root.setIn([...path, 'kind'], object.kind);
        }
      });
    })
    .join('');
}

/** Sorts the documents of rendered templates into Helm's hooks and the rest. */
export function separateHooks(manifest: string): { hooks: string; others: string } {
  const parts = { hooks: '', others: '' };
  for (const body of splitDocuments(manifest).map(bodyOf)) {
    const head = headSchema.safeParse(read(headOf(body) ?? body)).data;
    const isHook = head?.metadata?.annotations?.['helm.sh/hook'] !== undefined;
    parts[isHook ? 'hooks' : 'others'] += `---\n${body}${body.endsWith('\n') ? '' : '\n'}`;
  }
  return parts;
}

/** Whether it has nothing but comments and separators. */
export function isBlank(manifest: string): boolean {
  return !/^(?!---[ \t]*$)[ \t]*[^\s#]/m.test(manifest);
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
 * Cuts a plainly laid out document down to the keys that name it, because a CRD's schema can be a megabyte.
 * Undefined for a List, and wherever the left margin might mislead.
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

/**
 * With js-yaml, because like Helm it lets the last of two equal keys win, and a quoted text or a bracket run into the
 * left margin. Real charts render all three.
 */
function read(text: string): unknown {
  try {
    return loadAll(text, undefined, { schema: SCHEMA, json: true })[0];
  } catch {
    // Such as a head whose anchor is in the body. The error would quote the manifest.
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
  return rewritten(document, dropped, (list) => {
    for (const { path } of dropped.toReversed()) list.deleteIn(path);
  });
}

function rewritten(document: string, entries: Entry[], edit: (root: Document) => void): string {
  // The failsafe schema leaves `0644` and `yes` as they are written, for Helm to read as it did before.
  const root = parseDocument(bodyOf(document), { schema: 'failsafe', uniqueKeys: false, logLevel: 'silent' });
  if (root.errors.length > 0) {
    const objects = entries.map(({ object }) => describeObject(object)).join(', ');
    throw new Error(`Cannot edit the document that holds ${objects}, which is not strictly valid YAML.`);
  }
  // An anchor may be in a part that goes or changes.
  visit(root, { Alias: (_key, alias) => alias.resolve(root)?.clone() as Node | undefined });
  edit(root);
  return `---\n${root.toString({ lineWidth: 0 })}`;
}
