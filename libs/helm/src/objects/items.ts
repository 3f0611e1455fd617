import type { ObjectRef } from '@belay/k8s';
import { readDocuments, readLimitedDocuments, ValuesError } from '@belay/values';
import * as z from 'zod';
import { asksToBeKept } from './identity';

/** The API server takes no request above 3 MiB, and the largest CRDs have about 30,000 keys and values. */
const MAX_DOCUMENT_MIB = 4;
const MAX_NODES = 250_000;

type ToInteger = (integer: bigint) => number | bigint;

export interface ManifestObject extends ObjectRef {
  /** The manifest marks it `helm.sh/resource-policy: keep`. */
  keep: boolean;
}

export type Fields = Record<string, unknown>;

/** A document that is no List, or an item of a List. */
export interface Item {
  fields: unknown;
  /** The type, and the resource policy, include what an item inherits from its List. */
  head: Partial<ManifestObject>;
  /** The `items` that hold it, if it is in a List. */
  list?: unknown[];
}

const name = z.string().min(1).optional().catch(undefined);

export const headSchema = z.object({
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

/** The whole objects of a manifest or of a file in `crds/`, unchecked, with Lists flattened. Throws a ValuesError. */
export function readManifest(manifest: Buffer | string, toInteger?: ToInteger): unknown[] {
  return objectsIn(readDocuments(manifest, toInteger));
}

/** An integer as a number where that is exact, so that `1` and `1.0` are equal. */
export function exactInteger(integer: bigint): number | bigint {
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
}

/** As `readManifest`, for one document and within limits. */
export function readDocument(document: Buffer | string, toInteger: ToInteger): unknown[] {
  return objectsIn(parseDocument(document, toInteger));
}

/** Throws a ValuesError. */
export function parseDocument(document: Buffer | string, toInteger: ToInteger): unknown[] {
  if (document.length > MAX_DOCUMENT_MIB * 2 ** 20)
    throw new ValuesError(`a document is larger than ${MAX_DOCUMENT_MIB} MiB`, 1);
  return readLimitedDocuments(document, toInteger, MAX_NODES);
}

function objectsIn(documents: unknown[]): unknown[] {
  const items = documents.flatMap((document) => flatten(document));
  return items.map(({ fields, head: { apiVersion, kind } }) => ({ ...(fields as Fields), apiVersion, kind }));
}

export function flatten(fields: unknown, inherited: Item['head'] = {}, list?: unknown[]): Item[] {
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
