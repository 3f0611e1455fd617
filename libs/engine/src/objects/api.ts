// Requests about a release's objects, which can be of any kind.
import { isDeepStrictEqual } from 'node:util';
import { encodeValues, groupOf } from '@belay/helm';
import {
  ApiError,
  collectionPath,
  isNotFound,
  objectPath,
  type Client,
  type Key,
  type Kind,
  type ObjectRef,
} from '@belay/k8s';
import type { ReleaseContext } from '../context';
import { rethrowAsFailure } from '../failure';
import { HELM_MANAGER } from '../rules/field-owners';
import { withoutEmptyAt, withoutNullsAt } from '../rules/normalize';
import { liveObjectSchema, type ChartObject, type LiveObject, type ManagedFields } from '../rules/object';
import { repeatingLists, withLists, withoutLists } from '../rules/repeated-keys';
import { decodeJson, encodeJson } from './json';
import { isBrief, withSize } from './live';

const PARALLEL_REQUESTS = 8;
/** No object has this version. With it, an apply creates the object or is refused, and overwrites nothing. */
const ONLY_IF_ABSENT = '1';

type Caller = Pick<ReleaseContext, 'client' | 'signal' | 'clear'>;

/** Undefined if the kind is not served in the object's version. */
export function kindOf({ client, signal }: Caller, ref: ObjectRef): Promise<Kind | undefined> {
  return client.discover(ref.apiVersion, ref.kind, { signal });
}

/** Reads the object in its own version or, if that is not served, in one that is. */
export async function readObject(caller: Caller, ref: ObjectRef, rediscover = false): Promise<LiveObject | undefined> {
  const { client, signal } = caller;
  const kind =
    (await client.discover(ref.apiVersion, ref.kind, { signal, live: rediscover })) ??
    (await client.discoverAnyVersion(groupOf(ref), ref.kind, { signal }));
  try {
    if (!kind) return undefined;
    let bytes = 0;
    const measured = (text: string): unknown => {
      bytes = text.length;
      return decodeJson(text);
    };
    const found = await client.request({ method: 'GET', path: objectPath(kind, ref), decode: measured, signal });
    return withSize(liveObjectSchema.parse(found), bytes);
  } catch (error) {
    if (!isNotFound(error)) throw error;
    // Discovery is cached, and an object whose version is no longer served must not pass for gone.
    return error.reason === 'NotServed' && !rediscover ? readObject(caller, ref, true) : undefined;
  }
}

/** As `readObject`, but a refusal is a failure of the step. */
export function readOrFail(context: ReleaseContext, ref: ObjectRef): Promise<LiveObject | undefined> {
  return readObject(context, ref).catch((error: unknown) => rethrowAsFailure(error, context.release, ref));
}

/** Reads an object again of which only the brief was held. */
export async function wholeOf(
  context: ReleaseContext,
  ref: ObjectRef,
  live: LiveObject | undefined,
): Promise<LiveObject | undefined> {
  return isBrief(live) ? readOrFail(context, ref) : live;
}

/** Applies the object only if it is still `live`, and throws a conflict otherwise. */
export async function applyObject(
  caller: Caller,
  kind: Kind,
  body: ChartObject['body'],
  live: LiveObject | undefined,
  dryRun = false,
): Promise<LiveObject> {
  const write = repeatingLists(body).length > 0 ? writeWithLists : serverSideApply;
  try {
    return liveObjectSchema.parse(await write(caller, kind, body, live, dryRun));
  } catch (error) {
    const causes = error instanceof ApiError ? error.causes : [];
    const accepted = withoutNullsAt(
      body,
      causes.map(({ field }) => field),
    ) as ChartObject['body'];
    if (!isDeepStrictEqual(accepted, body)) return applyObject(caller, kind, accepted, live, dryRun);

    // An apply that removes the last entry of a map or a list leaves a null, which a custom resource's schema
    // refuses. So one apply removes the whole field, and a second one puts it back empty.
    const nulls = causes.filter(({ message }) => message.includes('"null"')).map(({ field }) => field);
    const shorter = withoutEmptyAt(body, nulls) as ChartObject['body'];
    if (isDeepStrictEqual(shorter, body)) throw error;
    const cleared = await applyObject(caller, kind, shorter, live, dryRun);
    return dryRun ? cleared : liveObjectSchema.parse(await write(caller, kind, body, cleared, false));
  }
}

function serverSideApply(
  { client, signal, clear }: Caller,
  kind: Kind,
  body: ChartObject['body'],
  live: LiveObject | undefined,
  dryRun: boolean,
): Promise<unknown> {
  return client.request({
    method: 'PATCH',
    path: objectPath(kind, body.metadata as unknown as Key),
    query: { fieldManager: HELM_MANAGER, force: true, dryRun: dryRun ? 'All' : undefined },
    contentType: 'application/apply-patch+yaml',
    body: { ...body, metadata: { ...body.metadata, ...preconditions(live, dryRun) } },
    // The server reads the body as YAML 1.1, and JSON.stringify knows no 64-bit integers.
    encode: encodeValues,
    decode: decodeJson,
    clear,
    repeatable: true,
    signal,
  });
}

