import type { Ownership } from '@belay/api';
import { formatKey } from '@belay/k8s';
import { targetOf } from '../record';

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
