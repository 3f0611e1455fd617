import type { ObjectRef } from '@belay/k8s';
import { ValuesError } from '@belay/values';
import { isDeepStrictEqual } from 'node:util';

import { inTurn } from '../budget';
import { encodeValues } from '../runner/values';
import { isCrd } from './identity';
import { flatten, headSchema, parseDocument, type Fields, type Item, type ManifestObject } from './items';
import { cutAt, piecesOf, SEPARATOR } from './pieces';

/** No helm gets as far as to make so many objects. What a manifest has past these limits is not read. */
const MAX_LISTED = { objects: 50_000, documents: 100_000, characters: 2 ** 24 };
/** A plainly laid out document has a handful of keys at its left margin. */
const MAX_SECTIONS = 100;

/** The objects that a manifest names, with Lists flattened and namespaces as written. */
export function parseManifest(manifest: string): Promise<ManifestObject[]> {
  return parseManifests([manifest]);
}

/** The same for several, such as those of a revision's hooks. */
export async function parseManifests(manifests: readonly string[]): Promise<ManifestObject[]> {
  const objects: ManifestObject[] = [];
  let [documents, characters] = [0, 0];
  for (const manifest of manifests) {
    for (const { piece } of piecesOf(manifest, SEPARATOR.helm)) {
      if (++documents > MAX_LISTED.documents) return objects;
      for (const object of await inTurn(() => objectsNamedIn(piece))) {
        const json = JSON.stringify(object);
        if ((characters += json.length) > MAX_LISTED.characters || objects.length === MAX_LISTED.objects)
          return objects;
        // A name is a slice of its document, and would keep all of that alive.
        objects.push(JSON.parse(json) as ManifestObject);
      }
    }
  }
  return objects;
}

/** What one document says that its object is. A hook may have a `generateName` in place of a name. */
export async function readIdentity(document: string): Promise<Partial<ObjectRef> & { generateName?: string }> {
  const { apiVersion, kind, metadata } = (await inTurn(() => headSchema.safeParse(read(bodyOf(document))).data)) ?? {};
  const { name, generateName, namespace } = metadata ?? {};
  return { apiVersion, kind, name, generateName, namespace };
}

/** The names of the CRDs in files of `crds/`. */
export async function crdNamesIn(files: readonly { content: Buffer }[]): Promise<string[]> {
  const objects = await parseManifests(files.map(({ content }) => content.toString()));
  return objects.filter(isCrd).map(({ name }) => name);
}

/** Removes objects from a manifest. Documents that lose nothing stay byte for byte. */
export function withoutObjects(manifest: string, drop: (ref: ObjectRef) => boolean): Promise<string> {
  const isDropped = ({ keep, ...ref }: ManifestObject): boolean => drop(ref);
  return editDocuments(manifest, (document) => {
    const objects = objectsNamedIn(document);
    if (!objects.some(isDropped)) return document;
    if (objects.every(isDropped)) return '';
    return rewrite(document, (object, { fields, list }) => {
      if (isDropped(object)) list?.splice(list.indexOf(fields), 1);
    });
  });
}

/** Moves objects to other API versions. In a plainly laid out document, only the line with `apiVersion` changes. */
export function withApiVersions(manifest: string, move: (ref: ObjectRef) => string | undefined): Promise<string> {
  return editDocuments(manifest, (document) => {
    const objects = objectsNamedIn(document);
    const moved = objects.map((object) => ({ ...object, apiVersion: move(object) ?? object.apiVersion }));
    if (isDeepStrictEqual(moved, objects)) return document;
    const edited = document.replace(/^apiVersion:.*/gm, () => `apiVersion: ${moved[0]?.apiVersion}`);
    if (isDeepStrictEqual(objectsNamedIn(edited), moved)) return edited;
    return rewrite(document, (object, { fields }) => {
      // The kind is set too, because an item of a typed list inherits its type only if it states no part of it.
      Object.assign(fields as Fields, { apiVersion: move(object) ?? object.apiVersion, kind: object.kind });
    });
  });
}

/** Whether a manifest has nothing but comments and separators. */
export function isBlank(manifest: string): boolean {
  return !/^(?!---[ \t]*$)[ \t]*[^\s#]/m.test(manifest);
}

/** Cuts where Helm does, before each line that starts with `---`. The pieces add up to the whole. */
export function splitDocuments(manifest: string): string[] {
  return Array.from(cutAt(manifest, SEPARATOR.helm), ({ piece }) => piece);
}

async function editDocuments(manifest: string, edit: (document: string) => string): Promise<string> {
  const edited: string[] = [];
  for (const { piece, start } of cutAt(manifest, SEPARATOR.helm)) {
    if (edited.length === MAX_LISTED.documents) return edited.join('') + manifest.slice(start);
    edited.push(await inTurn(() => edit(piece)));
  }
  return edited.join('');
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
  const sections = body.split(/\n(?=[^\s#-])/, MAX_SECTIONS);
  const keys = sections.map((section) => /^(\w+):(?:\s|$)/.exec(section)?.[1]);
  if (keys.length === MAX_SECTIONS || keys.includes('items') || keys.includes(undefined, 1)) return undefined;

  const head = ['apiVersion', 'kind', 'metadata'].map((key) =>
    keys.indexOf(key) === keys.lastIndexOf(key) ? sections[keys.indexOf(key)] : undefined,
  );
  return head.includes(undefined) ? undefined : `${head.join('\n')}\n`;
}

/** Returns undefined for a document that Helm cannot read either. */
function read(body: string): unknown {
  try {
    return parseDocument(body, BigInt)[0];
  } catch (error) {
    if (error instanceof ValuesError) return undefined;
    throw error;
  }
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
