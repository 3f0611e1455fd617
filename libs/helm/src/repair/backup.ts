import { createHash } from 'node:crypto';
import { isAlreadyExists, metadataOnly, Secrets } from '@belay/k8s';
import type { Call, Client, Key, KubeObject } from '@belay/k8s';
import { namespaceOf, storageKey, type Revision } from '../storage/history';

const BACKUPS_PER_RELEASE = 10;
const BACKUP_LIFETIME = 30 * 24 * 3_600_000;

const BACKUP_TYPE = 'belay.dev/backup';
/** Its value tells releases apart, across clusters too. */
const BACKUP_LABEL = 'belay.dev/backup';

/** Where backups are kept. */
export interface Vault {
  client: Client;
  namespace: string;
  /** The cluster of the release, if it is not the vault's own. */
  cluster?: string;
}

/**
 * Copies a revision, exactly as `revision` saw it, or says why not. The name comes from the resourceVersion, so a
 * repair that is repeated after a crash finds its backup and makes no second one.
 */
export async function backUp(
  client: Client,
  revision: Revision,
  vault: Vault,
  call: Call = {},
): Promise<Key | 'changed' | 'gone'> {
  const { release, number, uid, resourceVersion } = revision;
  const secret = await client.get(Secrets, storageKey(revision), call);
  if (secret?.metadata.uid !== uid) return 'gone';
  if (secret.metadata.resourceVersion !== resourceVersion) return 'changed';

  const name = `belay-backup.${release.name}.v${number}.${digest([vault.cluster, uid, resourceVersion]).slice(0, 12)}`;
  const key = { namespace: vault.namespace, name };
  const labels = {
    [BACKUP_LABEL]: digest([vault.cluster, release.namespace, release.name]).slice(0, 40),
    'belay.dev/release-namespace': namespaceOf(release),
    'belay.dev/release-name': release.name,
  };
  // Helm's labels become annotations, by which nothing can select: as labels they would make this a revision.
  const metadata = { ...key, labels, annotations: secret.metadata.labels };
  try {
    await vault.client.create(Secrets, { metadata, type: BACKUP_TYPE, immutable: true, data: secret.data }, call);
  } catch (error) {
    if (!isAlreadyExists(error)) throw error;
  }
  return key;
}

/** Deletes the backups that are too old, or too many for their release. It never deletes those in `spare`. */
export async function pruneBackups(
  { client, namespace }: Vault,
  now: number,
  { spare = [], signal }: Call & { spare?: readonly Key[] } = {},
): Promise<void> {
  const selection = { namespace, labelSelector: BACKUP_LABEL, fieldSelector: `type=${BACKUP_TYPE}`, signal };
  const backups = await client.list(metadataOnly(Secrets), selection);
  for (const { metadata } of expired(backups, now, new Set(spare.map(({ name }) => name)))) {
    await client.delete(metadataOnly(Secrets), metadata, { uid: metadata.uid, signal });
  }
}

export function expired(backups: readonly KubeObject[], now: number, spared: ReadonlySet<string>): KubeObject[] {
  const madeAt = ({ metadata }: KubeObject): number =>
    spared.has(metadata.name) ? Number.MAX_SAFE_INTEGER : Date.parse(metadata.creationTimestamp);
  const counts = new Map<string | undefined, number>();
  return backups
    .toSorted((a, b) => madeAt(b) - madeAt(a))
    .filter((backup) => {
      const release = backup.metadata.labels?.[BACKUP_LABEL];
      const place = (counts.get(release) ?? 0) + 1;
      counts.set(release, place);
      if (spared.has(backup.metadata.name)) return false;
      return place > BACKUPS_PER_RELEASE || now - madeAt(backup) > BACKUP_LIFETIME;
    });
}

function digest(parts: readonly (string | undefined)[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}
