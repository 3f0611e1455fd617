// Client-side Helm deploys things that server-side apply refuses or gets wrong. This rewrites them to the same effect.
import { isCrd } from '@belay/helm';
import type { Key } from '@belay/k8s';
import { isValues } from '@belay/values';
import {
  at,
  isBuiltIn,
  listAt,
  MANAGED_BY,
  mapAt,
  RELEASE_NAME,
  RELEASE_NAMESPACE,
  typeOf,
  type ChartObject,
  type Fields,
} from './object';

/** The lists of built-in kinds in which charts repeat a key, and what the key of an item is. */
const LIST_KEYS = new Map<string, (item: Fields) => unknown>([
  ['env', ({ name }) => name],
  ['volumes', ({ name }) => name],
  ['imagePullSecrets', ({ name }) => name],
  ['volumeMounts', ({ mountPath }) => mountPath],
  ['hostAliases', ({ ip }) => ip],
  ['ports', ({ containerPort, protocol }) => containerPort && JSON.stringify([containerPort, protocol ?? 'TCP'])],
]);

export function normalize({ ref, body: { status: _, ...body } }: ChartObject): ChartObject {
  // Helm turns a null label or annotation into an empty one.
  const pairs = ['labels', 'annotations'].flatMap((field): [string, Fields][] => {
    const entries = Object.entries(mapAt(body.metadata, field));
    return entries.length > 0 ? [[field, Object.fromEntries(entries.map(([key, value]) => [key, value ?? '']))]] : [];
  });
  const metadata = { ...body.metadata, ...Object.fromEntries(pairs) };
  const cleaned = clean({ ...body, metadata }, isBuiltIn(ref) && !isCrd(ref)) as ChartObject['body'];
  return { ref, body: typeOf(ref) === '/Secret' ? withoutStringData(cleaned) : cleaned };
}

/** Maps of text, in which Go reads a null as an empty string. */
const TEXT_MAPS = new Set(['data', 'stringData', 'labels', 'annotations', 'matchLabels', 'nodeSelector']);

function clean(value: unknown, isTyped: boolean, field = ''): unknown {
  if (Array.isArray(value)) {
    const items = value.map((item) => clean(item, isTyped));
    return isTyped && items.every(isValues) ? withoutRepeats(items, field) : items;
  }
  if (!isValues(value)) return value;
  const entries = Object.entries(value).map(([key, child]): [string, unknown] => [
    key,
    child === null && isTyped && TEXT_MAPS.has(field) ? '' : clean(child, isTyped, key),
  ]);
  return Object.fromEntries(entries.filter(([, child]) => child !== null));
}

/** The last item with a key wins, as it does in the kubelet. */
function withoutRepeats(items: Fields[], field: string): Fields[] {
  const keyOf = LIST_KEYS.get(field);
  if (!keyOf) return items;
  const result = [...items];
  for (let index = 0; index < result.length; index++) {
    const item = result[index] as Fields;
    const key = keyOf(item);
    const next = result.findIndex((other, position) => position > index && keyOf(other) === key);
    if (key === undefined || next < 0) continue;
    for (let later = index + 1; later <= next; later++)
      result[later] = inherit(result[later] as Fields, item, field, later === next);
    result.splice(index--, 1);
  }
  return result;
}

/** Keeps the effect that a dropped item had on a later one. */
function inherit(later: Fields, dropped: Fields, field: string, isItsSuccessor: boolean): Fields {
  if (field === 'hostAliases' && isItsSuccessor) {
    return { ...later, hostnames: [...listAt(dropped, 'hostnames'), ...listAt(later, 'hostnames')] };
  }
  const [value, used] = [later.value, dropped.value];
  if (field !== 'env' || typeof value !== 'string' || typeof used !== 'string') return later;
  // A variable can refer to one above it, as in PATH=$(PATH):/opt. Two dollar signs stand for one.
  const reference = `$(${String(dropped.name)})`;
  return { ...later, value: value.replace(/\$\$|\$\([^)]*\)/g, (match) => (match === reference ? used : match)) };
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
