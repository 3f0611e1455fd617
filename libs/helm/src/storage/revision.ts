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
import { crdNamesIn } from '../objects/manifest';
import { amend, crdFilesOf, pack, toPayload, Undecodable, unpack, type Amendment, type Payload } from './codec';
import { HelmStorage, storageKey, type Revision } from './history';
import { packRelease, parseRelease, type StoredRelease } from './release';

const storedSecretSchema = z.object({
  metadata: objectMetaSchema,
  data: z.object({ release: z.string().optional() }).optional(),
});

type StoredSecret = z.infer<typeof storedSecretSchema>;

const StoredSecrets: Kind<StoredSecret> = { ...Secrets, schema: storedSecretSchema };

export type PayloadRead =
  | { state: 'read'; payload: Payload; resourceVersion: string }
  | { state: 'gone' }
  | { state: 'undecodable'; cause: string };

/** Reads what a revision holds now, which is newer than `revision` if the resourceVersions differ. */
export async function readPayload(client: Client, revision: Revision, call: Call = {}): Promise<PayloadRead> {
  const secret = await readSecret(client, revision, call);
  if (!secret) return { state: 'gone' };
  try {
    const payload = toPayload(await unpack(secret.data?.release));
    return { state: 'read', payload, resourceVersion: secret.metadata.resourceVersion };
  } catch (error) {
    if (error instanceof Undecodable) return { state: 'undecodable', cause: error.message };
    throw error;
  }
}

/** The names of the CRDs in `crds/` of a revision's chart, without those of its subcharts. */
export async function readStoredCrds(client: Client, revision: Revision, call: Call = {}): Promise<string[]> {
  return crdNamesIn((await readPart(client, revision, crdFilesOf, call)) ?? []);
}

/** The whole revision, if it is there and can be decoded. */
export function readRelease(
  client: Client,
  revision: Revision,
  { signal }: Call = {},
): Promise<StoredRelease | undefined> {
  return readPart(client, revision, parseRelease, { signal });
}

async function readPart<T>(
  client: Client,
  revision: Revision,
  pick: (json: string) => T,
  call: Call,
): Promise<T | undefined> {
  const secret = await readSecret(client, revision, call);
  try {
    return secret && pick(await unpack(secret.data?.release));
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

/** As `amendRevision`, for a change to any part of the revision. */
export async function rewriteRevision(
  client: Client,
  revision: Revision,
  change: (release: StoredRelease) => StoredRelease,
  labels: Record<string, string>,
  call: Call = {},
): Promise<'written' | 'changed'> {
  const secret = await readSecret(client, revision, call);
  if (secret?.metadata.resourceVersion !== revision.resourceVersion) return 'changed';
  const release = change(parseRelease(await unpack(secret.data?.release)));
  const wanted = withLabels(
    { ...secret, data: { release: await packRelease(release) } },
    { ...labels, status: release.info.status },
  );
  const written = await client.patch(StoredSecrets, secret, unlessChanged(wanted), call);
  const isStored = written.outcome !== 'gone' && written.object.data?.release === wanted.data.release;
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
  const outcome = await client.delete(HelmStorage, key, { ...call, uid, resourceVersion });
  // Helm still sees a Secret that is terminating.
  const left = outcome === 'deleted' ? await client.get(HelmStorage, key, call) : undefined;
  if (left?.metadata.uid !== uid) return outcome;
  const finalizers = left.metadata.finalizers?.join(', ');
  throw new Error(
    `Helm's Secret ${formatKey(key)} was deleted, but is held by the finalizer ${finalizers}. Remove that.`,
  );
}

/** A Secret of the same name with another UID belongs to a later install. */
async function readSecret(client: Client, revision: Revision, call: Call): Promise<StoredSecret | undefined> {
  const secret = await client.get(StoredSecrets, storageKey(revision), call);
  return secret?.metadata.uid === revision.uid ? secret : undefined;
}

async function withAmendment(secret: StoredSecret, change: Amendment): Promise<StoredSecret> {
  try {
    const json = await unpack(secret.data?.release);
    const amended = amend(json, change);
    return amended === json ? secret : { ...secret, data: { release: await pack(amended) } };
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
