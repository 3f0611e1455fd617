import { isDeepStrictEqual } from 'node:util';
import type { Cause } from '@belay/api';
import {
  ApiError,
  formatKey,
  isForbidden,
  isTerminating,
  metadataOnly,
  Unreachable,
  type Call,
  type Client,
  type Key,
  type Kind,
  type KubeObject,
  type ObjectRef,
} from '@belay/k8s';
import pLimit from 'p-limit';
import { cleanAnswer } from '../messages/failure';
import { causeOfError } from '../messages/missing-permission';
import { asksToBeKept, groupOf, isNeverDeleted, objectId, releaseNamedBy } from './identity';
import type { ManifestObject } from './items';
import { parseManifest } from './manifest';

const PARALLEL_REQUESTS = 8;
/** A delete is repeated, because a controller that writes an object's status can change it after we have read it. */
const DELETE_ATTEMPTS = 5;

/** The live state of one object that a release lists. */
export type ObjectState = { ref: ObjectRef } & (
  | { state: 'gone' }
  | { state: 'present'; uid: string; resourceVersion: string }
  | { state: 'terminating'; finalizers: string[] }
  /** It asks to be kept, or is of a kind that is never deleted. */
  | { state: 'kept' }
  /** Its annotations name another Helm release. */
  | { state: 'taken'; by: Key }
  /** It lacks the annotations by which Helm marks its objects. */
  | { state: 'unmarked' }
  | FailedRequest
);

/**
 * A request about the object failed, so it may still exist. The API server answered 403 (`forbidden`), answered with
 * another error, as for an admission policy or a dead webhook (`refused`), or did not answer (`unreachable`).
 */
interface FailedRequest {
  state: 'forbidden' | 'refused' | 'unreachable';
  message: string;
  cause: Cause;
}

export function failedState(ref: ObjectRef, error: ApiError | Unreachable): ObjectState {
  const { message } = error;
  if (error instanceof Unreachable) {
    return { ref, state: 'unreachable', message, cause: { type: 'RequestFailed', object: ref } };
  }
  return { ref, state: isForbidden(error) ? 'forbidden' : 'refused', message, cause: causeOfError(error, ref) };
}

export function hasFailed(object: ObjectState): object is ObjectState & FailedRequest {
  return object.state === 'forbidden' || object.state === 'refused' || object.state === 'unreachable';
}

type KindOf = (ref: ObjectRef) => Promise<Kind | undefined>;

/** Lists each object of a manifest once. A namespaced object that names no namespace gets `namespace`, as in Helm. */
export async function manifestObjects(
  client: Client,
  manifest: string,
  namespace: string,
  call: Call = {},
): Promise<ManifestObject[]> {
  return placeObjects(client, await parseManifest(manifest), namespace, call);
}

/** As `manifestObjects`, for a manifest that has been parsed. */
export async function placeObjects(
  client: Client,
  named: readonly ManifestObject[],
  namespace: string,
  call: Call = {},
): Promise<ManifestObject[]> {
  const kindOf = servedKinds(client, call);
  const objects = new Map<string, ManifestObject>();
  for (const { namespace: written, ...rest } of named) {
    const isNamespaced = (client.cachedKind(rest.apiVersion, rest.kind) ?? (await kindOf(rest)))?.namespaced ?? true;
    const object = isNamespaced ? { ...rest, namespace: written ?? namespace } : rest;
    const id = objectId(object);
    if (!objects.get(id)?.keep) objects.set(id, object);
  }
  return [...objects.values()];
}

/** Reads the live metadata of each object, in the order of `refs`. Any error but a 403 is thrown. */
export function readObjectStates(
  client: Client,
  release: Key,
  refs: readonly ObjectRef[],
  call: Call = {},
): Promise<ObjectState[]> {
  const kindOf = servedKinds(client, call);
  return inParallel(refs, (ref) =>
    orForbidden(ref, release, async () => {
      const remembered = client.cachedKind(ref.apiVersion, ref.kind);
      const found = await readState(client, remembered, ref, release, call);
      if (found.state !== 'gone') return found;
      // A 404 may only mean that this API version is no longer served, so discovery is asked again.
      const served = await kindOf(ref);
      return isDeepStrictEqual(served, remembered) ? found : readState(client, served, ref, release, call);
    }),
  );
}