/** A dry run merges all but the lists that repeat a key. The result and those lists are then stored in one write. */
async function writeWithLists(
  caller: Caller,
  kind: Kind,
  body: ChartObject['body'],
  live: LiveObject | undefined,
  dryRun: boolean,
): Promise<unknown> {
  if (!live) return createObject(caller, kind, body, { fieldValidation: 'Strict', dryRun });
  const lists = repeatingLists(body);
  const merged = liveObjectSchema.parse(await serverSideApply(caller, kind, withoutLists(body, lists), live, true));
  const whole = { ...withLists(merged, lists), metadata: { ...merged.metadata, ...preconditions(live, dryRun) } };
  return replaceFields(caller, kind, live, whole, dryRun);
}

/** Replaces each top-level field of the object whole. Unlike a PUT, it needs only the permission to patch. */
export function replaceFields(
  caller: Caller,
  kind: Kind,
  live: LiveObject,
  whole: object,
  dryRun: boolean,
): Promise<unknown> {
  return caller.client.request({
    method: 'PATCH',
    path: objectPath(kind, live.metadata),
    query: { fieldManager: HELM_MANAGER, fieldValidation: 'Strict', dryRun: dryRun ? 'All' : undefined },
    contentType: 'application/json-patch+json',
    body: Object.entries(whole).map(([field, value]: [string, unknown]) => ({ op: 'add', path: `/${field}`, value })),
    encode: encodeJson,
    decode: decodeJson,
    clear: caller.clear,
    repeatable: true,
    signal: caller.signal,
  });
}

function preconditions(live: LiveObject | undefined, dryRun: boolean): { uid?: string; resourceVersion?: string } {
  const { uid, resourceVersion = ONLY_IF_ABSENT } = live?.metadata ?? {};
  // A busy object would answer a dry run with a conflict, which says nothing about the change.
  return { uid, resourceVersion: dryRun ? undefined : resourceVersion };
}

export function createObject(
  { client, signal, clear }: Caller,
  kind: Kind,
  body: ChartObject['body'],
  { fieldValidation, dryRun }: { fieldValidation?: 'Strict'; dryRun?: boolean } = {},
): Promise<unknown> {
  return client.request({
    method: 'POST',
    path: collectionPath(kind, body.metadata.namespace as string | undefined),
    query: { fieldManager: HELM_MANAGER, fieldValidation, dryRun: dryRun ? 'All' : undefined },
    contentType: 'application/yaml',
    body,
    encode: encodeValues,
    decode: decodeJson,
    clear,
    repeatable: true,
    signal,
  });
}

export async function setManagedFields(
  { client, signal }: Caller,
  kind: Kind,
  live: LiveObject,
  managedFields: ManagedFields[],
): Promise<LiveObject> {
  const { uid, resourceVersion } = live.metadata;
  const patched = await client.request({
    method: 'PATCH',
    path: objectPath(kind, live.metadata),
    query: { fieldManager: HELM_MANAGER },
    contentType: 'application/merge-patch+json',
    body: { metadata: { uid, resourceVersion, managedFields } },
    repeatable: true,
    signal,
  });
  return liveObjectSchema.parse(patched);
}

/** Deletes the object unless it has changed since it was read. */
export async function deleteObject(
  caller: Caller,
  ref: ObjectRef,
  live: LiveObject,
  propagation: 'Background' | 'Foreground' | 'Orphan' = 'Background',
): ReturnType<Client['remove']> {
  const { client, signal } = caller;
  const kind = (await kindOf(caller, ref)) ?? (await client.discoverAnyVersion(groupOf(ref), ref.kind, { signal }));
  const { uid, resourceVersion } = live.metadata;
  return kind ? client.remove(kind, ref, { uid, resourceVersion, propagation, signal }) : 'gone';
}

/**
 * It throws only once no request is under way, because the caller may free its lock then. Once `isEnough`, it starts no
 * further item, and returns the results of the first ones.
 */
export async function inParallel<T, R>(
  items: readonly T[],
  work: (item: T, index: number) => Promise<R>,
  isEnough = (): boolean => false,
): Promise<R[]> {
  const results: R[] = [];
  let failed: { index: number; error: unknown } | undefined;
  let next = 0;
  const worker = async (): Promise<void> => {
    while (next < items.length && !isEnough()) {
      const index = next++;
      try {
        results[index] = await work(items[index] as T, index);
      } catch (error) {
        if (!failed || index < failed.index) failed = { index, error };
      }
    }
  };
  await Promise.all(Array.from({ length: PARALLEL_REQUESTS }, worker));
  if (failed) throw failed.error;
  return results;
}
