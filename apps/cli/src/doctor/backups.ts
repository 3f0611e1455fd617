import { asksToBeKept, backedUpRelease, BACKUP_SELECTION, Backups, continuesFrom, needsOwners } from '@belay/helm';
import { ownOrDelete, predates, readHistory, revisionsAsOwners, type History } from '@belay/helm';
import { formatKey, messageOf, metadataOnly, type Client, type KubeObject, type OwnerReference } from '@belay/k8s';
import { ifReadable, type Session } from '../cluster';
import { warn } from '../terminal/output';
import type { ReleaseKey } from './storage';

/** Nearly every chart has one of these. */
const USUAL_KINDS = [
  ['v1', 'ConfigMap'],
  ['v1', 'Secret'],
  ['v1', 'Service'],
  ['v1', 'ServiceAccount'],
  ['apps/v1', 'Deployment'],
  ['apps/v1', 'StatefulSet'],
  ['apps/v1', 'DaemonSet'],
  ['batch/v1', 'CronJob'],
] as const;

/**
 * What a backup is to go with, so that a plain `helm uninstall` leaves no values behind: the revisions that a repair
 * leaves or, if it leaves none, the release's objects.
 */
export async function ownersOfBackups(client: Client, release: ReleaseKey, left: History): Promise<OwnerReference[]> {
  return left.length > 0 ? revisionsAsOwners(left) : objectsAsOwners(client, release, () => true);
}

/** Gives owners to the backups that have none, and deletes those whose release is gone. It only warns if it cannot. */
export async function tidyBackups({ client, scope }: Session, name: string | undefined): Promise<void> {
  try {
    const backups = await client.list(Backups, { ...BACKUP_SELECTION, namespace: scope });
    for (const backup of backups.filter(needsOwners)) {
      const release = backedUpRelease(backup);
      if (!release || (name ?? release.name) !== release.name) continue;
      const history = await readHistory(client, release);
      const owners = continuesFrom(backup, history)
        ? revisionsAsOwners(history)
        : await objectsAsOwners(client, release, ({ metadata }) => predates(metadata.creationTimestamp, backup));
      await ownOrDelete(client, backup, owners);
      if (owners.length === 0) warn(`Deleted the backup ${formatKey(backup.metadata)}, as its release is uninstalled.`);
    }
  } catch (error) {
    warn(`Cannot delete the backups of uninstalled releases: ${messageOf(error)}`);
  }
}

/** Without a manifest to read, a release's objects are found by the label and annotations that Helm puts on them. */
async function objectsAsOwners(
  client: Client,
  { namespace, name }: ReleaseKey,
  counts: (object: KubeObject) => boolean,
): Promise<OwnerReference[]> {
  const owners: OwnerReference[] = [];
  for (const [apiVersion, kind] of USUAL_KINDS) {
    const served = await client.discover(apiVersion, kind);
    const labels = { 'app.kubernetes.io/managed-by': 'Helm' };
    const objects = served && (await ifReadable(client.list(metadataOnly(served), { namespace, labels })));
    for (const { metadata } of objects?.filter(counts) ?? []) {
      const { annotations = {}, uid } = metadata;
      const isOwn =
        annotations['meta.helm.sh/release-name'] === name &&
        annotations['meta.helm.sh/release-namespace'] === namespace;
      if (isOwn && !asksToBeKept(annotations)) owners.push({ apiVersion, kind, name: metadata.name, uid });
    }
  }
  return owners;
}
