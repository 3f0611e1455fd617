import { createHash } from 'node:crypto';
import {
  ignoring,
  isAlreadyExists,
  metadataOnly,
  Secrets,
  withMetadata,
  type Call,
  type Client,
  type Edit,
  type Key,
  type KubeObject,
  type OwnerReference,
} from '@belay/k8s';
import { namespaceOf, storageKey, type History, type Revision } from '../storage/history';

const BACKUPS_PER_RELEASE = 10;
const BACKUP_LIFETIME = 30 * 24 * 3_600_000;

const BACKUP_TYPE = 'belay.dev/backup';
/** The value of this label identifies the release, including its cluster. */
const BACKUP_LABEL = 'belay.dev/backup';
const NAMESPACE_LABEL = 'belay.dev/release-namespace';
const NAME_LABEL = 'belay.dev/release-name';

/** Backups without their contents, when read with `BACKUP_SELECTION`. */
export const Backups = metadataOnly(Secrets);
export const BACKUP_SELECTION = { labelSelector: BACKUP_LABEL, fieldSelector: `type=${BACKUP_TYPE}` };

/** Where backups are kept. */
export interface BackupStore {
  client: Client;
  namespace: string;
  /** The cluster of the release, if the backups are kept in another. */
  cluster?: string;
  /**
   * Objects that the release's uninstall deletes, so that the backups are garbage-collected with them. They can only be
   * set for backups in the release's own namespace.
   */
  owners?: OwnerReference[];
}

/**
 * Copies a revision, exactly as `revision` saw it, or says why not. The name comes from the resourceVersion, so a
 * repair that is repeated after a crash finds its backup and makes no second one.
 */
export async function backUp(
  client: Client,
  revision: Revision,
  store: BackupStore,
  call: Call = {},
): Promise<Key | 'changed' | 'gone'> {
  const { release, number, uid, resourceVersion } = revision;
  const secret = await client.get(Secrets, storageKey(revision), call);
  if (secret?.metadata.uid !== uid) return 'gone';
  if (secret.metadata.resourceVersion !== resourceVersion) return 'changed';

  const name = `belay-backup.${release.name}.v${number}.${digest([store.cluster, uid, resourceVersion]).slice(0, 12)}`;
  const key = { namespace: store.namespace, name };
  const labels = {
    [BACKUP_LABEL]: releaseDigest(store.cluster, release),
    [NAMESPACE_LABEL]: namespaceOf(release),
    [NAME_LABEL]: release.name,
  };
  // Helm's labels are stored as annotations. As labels, they would make Helm take the backup for a revision.
  const metadata = { ...key, labels, annotations: secret.metadata.labels, ownerReferences: store.owners };
  const backup = { metadata, type: BACKUP_TYPE, immutable: true, data: secret.data };
  await store.client.create(Secrets, backup, call).catch(ignoring(isAlreadyExists));
  return key;
}

/** Deletes the backups that are too old, or too many for their release. It never deletes those in `keep`. */
export async function pruneBackups(
  { client, namespace }: BackupStore,
  now: number,
  { keep = [], signal }: Call & { keep?: readonly Key[] } = {},
): Promise<void> {
  const backups = await client.list(Backups, { ...BACKUP_SELECTION, namespace, signal });
  for (const { metadata } of expired(backups, now, new Set(keep.map(({ name }) => name)))) {
    await client.delete(Backups, metadata, { uid: metadata.uid, signal });
  }
}

export function expired(backups: readonly KubeObject[], now: number, kept: ReadonlySet<string>): KubeObject[] {
  const madeAt = ({ metadata }: KubeObject): number =>
    kept.has(metadata.name) ? Number.MAX_SAFE_INTEGER : Date.parse(metadata.creationTimestamp);
  const counts = new Map<string | undefined, number>();
  return backups
    .toSorted((a, b) => madeAt(b) - madeAt(a))
    .filter((backup) => {
      const release = backup.metadata.labels?.[BACKUP_LABEL];
      const place = (counts.get(release) ?? 0) + 1;
      counts.set(release, place);
      if (kept.has(backup.metadata.name)) return false;
      return place > BACKUPS_PER_RELEASE || now - madeAt(backup) > BACKUP_LIFETIME;
    });
}

/** The namespace and name of the release that a backup is of. */
export function backedUpRelease({ metadata: { labels = {} } }: KubeObject): Required<Key> | undefined {
  const [namespace, name] = [labels[NAMESPACE_LABEL], labels[NAME_LABEL]];
  return namespace && name ? { namespace, name } : undefined;
}

/** Whether a backup's release is in `cluster`. Undefined stands for the cluster that holds the backup. */
export function isBackupFrom(cluster: string | undefined, backup: KubeObject): boolean {
  const release = backedUpRelease(backup);
  return release !== undefined && backup.metadata.labels?.[BACKUP_LABEL] === releaseDigest(cluster, release);
}

/**
 * Whether `belay doctor` left a backup in its release's namespace without owners, so that it would outlive the release.
 */
export function needsOwners(backup: KubeObject): boolean {
  const { namespace, ownerReferences = [] } = backup.metadata;
  return (
    ownerReferences.length === 0 && backedUpRelease(backup)?.namespace === namespace && isBackupFrom(undefined, backup)
  );
}

/** Whether an object existed when a backup was made, and so does not belong to a later install under the same name. */
export function predates(creationTimestamp: string, backup: KubeObject): boolean {
  return Date.parse(creationTimestamp) <= Date.parse(backup.metadata.creationTimestamp);
}

/** Whether a history is the one that a backup was taken from, as far as it shows. A later install starts at 1 again. */
export function continuesFrom(backup: KubeObject, [oldest]: History): boolean {
  return oldest !== undefined && (oldest.number > 1 || predates(oldest.createdAt, backup));
}

/** Helm rewrites a revision's Secret in place, so its UID lasts until it leaves the history. */
export function revisionsAsOwners(history: History): OwnerReference[] {
  return history.map((revision) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    name: storageKey(revision).name,
    uid: revision.uid,
  }));
}

/** Gives a backup its owners, or deletes it if there are none. */
export async function ownOrDelete(
  client: Client,
  backup: KubeObject,
  ownerReferences: OwnerReference[],
  call: Call = {},
): Promise<void> {
  const addOwners: Edit<KubeObject> = (live) =>
    needsOwners(live) ? withMetadata(live, { ownerReferences }) : undefined;
  if (ownerReferences.length > 0) await client.patch(Backups, backup, addOwners, call);
  else await client.delete(Backups, backup.metadata, { ...call, uid: backup.metadata.uid });
}

function releaseDigest(cluster: string | undefined, { namespace, name }: Key): string {
  return digest([cluster, namespace, name]).slice(0, 40);
}

function digest(parts: readonly (string | undefined)[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}
