import {
  formatKey,
  objectMetaSchema,
  Secrets,
  unlessChanged,
  withMetadata,
  type Call,
  type Client,
  type Kind,
  type KubeObject,
} from '@belay/k8s';
import * as z from 'zod';
import { inTurn } from '../budget';
import type { ManifestObject } from '../objects/items';
import { crdNamesIn, parseManifests } from '../objects/manifest';
import { placeObjects } from '../objects/states';
import { amend, crdFilesOf, pack, subchartsOf, toPayload, whileUnpacked, type Amendment, type Payload } from './codec';
import { HelmStorage, storageKey, type Revision } from './history';
import { TooLarge, Undecodable } from './json';
import {
  packWithState,
  parseRelease,
  parseState,
  parseTexts,
  type RevisionState,
  type RevisionTexts,
  type StoredRelease,
} from './release';

const storedSecretSchema = z.object({
  metadata: objectMetaSchema,
  data: z.object({ release: z.string().optional() }).optional(),
});

type StoredSecret = z.infer<typeof storedSecretSchema>;

const StoredSecrets: Kind<StoredSecret> = { ...Secrets, schema: storedSecretSchema };

export type PayloadRead =
  | { state: 'read'; payload: Payload; resourceVersion: string }
  | { state: 'gone' }
  | { state: 'undecodable'; cause: string; isTooLarge?: true };

/** What the API server allows in a Secret. */
const MAX_SECRET_BYTES = 2 ** 20;
const MAX_PRELOADED_BYTES = 2 ** 16;

/** The Secrets that `preloadRevision` read. They hold the user's values, so they are kept out of the Revision. */
const preloaded = new WeakMap<Revision, StoredSecret>();

/** Reads what a revision holds now, which is newer than `revision` if the resourceVersions differ. */
export function readPayload(client: Client, revision: Revision, call: Call = {}): Promise<PayloadRead> {
  return withPayload(client, revision, call, (read) => read);
}

/**
 * As `readPayload`, for work that needs the manifest for a while. The payload counts against the process's memory until
 * `work` ends, so that must make no request and read no other revision.
 */
export async function withPayload<T>(
  client: Client,
  revision: Revision,
  { signal }: Call,
  work: (read: PayloadRead) => Promise<T> | T,
): Promise<T> {
  const secret = await readSecret(client, revision, { signal });
  if (!secret) return work({ state: 'gone' });
  const { namespace, resourceVersion } = secret.metadata;
  try {
    return await whileUnpacked(secret.data?.release, { namespace, signal }, async (json) =>
      work({ state: 'read', payload: await inTurn(() => toPayload(json)), resourceVersion }),
    );
  } catch (error) {
    if (!(error instanceof Undecodable)) throw error;
    return work({ state: 'undecodable', cause: error.message, ...(error instanceof TooLarge && { isTooLarge: true }) });
  }
}

/** The objects that a revision's manifest or its hooks name. Undefined if it is gone or cannot be decoded. */
export async function readStoredObjects(
  client: Client,
  revision: Revision,
  part: 'manifest' | 'hooks',
  { namespace = revision.release.namespace ?? '', signal }: Call & { namespace?: string } = {},
): Promise<ManifestObject[] | undefined> {
  const named = await withPayload(client, revision, { signal }, (read) => {
    if (read.state !== 'read') return undefined;
    return parseManifests((part === 'manifest' ? [read.payload] : read.payload.hooks).map(({ manifest }) => manifest));
  });
  return named && placeObjects(client, named, namespace, { signal });
}

/** The names of the CRDs in `crds/` of a revision's chart, without those of its subcharts. */
export async function readStoredCrds(client: Client, revision: Revision, call: Call = {}): Promise<string[]> {
  return (await readPart(client, revision, call, crdFilesOf, crdNamesIn)) ?? [];
}

/** The names of the subcharts, which is all that Helm stores of them. */
export async function readSubcharts(client: Client, revision: Revision, call: Call = {}): Promise<string[]> {
  return (await readPart(client, revision, call, subchartsOf, (names) => names)) ?? [];
}

/** Runs `work` on the whole revision, if it is there and can be decoded. `work` is bound as that of `withPayload` is. */
export function withRelease<T>(
  client: Client,
  revision: Revision,
  call: Call,
  work: (release: StoredRelease) => Promise<T> | T,
): Promise<T | undefined> {
  return readPart(client, revision, call, parseRelease, work);
}

/** The whole revision, for a program that holds only one at a time. A controller uses `withRelease`. */
export function readRelease(client: Client, revision: Revision, call: Call = {}): Promise<StoredRelease | undefined> {
  return withRelease(client, revision, call, (release) => release);
}

export function readTexts(client: Client, revision: Revision, call: Call = {}): Promise<RevisionTexts | undefined> {
  return readPart(client, revision, call, parseTexts, (texts) => texts);
}

/** What `pick` takes from a revision's status and hooks, if it is there and can be decoded. */
export function readState<T>(
  client: Client,
  revision: Revision,
  call: Call,
  pick: (state: RevisionState) => T,
): Promise<T | undefined> {
  return readPart(client, revision, call, parseState, pick);
}

async function readPart<Part, T>(
  client: Client,
  revision: Revision,
  { signal }: Call,
  parse: (json: Buffer) => Part,
  work: (part: Part) => Promise<T> | T,
): Promise<T | undefined> {
  const secret = await readSecret(client, revision, { signal });
  if (!secret) return undefined;
  try {
    const where = { namespace: secret.metadata.namespace, signal };
    return await whileUnpacked(secret.data?.release, where, async (json) => work(await inTurn(() => parse(json))));
  } catch (error) {
    if (error instanceof Undecodable) return undefined;
    throw error;
  }
}