/** Deletes the objects that were `present`, if they still are, and returns the state of each afterwards. */
export function removeObjects(
  client: Client,
  states: readonly ObjectState[],
  release: Key,
  call: Call = {},
): Promise<ObjectState[]> {
  const kindOf = servedKinds(client, call);
  return inParallel(states, async (found) => {
    const { ref } = found;
    if (found.state !== 'present') return found;
    if (isNeverDeleted(ref)) return { ref, state: 'kept' };
    return orForbidden(ref, release, async () => {
      const kind = await kindOf(ref);
      if (!kind) return { ref, state: 'gone' };

      const { uid } = found;
      let now: ObjectState = found;
      for (let attempt = 0; attempt < DELETE_ATTEMPTS && now.state === 'present' && now.uid === uid; attempt++) {
        // The UID is not enough as a precondition, because a takeover or a `keep` annotation does not change it.
        const { resourceVersion } = now;
        await client.delete(kind, keyIn(kind, ref), { ...call, uid, resourceVersion, propagation: 'Background' });
        now = await readState(client, kind, ref, release, call);
      }
      return now;
    });
  });
}

async function readState(
  client: Client,
  kind: Kind | undefined,
  ref: ObjectRef,
  release: Key,
  call: Call,
): Promise<ObjectState> {
  return stateOf(ref, kind && (await client.get(metadataOnly(kind), keyIn(kind, ref), call)), release);
}

function stateOf(ref: ObjectRef, live: KubeObject | undefined, release: Key): ObjectState {
  if (!live) return { ref, state: 'gone' };
  const { annotations = {}, finalizers = [], uid, resourceVersion } = live.metadata;
  const by = releaseNamedBy(annotations);
  if (by && formatKey(by) !== formatKey(release)) return { ref, state: 'taken', by };
  if (asksToBeKept(annotations)) return { ref, state: 'kept' };
  if (isTerminating(live)) return { ref, state: 'terminating', finalizers };
  if (!by) return { ref, state: 'unmarked' };
  return { ref, state: 'present', uid, resourceVersion };
}

/** A reference made while its kind was not served has a namespace even if the kind takes none. */
function keyIn(kind: Kind, { namespace, name }: ObjectRef): Key {
  return kind.namespaced ? { namespace, name } : { name };
}

/** Asks once per kind where it is served today. An object outlives the API version that it was made in. */
function servedKinds(client: Client, call: Call = {}): KindOf {
  const known = new Map<string, Promise<Kind | undefined>>();
  return (ref) => {
    const id = `${groupOf(ref)}/${ref.kind}`;
    const kind = known.get(id) ?? client.discoverAnyVersion(groupOf(ref), ref.kind, call);
    known.set(id, kind);
    return kind;
  };
}

async function orForbidden(ref: ObjectRef, release: Key, find: () => Promise<ObjectState>): Promise<ObjectState> {
  try {
    return await find();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    error.message = cleanAnswer(error.message, release, ref);
    if (isForbidden(error)) return failedState(ref, error);
    throw error;
  }
}

/** Starts nothing more after a failure, and throws only when no request is under way, since the caller may hold a lock. */
async function inParallel<T>(items: readonly T[], work: (item: T) => Promise<ObjectState>): Promise<ObjectState[]> {
  const states: ObjectState[] = [];
  const failures: unknown[] = [];
  await pLimit(PARALLEL_REQUESTS).map(items, async (item, index) => {
    try {
      if (failures.length === 0) states[index] = await work(item);
    } catch (error) {
      failures.push(error);
    }
  });
  if (failures.length > 0) throw failures[0];
  return states;
}
