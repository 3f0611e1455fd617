import { ignoring, isAlreadyExists, Secrets, type Client } from '@belay/k8s';
import { HELM_STORAGE_TYPE, storageKey, type Revision } from '../storage/history';
import { backedUpRelease, BACKUP_SELECTION, Backups, isBackupFrom, predates, type BackupStore } from './backup';

/**
 * Stores a deleted revision again, from its newest backup, if there is one. A backup from before `since` may be of an
 * earlier release of that name, and does not count. It overwrites nothing.
 */
export async function restoreRevision(
  client: Client,
  revision: Pick<Revision, 'release' | 'number'>,
  store: BackupStore,
  since: string,
): Promise<void> {
  const backups = await store.client.list(Backups, { ...BACKUP_SELECTION, namespace: store.namespace });
  const [newest] = backups
    .filter((backup) => {
      const { namespace, name } = backedUpRelease(backup) ?? {};
      const isOfRelease = namespace === revision.release.namespace && name === revision.release.name;
      const isOfRevision = backup.metadata.annotations?.version === String(revision.number);
      return isOfRelease && isOfRevision && isBackupFrom(store.cluster, backup) && predates(since, backup);
    })
    .sort((a, b) => Date.parse(b.metadata.creationTimestamp) - Date.parse(a.metadata.creationTimestamp));
  const backup = newest && (await store.client.get(Secrets, newest.metadata));
  if (!backup) return;
  const metadata = { ...storageKey(revision), labels: backup.metadata.annotations };
  const secret = { metadata, type: HELM_STORAGE_TYPE, data: backup.data };
  await client.create(Secrets, secret).catch(ignoring(isAlreadyExists));
}