/** Adds labels. They are the only metadata that survives Helm's next write of the Secret. */
export async function labelRevision(
  client: Client,
  revision: Revision,
  labels: Record<string, string>,
  call: Call = {},
): Promise<'written' | 'unchanged' | 'gone'> {
  const { uid, resourceVersion, createdAt } = revision;
  const known: KubeObject = {
    metadata: { ...storageKey(revision), uid, resourceVersion, creationTimestamp: createdAt, labels: revision.labels },
  };
  const { outcome } = await client.patch(HelmStorage, known, (live) => withLabels(live, labels), call);
  return outcome;
}

/**
 * Changes a revision in place, only if nobody has written it since `revision` was read. A status goes into payload
 * and label in one write. Every other byte of the payload stays. Throws if the payload cannot be decoded.
 */
export async function amendRevision(
  client: Client,
  revision: Revision,
  change: Amendment,
  call: Call = {},
): Promise<'written' | 'unchanged' | 'changed' | 'gone'> {
  const isAsSeen = ({ metadata }: KubeObject): boolean => metadata.resourceVersion === revision.resourceVersion;
  const secret = await readSecret(client, revision, call);
  if (!secret) return 'gone';
  if (!isAsSeen(secret)) return 'changed';

  const amended = withLabels(await withAmendment(secret, change), change.status ? { status: change.status } : {});
  const written = await client.patch(StoredSecrets, secret, unlessChanged(amended), call);
  return written.outcome === 'unchanged' && !isAsSeen(written.object) ? 'changed' : written.outcome;
}

/** As `amendRevision`, for any change to the revision's status and hooks. */
export async function rewriteRevision(
  client: Client,
  revision: Revision,
  change: (state: RevisionState) => RevisionState,
  labels: Record<string, string>,
  call: Call = {},
): Promise<'written' | 'changed'> {
  const secret = await readSecret(client, revision, call);
  if (secret?.metadata.resourceVersion !== revision.resourceVersion) return 'changed';
  const where = { namespace: secret.metadata.namespace, signal: call.signal };
  const { status, data } = await whileUnpacked(secret.data?.release, where, async (json) => {
    const state = await inTurn(() => change(parseState(json)));
    return { status: state.info.status, data: await packWithState(json, state) };
  });
  // A Secret that someone else has filled to its limit must still be superseded and uninstalled, so its label says that.
  const release = Buffer.byteLength(data, 'base64') <= MAX_SECRET_BYTES ? data : secret.data?.release;
  const wanted = withLabels({ ...secret, data: { release } }, { ...labels, status });
  const written = await client.patch(StoredSecrets, secret, unlessChanged(wanted), call);
  if (written.outcome === 'gone') return 'changed';
  // If only the label was to change, the payload cannot show whether someone else wrote first.
  const isStored = written.object.data?.release === release && written.object.metadata.labels?.['status'] === status;
  return isStored ? 'written' : 'changed';
}

/** Deletes a revision's Secret, only if nobody has written it since `revision` was read. */
export async function deleteRevision(
  client: Client,
  revision: Revision,
  call: Call = {},
): Promise<'deleted' | 'changed' | 'gone'> {
  const { uid, resourceVersion } = revision;
  const key = storageKey(revision);
  const outcome = await client.remove(HelmStorage, key, { ...call, uid, resourceVersion });
  if (outcome !== 'terminating') return outcome;
  // Helm still sees a Secret that is terminating.
  const left = await client.get(HelmStorage, key, call);
  if (left?.metadata.uid !== uid) return 'deleted';
  const finalizers = left.metadata.finalizers?.join(', ');
  throw new Error(
    `Helm's Secret ${formatKey(key)} was deleted, but is held by the finalizer ${finalizers}. Remove that.`,
  );
}

/**
 * Reads the revision's Secret once, for a caller that needs several parts of it. A read through the returned value
 * makes no request, unless the Secret is too large to hold in memory. It shows the Secret as it was at this call, even
 * after a write. A copy of the returned value is not preloaded.
 */
export async function preloadRevision(client: Client, revision: Revision, call: Call = {}): Promise<Revision> {
  const secret = await readSecret(client, revision, call);
  const loaded = { ...revision };
  if (secret && (secret.data?.release?.length ?? 0) <= MAX_PRELOADED_BYTES) preloaded.set(loaded, secret);
  return loaded;
}

/** A Secret of the same name with another UID belongs to a later install. */
async function readSecret(client: Client, revision: Revision, call: Call): Promise<StoredSecret | undefined> {
  const secret = preloaded.get(revision) ?? (await client.get(StoredSecrets, storageKey(revision), call));
  return secret?.metadata.uid === revision.uid ? secret : undefined;
}

async function withAmendment(secret: StoredSecret, change: Amendment): Promise<StoredSecret> {
  try {
    return await whileUnpacked(secret.data?.release, secret.metadata, async (json) => {
      const amended = await amend(json, change);
      return amended === json ? secret : { ...secret, data: { release: await pack([amended]) } };
    });
  } catch (error) {
    if (!(error instanceof Undecodable)) throw error;
    throw new Error(`Helm's Secret ${formatKey(secret.metadata)} cannot be amended: ${error.message}.`, {
      cause: error,
    });
  }
}

function withLabels<T extends KubeObject>(object: T, labels: Record<string, string>): T {
  return withMetadata(object, { labels: { ...object.metadata.labels, ...labels } });
}
