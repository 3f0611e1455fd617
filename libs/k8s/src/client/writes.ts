import { isDeepStrictEqual } from 'node:util';
import { backoff, jitter } from '../backoff';
import { ignoring, isConflict, isNotFound } from '../errors';
import { asSent, type JsonObject } from '../json';
import { anyObjectSchema } from '../kinds';
import { formatKey, type DraftMeta, type Key, type Kind, type KubeObject, type ObjectMeta } from '../object';
import { carryOver, type CarryOverPolicy } from '../rules/carry-over';
import { mergePatch } from './merge-patch';
import { accept, decodeOrThrow, objectPath, typed } from './resource';
import type { Call, Transport } from './transport';

/** `gone` also covers an object that was deleted and made again under its name. */
export type Written<T> = { outcome: 'written' | 'unchanged'; object: T } | { outcome: 'gone' };

/** What the writer wants of the object, or undefined for nothing. It is called again after a conflict. */
export type Edit<T> = (live: T) => T | undefined;

/**
 * An edit that is dropped after a conflict. Use it when a decision depends on the whole version that `wanted` came
 * from.
 */
export function unlessChanged<T extends KubeObject>(wanted: T): (live: KubeObject) => T | undefined {
  return (live) => (live.metadata.resourceVersion === wanted.metadata.resourceVersion ? wanted : undefined);
}

export interface Writer<T extends KubeObject> extends Call {
  transport: Transport;
  kind: Kind<T>;
  fieldManager: string;
  onPatched?: (kind: Kind, replaced: string, object: KubeObject) => void;
}

const MAX_CONFLICTS = 30;
const CONFLICT_BACKOFF = { base: 5, max: 500 };

export async function read<T extends KubeObject>(
  { transport, kind, signal }: Omit<Writer<T>, 'fieldManager'>,
  key: Key,
): Promise<T | undefined> {
  const request = { method: 'GET', path: objectPath(kind, key), accept: accept(kind), signal } as const;
  const answer = await transport.call(request).catch(ignoring(isNotFound));
  return answer && decodeOrThrow(kind, answer.body);
}

export function patch<T extends KubeObject>(
  writer: Writer<T>,
  object: T,
  change: Edit<T>,
  part: 'object' | 'status',
): Promise<Written<T>> {
  const view = (source: T): JsonObject => {
    const whole = content(source);
    return part === 'status' ? { status: whole.status ?? {} } : whole;
  };
  return untilStored(writer, object, async (live) => {
    // `change` gets a copy, so that an edit in place neither alters a cached object nor goes unnoticed in the
    // difference.
    const wanted = change(structuredClone(live));
    const difference = wanted && mergePatch(view(live), view(wanted));
    if (!difference) return { outcome: 'unchanged', object: live };
    // The resourceVersion is the only precondition. A UID would not work, because the server ignores it on /status.
    const metadata = { ...(difference.metadata as JsonObject), resourceVersion: requireVersion(writer.kind, live) };
    const written = await send(writer, live, {
      method: 'PATCH',
      path: objectPath(writer.kind, live.metadata) + (part === 'status' ? '/status' : ''),
      contentType: 'application/merge-patch+json',
      body: { ...difference, metadata },
    });
    writer.onPatched?.(writer.kind, metadata.resourceVersion, written.object);
    return written;
  });
}

export async function replace<T extends KubeObject>(
  writer: Writer<T>,
  desired: { metadata: DraftMeta & { uid?: string } },
  policy: CarryOverPolicy,
  onlyIf: (live: KubeObject) => boolean = () => true,
): Promise<Written<T>> {
  const { kind } = writer;
  if (kind.partial) throw new Error(`Cannot replace a ${kind.kind} through its metadata alone: use patch.`);
  // What is compared and carried over must be all that is stored, not what the kind's schema keeps.
  const reader = { ...writer, kind: { ...kind, schema: anyObjectSchema } };
  const first = await read(reader, desired.metadata);
  if (!first || (desired.metadata.uid ?? first.metadata.uid) !== first.metadata.uid) return { outcome: 'gone' };

  return untilStored(reader, first, async (live): Promise<Written<T>> => {
    const next = typed(kind, { status: live.status, ...carryOver(desired, live, policy).object });
    if (!onlyIf(live) || isDeepStrictEqual(content(next), content(live))) {
      return { outcome: 'unchanged', object: decodeOrThrow(kind, live) };
    }
    // With the live generation, admission can tell this write from one that never read the object.
    const { managedFields, ...stored } = live.metadata as ObjectMeta & { managedFields?: unknown };
    const metadata = { ...stored, ...editable(next.metadata), resourceVersion: requireVersion(kind, live) };
    return send(writer, live, { method: 'PUT', path: objectPath(kind, live.metadata), body: { ...next, metadata } });
  });
}

/** Tries a write against `first`, then against a fresh read after each conflict, while it is the same object. */
async function untilStored<Live extends KubeObject, T>(
  reader: Writer<Live>,
  first: Live,
  write: (live: Live) => Promise<Written<T>>,
): Promise<Written<T>> {
  for (let live = first, conflicts = 0; ; conflicts++) {
    let missing: Error | undefined;
    try {
      return await write(live);
    } catch (error) {
      if (isNotFound(error)) missing = error;
      else if (!isConflict(error) || conflicts >= MAX_CONFLICTS) throw error;
    }
    if (conflicts > 0) {
      await reader.transport.options.clock.sleep(jitter(backoff(conflicts, CONFLICT_BACKOFF)), reader.signal);
    }
    const fresh = await read(reader, first.metadata);
    if (fresh?.metadata.uid !== first.metadata.uid) return { outcome: 'gone' };
    // The object is there, so what is missing is something else, such as its status subresource.
    if (missing) throw missing;
    live = fresh;
  }
}

async function send<T extends KubeObject>(
  { transport, kind, fieldManager, signal }: Writer<T>,
  live: KubeObject,
  request: { method: 'PATCH' | 'PUT'; path: string; contentType?: string; body: JsonObject },
): Promise<Exclude<Written<T>, { outcome: 'gone' }>> {
  const query = { fieldManager };
  const { body } = await transport.call({ ...request, query, accept: accept(kind), repeatable: true, signal });
  const object = decodeOrThrow(kind, body);
  // The server stores nothing when its defaults make the result equal. The answer to a write that ends a deletion
  // has the old version too.
  const stored = object.metadata.resourceVersion !== live.metadata.resourceVersion || live.metadata.deletionTimestamp;
  return { outcome: stored ? 'written' : 'unchanged', object };
}

/** Requires a real resourceVersion, because the server treats none, or 0, as an unconditional write. */
function requireVersion(kind: Kind, { metadata }: KubeObject): string {
  if (/^0*$/.test(metadata.resourceVersion ?? '')) {
    throw new Error(`Cannot write ${kind.kind} ${formatKey(metadata)} without its resourceVersion: read it first.`);
  }
  return metadata.resourceVersion;
}

/** What a writer can change, in a form in which equal content is equal. */
function content(object: { metadata: DraftMeta }): JsonObject {
  return asSent({ ...object, metadata: editable(object.metadata) });
}

/** The server stores an empty map or list as none. */
function editable({ labels = {}, annotations = {}, finalizers = [], ownerReferences = [] }: DraftMeta): JsonObject {
  return { labels, annotations, finalizers, ownerReferences };
}
