import { STORAGE_LABEL, type Ownership } from '@belay/api';
import { HelmReleases } from '@belay/flux';
import type { History } from '@belay/helm';
import { formatKey } from '@belay/k8s';
import { targetOf } from '../record';
import { isMadeByBelay } from '../storage-labels';

/** Whether the record's owner, or an orphan's last owner, is a HelmRelease. */
export function isOfFlux({ spec }: Ownership): boolean {
  return spec.owner.kind === HelmReleases.kind;
}

export function isHeldByFlux(record: Ownership | undefined): boolean {
  return record !== undefined && isOfFlux(record) && record.spec.phase !== 'Orphaned';
}

/**
 * Removes the owner label from the revisions up to Flux's last. Helm copies Belay's labels to Flux's revisions, and in
 * the mode `observe` Belay may not remove them from storage, so they would name a Release that owns nothing.
 */
export function withoutStaleOwnerLabels(history: History, record: Ownership | undefined): History {
  const last = lastRevisionOfFlux(history, record);
  const end = history.findIndex(({ uid }) => uid === last);
  if (end < 0) return history;
  return history.map((revision, at) => {
    const { [STORAGE_LABEL.owner]: _, ...labels } = revision.labels;
    return at <= end ? { ...revision, labels } : revision;
  });
}

/** Returns the UID of that revision's Secret, because revision numbers start again after an uninstall. */
export function lastRevisionOfFlux(history: History, record: Ownership | undefined): string | undefined {
  const newest = history.at(-1);
  return record && isOfFlux(record) && newest && !isMadeByBelay(newest) ? newest.uid : record?.spec.fluxRevision;
}

/**
 * Whether `other` has deployed the objects that `record` lists, from a history in another namespace. Flux need not keep
 * a history beside its objects, so a release that moves between Flux and Belay can have two records.
 */
export function hasMovedTo(record: Ownership, other: Ownership): boolean {
  const { phase, release, scope, inventory } = other.spec;
  return (
    phase !== 'Orphaned' &&
    (inventory?.objects.length ?? 0) > 0 &&
    release.cluster === record.spec.release.cluster &&
    (scope === undefined || scope === record.spec.scope) &&
    release.namespace !== record.spec.release.namespace &&
    formatKey(targetOf(other)) === formatKey(targetOf(record))
  );
}
