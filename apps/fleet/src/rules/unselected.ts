// What becomes of a Release whose cluster the set no longer selects.
import { SET_ANNOTATION } from '@belay/api';
import { isTerminating } from '@belay/k8s';
import { hash } from '@belay/releases';
import { memberStatusOf, selects, type Member } from '@belay/rollout';
import type { Facts, Step } from '../facts';
import { asOrphaning, withDeletion } from './spec';

export interface Unselected {
  deletions: Step[];
  /** The names of the clusters whose Releases stay. */
  kept: string[];
  /** Those that vanished during the rollout. Their stage must not end just because a kubeconfig is being made again. */
  vanished: Member[];
}

const VANISHED = 'Its Secret or Cluster is gone. Bring that back, or delete its Release.';

export function decideUnselected(facts: Facts, selected: ReadonlySet<string>): Unselected {
  const { set, releases } = facts;
  const { whenUnselected, suspend, clusters } = set.spec;
  const { rollout } = set.status;
  // An edited selector that selects nothing is more likely mistyped than meant.
  const isMeant = selected.size > 0 || set.status.selector === hash(clusters.selector);
  const byUid = new Map(facts.candidates.map((cluster) => [cluster.uid, cluster]));
  const result: Unselected = { deletions: [], kept: [], vanished: [] };

  for (const [name, release] of releases) {
    if (selected.has(name) || isTerminating(release)) continue;
    // A Secret that is made again has another UID, and may not have its labels yet.
    const cluster = byUid.get(release.metadata.annotations?.[SET_ANNOTATION.clusterUid] ?? '');
    const { state, stamp } = memberStatusOf(release);
    const isDeselected = cluster !== undefined && !selects(clusters.selector, cluster.labels);
    const isPaused = suspend === true || state === 'suspended' || state === 'rolled back';
    if (whenUnselected !== 'Keep' && isMeant && isDeselected && !isPaused) {
      const wanted = whenUnselected === 'Orphan' ? asOrphaning(release) : withDeletion(set, release);
      result.deletions.push({ action: 'delete', release, wanted });
      continue;
    }
    result.kept.push(name);
    if (!cluster && rollout && rollout.phase !== 'Finished' && stamp?.rollout === rollout.id) {
      const isUpdated = stamp.revision === rollout.revision;
      result.vanished.push({
        name,
        labels: undefined,
        state: 'blocked',
        message: VANISHED,
        isReady: false,
        isUpdated,
        stamp,
      });
    }
  }
  result.kept.sort();
  return result;
}
