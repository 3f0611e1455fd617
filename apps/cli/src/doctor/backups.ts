import { HelmReleases, type HelmRelease } from '@belay/flux';
import {
  backedUpRelease,
  BACKUP_SELECTION,
  Backups,
  continuesFrom,
  needsOwners,
  ownOrDelete,
  predates,
  readHistory,
  revisionsAsOwners,
  type History,
} from '@belay/helm';
import { formatKey, messageOf, type Client, type KubeObject, type OwnerReference } from '@belay/k8s';
import type { Session } from '../cluster';
import { warn } from '../terminal/output';
import { listReleaseObjects } from './objects';
import type { NamespacedName } from './storage';

/**
 * The owners of a backup, with which it is garbage-collected so that a plain `helm uninstall` leaves no values behind:
 * the revisions that a repair leaves or, if it leaves none, the release's objects. Where those are in another
 * namespace, its HelmRelease will do.
 */
export async function ownersOfBackups(
  client: Client,
  release: NamespacedName,
  left: History,
  helmRelease: HelmRelease | undefined,
): Promise<OwnerReference[]> {
  if (left.length > 0) return revisionsAsOwners(left);
  const objects = await objectsAsOwners(client, release, () => true);
  if (objects.length > 0 || helmRelease?.metadata.namespace !== release.namespace) return objects;
  const { name, uid } = helmRelease.metadata;
  return [{ apiVersion: HelmReleases.apiVersion, kind: HelmReleases.kind, name, uid }];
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
  release: NamespacedName,
  counts: (object: KubeObject) => boolean,
): Promise<OwnerReference[]> {
  const labels = { 'app.kubernetes.io/managed-by': 'Helm' };
  const { objects } = await listReleaseObjects(client, { namespace: release.namespace, labels });
  return objects
    .filter((object) => formatKey(object.release) === formatKey(release) && counts(object))
    .map(({ ref: { apiVersion, kind, name }, metadata: { uid } }) => ({ apiVersion, kind, name, uid }));
}
