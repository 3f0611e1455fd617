import type { ObjectRef } from '@belay/k8s';
import { readDocuments, ValuesError } from '@belay/values';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { encodeValues } from '../runner/values';
import { asksToBeKept, isCrd } from './identity';

export interface ManifestObject extends ObjectRef {
  /** The manifest marks it `helm.sh/resource-policy: keep`. */
  keep: boolean;
}

type Fields = Record<string, unknown>;

/** A document that is no List, or an item of a List. */
interface Item {
  fields: unknown;
  /** The type, and the resource policy, include what an item inherits from its List. */
  head: Partial<ManifestObject>;
  /** The `items` that hold it, if it is in a List. */
  list?: unknown[];
}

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
  // z.array would copy the list, which `withoutObjects` edits in place.
  items: z.custom<unknown[]>(Array.isArray).optional().catch(undefined),
});

/** The objects that a manifest names, with Lists flattened and namespaces as written. */
export function parseManifest(manifest: string): ManifestObject[] {
  return splitDocuments(manifest).flatMap(objectsNamedIn);
}

/** The whole objects of a manifest or of a file in `crds/`, unchecked, with Lists flattened. Throws a ValuesError. */
export function readManifest(manifest: Buffer | string, toInteger?: (integer: bigint) => number | bigint): unknown[] {
  const items = readDocuments(manifest, toInteger).flatMap((document) => flatten(document));
  return items.map(({ fields, head: { apiVersion, kind } }) => ({ ...(fields as Fields), apiVersion, kind }));
}

/** An integer as a number where that is exact, so that `1` and `1.0` are equal. */
export function exactInteger(integer: bigint): number | bigint {
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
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

/** Removes objects from a manifest. Documents that lose nothing stay byte for byte. */
export function withoutObjects(manifest: string, drop: (ref: ObjectRef) => boolean): string {
  const isDropped = ({ keep, ...ref }: ManifestObject): boolean => drop(ref);
  return splitDocuments(manifest)
    .map((document) => {
      const objects = objectsNamedIn(document);
      if (!objects.some(isDropped)) return document;
      if (objects.every(isDropped)) return '';
      return rewrite(document, (object, { fields, list }) => {
        if (isDropped(object)) list?.splice(list.indexOf(fields), 1);
      });
    })
    .join('');
}

/** Moves objects to other API versions. In a plainly laid out document, only the line with `apiVersion` changes. */
export function withApiVersions(manifest: string, move: (ref: ObjectRef) => string | undefined): string {
  return splitDocuments(manifest)
    .map((document) => {
      const objects = objectsNamedIn(document);
      const moved = objects.map((object) => ({ ...object, apiVersion: move(object) ?? object.apiVersion }));
      if (isDeepStrictEqual(moved, objects)) return document;
      const edited = document.replace(/^apiVersion:.*/gm, () => `apiVersion: ${moved[0]?.apiVersion}`);
      if (isDeepStrictEqual(objectsNamedIn(edited), moved)) return edited;
      return rewrite(document, (object, { fields }) => {
        // The kind is set too, because an item of a typed list inherits its type only if it states no part of it.
        Object.assign(fields as Fields, { apiVersion: move(object) ?? object.apiVersion, kind: object.kind });
      });
    })
    .join('');
}

/** Whether a manifest has nothing but comments and separators. */
export function isBlank(manifest: string): boolean {
  return !/^(?!---[ \t]*$)[ \t]*[^\s#]/m.test(manifest);
}

/** Cuts where Helm does, before each line that starts with `---`. The pieces add up to the whole. */
export function splitDocuments(manifest: string): string[] {
  return manifest.split(/(?<=\n)(?=---)/);
}

function bodyOf(document: string): string {
  return document.replace(/^---[ \t]*/, '');
}

function objectsNamedIn(document: string): ManifestObject[] {
  const body = bodyOf(document);
  const objectsIn = (text: string): ManifestObject[] => flatten(read(text)).flatMap((item) => objectOf(item) ?? []);
  const fromHead = objectsIn(headOf(body) ?? '');
  // The head alone cannot be read if it has an alias whose anchor is in the rest of the document.
  return fromHead.length > 0 ? fromHead : objectsIn(body);
}

/**
 * Cuts a plainly laid out document down to the keys that name it, because a CRD's schema can be a megabyte.
 * Returns undefined for a List, and if a line at the left margin is anything but a plain key.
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

/** Returns undefined for a document that Helm cannot read either. */
function read(body: string): unknown {
  try {
    return readDocuments(body, BigInt)[0];
  } catch (error) {
    if (error instanceof ValuesError) return undefined;
    throw error;
  }
}

function flatten(fields: unknown, inherited: Item['head'] = {}, list?: unknown[]): Item[] {
  // The items of a typed list, such as a ConfigMapList, need not repeat their type.
  const {
    apiVersion = inherited.apiVersion,
    kind = inherited.kind,
    metadata,
    items,
  } = headSchema.safeParse(fields).data ?? {};
  const keep = asksToBeKept(metadata?.annotations) || inherited.keep;
  if (!items)
    return [{ fields, head: { apiVersion, kind, name: metadata?.name, namespace: metadata?.namespace, keep }, list }];
  return items.flatMap((item) => flatten(item, { apiVersion, kind: kind?.replace(/List$/, ''), keep }, items));
}

function objectOf({ head: { apiVersion, kind, namespace, name, keep = false } }: Item): ManifestObject | undefined {
  return apiVersion && kind && name ? { apiVersion, kind, ...(namespace && { namespace }), name, keep } : undefined;
}

/** Lets `edit` change each object in place, and writes the document again, as JSON below its leading comments. */
function rewrite(document: string, edit: (object: ManifestObject, item: Item) => void): string {
  const body = bodyOf(document);
  const root = read(body) as Fields | undefined;
  if (!root) throw new Error('Cannot edit a document of the manifest, because it is not valid YAML.');
  for (const item of flatten(root)) {
    const object = objectOf(item);
    if (object) edit(object, item);
  }
  return `---\n${/^(?:#.*\n)*/.exec(body.trimStart())?.[0]}${encodeValues(root)}`;
}
