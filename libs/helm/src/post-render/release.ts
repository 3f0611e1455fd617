import { isDeepStrictEqual } from 'node:util';
import { isValues } from '@belay/values';
import { stringify } from 'yaml';
import { exactInteger, readManifest } from '../objects/items';
import { splitDocuments } from '../objects/manifest';
import { encodeValues } from '../runner/values';
import type { RevisionTexts, StoredRelease } from '../storage/release';

/** Follows each object through kustomize, which may rename, reorder or drop it. */
const ORIGIN = 'belay.dev/document';

/** A JSON patch makes kustomize round each 64-bit integer of the object, so those pass as text with this prefix. */
const INTEGER = 'belay.dev/integer:';

type Fields = Record<string, unknown> & {
  metadata?: { name?: unknown; namespace?: unknown; annotations?: Record<string, unknown> | null };
};

/** What kustomize is given of a revision. */
export function kustomizeInput(release: RevisionTexts, withHooks: boolean): string {
  // Every string is quoted, so that kustomize's parser cannot take one for a date or a number.
  const input = documentsOf(release, withHooks).flatMap((document, index) =>
    namedObjectsIn(document).map(
      (object) => `---\n${encodeValues(mapLeaves(withOrigin(object, String(index)), hideInteger))}`,
    ),
  );
  return input.join('');
}

/** The revision with kustomize's output. A document that comes out as it went in stays byte for byte. */
export function withKustomized(release: RevisionTexts, withHooks: boolean, output: string): RevisionTexts {
  const documents = documentsOf(release, withHooks);
  const before = documents.map(namedObjectsIn);
  const after = objectsIn(output).map((object) => mapLeaves(object, restoreInteger));

  // A patch that replaces all annotations takes the mark with it.
  const identity = ({ kind, metadata }: Fields): string => JSON.stringify([kind, metadata?.namespace, metadata?.name]);
  const origins = new Map(before.flatMap((objects, index) => objects.map((object) => [identity(object), index])));
  const results = documents.map((): Fields[] => []);
  for (const object of after) {
    const result = results[Number(object.metadata?.annotations?.[ORIGIN] ?? origins.get(identity(object)))];
    if (!result)
      throw new Error('postRenderers both rename an object and replace all its annotations. Set those one by one');
    result.push(object);
  }

  const rewritten = documents.map((document, index) => {
    const [was = [], is = []] = [before[index], results[index]];
    const plain = (objects: Fields[]): Fields[] => objects.map((object) => withOrigin(object, undefined));
    return rewrite(document, plain(was), plain(is));
  });
  return withDocuments(release, withHooks, rewritten);
}

export interface CommonMetadata {
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

/** The revision with these labels and annotations on each object. It needs no kustomize. */
export function withCommonMetadata(release: RevisionTexts, withHooks: boolean, common: CommonMetadata): RevisionTexts {
  const withCommon = (object: Fields): Fields => {
    const maps = Object.entries(common).filter(([, added]) => Object.keys(added as object).length > 0);
    const metadata: Record<string, unknown> = { ...object.metadata };
    for (const [field, added] of maps) metadata[field] = { ...(metadata[field] as object), ...(added as object) };
    return { ...object, metadata };
  };
  const rewritten = documentsOf(release, withHooks).map((document) => {
    const objects = objectsIn(document);
    return rewrite(document, objects, objects.map(withCommon));
  });
  return withDocuments(release, withHooks, rewritten);
}

function rewrite(document: string, was: Fields[], is: Fields[]): string {
  if (isDeepStrictEqual(was, is)) return document;
  const [head] = /^(?:---\n)?(?:#.*\n)*/.exec(document) ?? [];
  const bodies = is.map((object) =>
    stringify(object, {
      version: '1.1',
      lineWidth: 0,
      blockQuote: false,
      defaultStringType: 'QUOTE_DOUBLE',
      defaultKeyType: 'PLAIN',
      aliasDuplicateObjects: false,
    }),
  );
  return is.length === 0 ? '' : head + bodies.join('---\n');
}

/** `rewritten` has a text for each of `documentsOf`. */
function withDocuments(release: RevisionTexts, withHooks: boolean, rewritten: string[]): RevisionTexts {
  const manifestLength = rewritten.length - (withHooks ? release.hooks.length : 0);
  const hooks = release.hooks.flatMap((hook, index) => {
    const text = rewritten[manifestLength + index] ?? hook.manifest;
    if (text === hook.manifest) return [hook];
    return text === '' ? [] : [rereadHook(hook, text)];
  });
  return { manifest: rewritten.slice(0, manifestLength).join(''), hooks };
}

function documentsOf({ manifest, hooks }: RevisionTexts, withHooks: boolean): string[] {
  return [...splitDocuments(manifest), ...(withHooks ? hooks.map((hook) => hook.manifest) : [])];
}

/** Kustomize refuses an object with no name, such as a hook with `generateName`. */
function namedObjectsIn(document: string): Fields[] {
  const objects = objectsIn(document);
  return objects.every((each) => each.metadata?.name) ? objects : [];
}

type Hook = StoredRelease['hooks'][number];

/** Helm stores a hook's name, events, weight and policies beside its text, and a patch may have changed them. */
function rereadHook(hook: Hook, manifest: string): Hook {
  const { name, annotations } = objectsIn(manifest)[0]?.metadata ?? {};
  const wordsOf = (suffix: string): string[] => {
    const text = annotations?.[`helm.sh/hook${suffix}`];
    return typeof text === 'string' ? text.split(',').map((word) => word.trim().toLowerCase()) : [];
  };
  const events = wordsOf('').map((event) => (event === 'test-success' ? 'test' : event));
  const policies = wordsOf('-delete-policy');
  return {
    ...hook,
    manifest,
    name: typeof name === 'string' ? name : hook.name,
    // A patch cannot make an ordinary object of a hook.
    events: events.length > 0 ? events : hook.events,
    weight: Math.trunc(Number(wordsOf('-weight')[0])) || undefined,
    delete_policies: policies.length > 0 ? policies : undefined,
  };
}

function objectsIn(manifest: string): Fields[] {
  return readManifest(manifest, exactInteger) as Fields[];
}

function hideInteger(value: unknown): unknown {
  return typeof value === 'bigint' ? `${INTEGER}${value}` : value;
}

function restoreInteger(value: unknown): unknown {
  const digits = typeof value === 'string' && value.startsWith(INTEGER) ? value.slice(INTEGER.length) : '';
  return /^-?\d+$/.test(digits) ? BigInt(digits) : value;
}

function mapLeaves<T>(value: T, change: (leaf: unknown) => unknown): T {
  if (Array.isArray(value)) return value.map((item: unknown) => mapLeaves(item, change)) as T;
  if (!isValues(value)) return change(value) as T;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, mapLeaves(child, change)])) as T;
}

function withOrigin(object: Fields, origin: string | undefined): Fields {
  const { annotations: all, ...metadata } = object.metadata ?? {};
  // To Helm a null annotation is empty, while kustomize would make it the word.
  const { [ORIGIN]: _, ...others } = Object.fromEntries(
    Object.entries(all ?? {}).map(([key, text]) => [key, text ?? '']),
  );
  const annotations = origin === undefined ? others : { ...others, [ORIGIN]: origin };
  return { ...object, metadata: { ...metadata, ...(Object.keys(annotations).length > 0 && { annotations }) } };
}
