import { STORAGE_LABEL, type Ownership } from '@belay/api';
import { HelmReleases } from '@belay/flux';
import type { History } from '@belay/helm';
import { isMadeByBelay } from '../storage-labels';

/** The record's owner is a HelmRelease, or was one. */
export function isOfFlux({ spec }: Ownership): boolean {
  return spec.owner.kind === HelmReleases.kind;
}

export function isHeldByFlux(record: Ownership | undefined): boolean {
  return record !== undefined && isOfFlux(record) && record.spec.phase !== 'Orphaned';
}

/**
 * Helm copies our labels to Flux's revisions, and in `observe` Belay may not take them off. So the record says that
 * Flux has had the release, and whoever asks whose it is reads the history through this.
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

/** By the UID of its Secret: numbers start again after an uninstall. */
export function lastRevisionOfFlux(history: History, record: Ownership | undefined): string | undefined {
  const newest = history.at(-1);
  return record && isOfFlux(record) && newest && !isMadeByBelay(newest) ? newest.uid : record?.spec.fluxRevision;
}
