// Client-side Helm deploys things that server-side apply refuses or gets wrong. This rewrites them to the same effect.
import { isDeepStrictEqual } from 'node:util';
import { isCrd } from '@belay/helm';
import type { Key } from '@belay/k8s';
import { isValues } from '@belay/values';
import {
  at,
  isBuiltIn,
  MANAGED_BY,
  mapAt,
  RELEASE_NAME,
  RELEASE_NAMESPACE,
  typeOf,
  type ChartObject,
  type Fields,
} from './object';

/** Maps of text, in which Go reads a null as an empty string. */
const TEXT_MAPS = new Set(['data', 'stringData', 'labels', 'annotations', 'matchLabels', 'nodeSelector']);

export function normalize({ ref, body }: ChartObject): ChartObject {
  const metadata = withoutNulls(body.metadata, true) as Fields;
  // Only a custom resource's schema can say whether a null means something, so its nulls stay until they are refused.
  if (!isBuiltIn(ref)) return { ref, body: { ...body, metadata } };
  const { status: _, ...rest } = body;
  const cleaned = { ...(withoutNulls(rest, !isCrd(ref)) as Fields), metadata };
  return { ref, body: typeOf(ref) === '/Secret' ? withoutStringData(cleaned) : cleaned };
}

/** An applied null would take the field from whoever has filled it, and wipe it. */
function withoutNulls(value: unknown, hasTextMaps: boolean, field = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, hasTextMaps));
  if (!isValues(value)) return value;
  const entries = Object.entries(value).flatMap(([key, child]): [string, unknown][] => {
    if (child !== null) return [[key, withoutNulls(child, hasTextMaps, key)]];
    return hasTextMaps && TEXT_MAPS.has(field) ? [[key, '']] : [];
  });
  return Object.fromEntries(entries);
}

/**
 * Leaves out the nulls at these fields, which are named as the API server names them in a refusal. It would have
 * dropped them from a client-side request.
 */
export function withoutNullsAt(value: unknown, fields: readonly string[]): unknown {
  return without(value, (child, field) => child === null && fields.includes(field));
}

/** Leaves out the empty maps and lists at these fields. */
export function withoutEmptyAt(value: unknown, fields: readonly string[]): unknown {
  const isEmpty = (child: unknown): boolean => isDeepStrictEqual(child, {}) || isDeepStrictEqual(child, []);
  return without(value, (child, field) => fields.includes(field) && isEmpty(child));
}

function without(value: unknown, isLeftOut: (child: unknown, field: string) => boolean, path = ''): unknown {
  if (Array.isArray(value)) return value.map((item, index) => without(item, isLeftOut, `${path}[${index}]`));
  if (!isValues(value)) return value;
  const entries = Object.entries(value).flatMap(([key, child]): [string, unknown][] => {
    const field = path ? `${path}.${key}` : key;
    return isLeftOut(child, field) ? [] : [[key, without(child, isLeftOut, field)]];
  });
  return Object.fromEntries(entries);
}

/** The API server copies `stringData` to `data`, where nobody would own it, so a removed key would stay. */
function withoutStringData(secret: ChartObject['body']): ChartObject['body'] {
  const { stringData, ...rest } = secret;
  const entries = Object.entries(isValues(stringData) ? stringData : {});
  if (entries.length === 0 || !entries.every((entry): entry is [string, string] => typeof entry[1] === 'string'))
    return secret;
  const encoded = entries.map(([key, text]): [string, string] => [key, Buffer.from(text).toString('base64')]);
  return { ...rest, data: { ...mapAt(secret, 'data'), ...Object.fromEntries(encoded) } };
}

/** Helm adds these to each object of the manifest as it applies it, and does not store them. */
export function withReleaseMetadata({ ref, body }: ChartObject, release: Required<Key>): ChartObject {
  const labels = { ...mapAt(body, 'metadata.labels'), [MANAGED_BY]: 'Helm' };
  const annotations = {
    ...mapAt(body, 'metadata.annotations'),
    [RELEASE_NAME]: release.name,
    [RELEASE_NAMESPACE]: release.namespace,
  };
  return { ref, body: { ...body, metadata: { ...body.metadata, labels, annotations } } };
}

/** A Job's TTL, which is held back until its outcome is in the journal. */
export function ttlOf({ ref, body }: ChartObject): unknown {
  return typeOf(ref) === 'batch/Job' ? at(body, 'spec.ttlSecondsAfterFinished') : undefined;
}

export function withoutTtl(object: ChartObject): ChartObject {
  if (ttlOf(object) === undefined) return object;
  const { ttlSecondsAfterFinished: _, ...spec } = mapAt(object.body, 'spec');
  return { ...object, body: { ...object.body, spec } };
}
