import { STORAGE_LABEL, UNINSTALLED_LABEL, type OwnerRef } from '@belay/api';
import type { History, Revision } from '@belay/helm';
import { hashOfNames } from './hash';

/** The value of the owner label. It leaves the UID out, so that an object restored from a backup is still the owner. */
export function ownerHashOf({ kind, namespace, name }: Omit<OwnerRef, 'uid'>): string {
  return hashOfNames(kind, namespace, name);
}

export function storageLabels(values: {
  digest: string;
  owner: string;
  replica: string;
  revision: number;
}): Record<string, string> {
  return {
    [STORAGE_LABEL.digest]: values.digest,
    [STORAGE_LABEL.owner]: values.owner,
    [STORAGE_LABEL.replica]: values.replica,
    [STORAGE_LABEL.revision]: String(values.revision),
  };
}

/** Helm copies labels to later revisions, so a revision is Belay's only if the label has its own number. */
export function isMadeByBelay(revision: Revision): boolean {
  return revision.labels[STORAGE_LABEL.revision] === String(revision.number);
}

/** The digest of the inputs that a revision's objects were made from. Undefined if its labels cannot tell. */
export function digestOf(revision: Revision): string | undefined {
  const isOutdated = revision.labels[STORAGE_LABEL.outdated] === String(revision.number);
  return isMadeByBelay(revision) && !isOutdated ? revision.labels[STORAGE_LABEL.digest] : undefined;
}

/** The revision whose owner label says who owns the release. A person's rollback may carry an earlier owner's. */
export function labelledRevision(history: History): Revision | undefined {
  return history.findLast(isMadeByBelay) ?? history.findLast((revision) => STORAGE_LABEL.owner in revision.labels);
}

export function labelledOwner(history: History): string | undefined {
  return hasNoRelease(history) ? undefined : labelledRevision(history)?.labels[STORAGE_LABEL.owner];
}

/** Whether nothing is stored, or only what `helm uninstall --keep-history` leaves. */
export function hasNoRelease(history: History): boolean {
  const newest = history.at(-1);
  return newest === undefined || newest.status === 'uninstalled';
}

export function isPending(revision: Revision): boolean {
  return revision.status.startsWith('pending-');
}

/** Drops the revisions that `helm uninstall --keep-history` left and that Belay then installed over. */
export function sinceInstall(history: History): History {
  return history.slice(history.findLastIndex(({ labels, number }) => labels[UNINSTALLED_LABEL] === String(number)) + 1);
}

export function reachedDeployed(history: History): boolean {
  return sinceInstall(history).some(({ status }) => status === 'deployed' || status === 'superseded');
}

/** Whether the release was ever deployed. An uninstall overwrites the status that would tell, so it counts as a yes. */
export function hasWorked(history: History): boolean {
  return reachedDeployed(history) || history.at(-1)?.status === 'uninstalling';
}

/** Returns 0 if nothing is stored. */
export function newestNumber(history: History): number {
  return history.at(-1)?.number ?? 0;
}

/** Only a late write leaves two revisions deployed. The live objects may then be those of either. */
export function isDeployedTwice(history: History): boolean {
  return history.filter(({ status }) => status === 'deployed').length > 1;
}

export function isInSync(history: History, digest: string): boolean {
  const newest = history.at(-1);
  if (newest?.status !== 'deployed' || isDeployedTwice(history)) return false;
  return digestOf(newest) === digest;
}
