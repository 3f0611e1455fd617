import { isDeepStrictEqual } from 'node:util';
import { KEPT_ANNOTATION, type Cause } from '@belay/api';
import {
  ApiError,
  isForbidden,
  isTerminating,
  metadataOnly,
  type Call,
  type Client,
  type Key,
  type Kind,
  type KubeObject,
  type ObjectRef,
} from '@belay/k8s';
import pLimit from 'p-limit';
import { cleanAnswer } from '../messages/failure';
import { causeOfError } from '../messages/missing-right';
import { asksToBeKept, groupOf, isNeverDeleted, objectId } from './identity';
import { parseManifest, type ManifestObject } from './manifest';

const PARALLEL_REQUESTS = 8;
/** An object whose controller writes its status can change between our read and our delete. */
const DELETE_ATTEMPTS = 5;

/** What became of one object that a release listed. */
export type ObjectState = { ref: ObjectRef } & (
  | { state: 'gone' }
  | { state: 'present'; uid: string; resourceVersion: string }
  | { state: 'terminating'; finalizers: string[] }
  | { state: 'kept' }
  | { state: 'taken'; by: Key }
  | { state: 'unmarked' }
  | { state: 'denied'; message: string; cause: Cause }
);

type KindOf = (ref: ObjectRef) => Promise<Kind | undefined>;

/** The objects of a manifest, each once, where Helm puts them: in `namespace` unless they name or need none. */
export async function manifestObjects(
  client: Client,
  manifest: string,
  namespace: string,
  call: Call = {},
): Promise<ManifestObject[]> {
  const kindOf = servedKinds(client, call);
  const objects = new Map<string, ManifestObject>();
  for (const { namespace: written, ...rest } of parseManifest(manifest)) {
    const isNamespaced = (client.remembered(rest.apiVersion, rest.kind) ?? (await kindOf(rest)))?.namespaced ?? true;
    const object = isNamespaced ? { ...rest, namespace: written ?? namespace } : rest;
    const id = objectId(object);
    if (!objects.get(id)?.keep) objects.set(id, object);
  }
  return [...objects.values()];
}

/** Looks each object up, live and without its contents. The findings are in the order of `refs`. */
export function readObjectStates(
  client: Client,
  release: Key,
  refs: readonly ObjectRef[],
  call: Call = {},
): Promise<ObjectState[]> {
  const kindOf = servedKinds(client, call);
  return inParallel(refs, (ref) =>
    orDenied(ref, release, async () => {
      const usual = client.remembered(ref.apiVersion, ref.kind);
      const finding = await look(client, usual, ref, release, call);
      if (finding.state !== 'gone') return finding;
      // Only today's discovery can tell an object that is gone from one whose version is.
      const served = await kindOf(ref);
      return isDeepStrictEqual(served, usual) ? finding : look(client, served, ref, release, call);
    }),
  );
}

/** Deletes the objects found `present`, if they still are, and returns what each is afterwards. */
export function removeObjects(
  client: Client,
  findings: readonly ObjectState[],
  release: Key,
  call: Call = {},
): Promise<ObjectState[]> {
  const kindOf = servedKinds(client, call);
  return inParallel(findings, async (finding) => {
    const { ref } = finding;
    if (finding.state !== 'present') return finding;
    if (isNeverDeleted(ref)) return { ref, state: 'kept' };
    return orDenied(ref, release, async () => {
      const kind = await kindOf(ref);
      if (!kind) return { ref, state: 'gone' };

      const { uid } = finding;
      let now: ObjectState = finding;
      for (let attempt = 0; attempt < DELETE_ATTEMPTS && now.state === 'present' && now.uid === uid; attempt++) {
        // The resourceVersion too: a takeover or a `keep` leaves the UID as it is.
        const { resourceVersion } = now;
        await client.delete(kind, keyIn(kind, ref), { ...call, uid, resourceVersion, propagation: 'Background' });
        now = await look(client, kind, ref, release, call);
      }
      return now;
    });
  });
}

async function look(
  client: Client,
  kind: Kind | undefined,
  ref: ObjectRef,
  release: Key,
  call: Call,
): Promise<ObjectState> {
  return judge(ref, kind && (await client.get(metadataOnly(kind), keyIn(kind, ref), call)), release);
}

function judge(ref: ObjectRef, live: KubeObject | undefined, release: Key): ObjectState {
  if (!live) return { ref, state: 'gone' };
  const { annotations = {}, finalizers = [], uid, resourceVersion } = live.metadata;
  const name = annotations['meta.helm.sh/release-name'];
  const namespace = annotations['meta.helm.sh/release-namespace'];

  if (name && namespace && (name !== release.name || namespace !== release.namespace)) {
    return { ref, state: 'taken', by: { namespace, name } };
  }
  if (asksToBeKept(annotations) && !(KEPT_ANNOTATION in annotations)) return { ref, state: 'kept' };
  if (isTerminating(live)) return { ref, state: 'terminating', finalizers };
  if (!name || !namespace) return { ref, state: 'unmarked' };
  return { ref, state: 'present', uid, resourceVersion };
}

/** A reference made while its kind was not served has a namespace even if the kind takes none. */
export function keyIn(kind: Kind, { namespace, name }: ObjectRef): Key {
  return kind.namespaced ? { namespace, name } : { name };
}

/** Asks once per kind where it is served today. An object outlives the API version that it was made in. */
export function servedKinds(client: Client, call: Call = {}): KindOf {
  const known = new Map<string, Promise<Kind | undefined>>();
  return (ref) => {
    const id = `${groupOf(ref)}/${ref.kind}`;
    const kind = known.get(id) ?? client.discoverAnyVersion(groupOf(ref), ref.kind, call);
    known.set(id, kind);
    return kind;
  };
}

async function orDenied(ref: ObjectRef, release: Key, find: () => Promise<ObjectState>): Promise<ObjectState> {
  try {
    return await find();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    error.message = cleanAnswer(error.message, release, ref);
    if (isForbidden(error)) return { ref, state: 'denied', message: error.message, cause: causeOfError(error, ref) };
    throw error;
  }
}

/** After a failure it starts nothing more, and throws only once no request is under way: the caller may hold a lock. */
async function inParallel<T>(items: readonly T[], work: (item: T) => Promise<ObjectState>): Promise<ObjectState[]> {
  const findings: ObjectState[] = [];
  const failures: unknown[] = [];
  await pLimit(PARALLEL_REQUESTS).map(items, async (item, index) => {
    try {
      if (failures.length === 0) findings[index] = await work(item);
    } catch (error) {
      failures.push(error);
    }
  });
  if (failures.length > 0) throw failures[0];
  return findings;
}
