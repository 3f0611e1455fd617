// What becomes of a Release whose cluster the set no longer selects.
import { SET_ANNOTATION, type ReleaseSet } from '@belay/api';
import { isTerminating } from '@belay/k8s';
import { hash } from '@belay/releases';
import { memberStatusOf, selects, stageIndexOf, stagesOf, type Cluster, type Member } from '@belay/rollout';
import type { Facts, Step, Target } from '../facts';
import { asOrphaning, withDeletion } from './spec';

export interface Unselected {
  deletions: Step[];
  /** The names of the clusters whose Releases stay. */
  kept: string[];
  /** Those of them that would be uninstalled, had they any label left. */
  unlabelled: string[];
  /**
   * Those whose Secret or Cluster vanished after they took this rollout's change, or left their stage empty. A later
   * stage must not start just because a kubeconfig is being made again.
   */
  vanished: Member[];
}

const VANISHED = {
  labels: undefined,
  state: 'blocked',
  message: 'Its Secret or Cluster is gone, or has lost every label. Bring that back, or delete its Release.',
  isReady: false,
} as const;

export function decideUnselected(facts: Facts, target: Target & { ok: true }): Unselected {
  const { set, releases } = facts;
  const selected = new Set(target.clusters.map(({ cluster }) => cluster.name));
  const { whenUnselected, suspend, clusters } = set.spec;
  const { rollout } = set.status;
  // An edited selector that selects nothing is more likely mistyped than meant.
  const isMeant = selected.size > 0 || set.status.selector === hash(clusters.selector);
  const byUid = new Map<string | undefined, Cluster>(facts.candidates.map((cluster) => [cluster.uid, cluster]));
  const isUnderWay = rollout?.phase !== 'Finished' || rollout.revision !== target.revision;
  const empty = emptyStages(set, target);
  const result: Unselected = { deletions: [], kept: [], unlabelled: [], vanished: [] };

  for (const [name, release] of releases) {
    if (selected.has(name) || isTerminating(release)) continue;
    // A Secret that is made again has another UID, and may not have its labels yet.
    const cluster = byUid.get(release.metadata.annotations?.[SET_ANNOTATION.clusterUid]);
    const { state, stamp } = memberStatusOf(release);
    const isDeselected = cluster !== undefined && !selects(clusters.selector, cluster.labels);
    const isPaused = suspend === true || state === 'suspended' || state === 'rolled back';
    if (whenUnselected !== 'Keep' && isMeant && isDeselected && !isPaused) {
      const wanted = whenUnselected === 'Orphan' ? asOrphaning(release) : withDeletion(set, release);
      if (wanted.spec.deletion.policy === 'Orphan' || !isUnlabelled(cluster)) {
        result.deletions.push({ action: 'delete', release, wanted });
        continue;
      }
      result.unlabelled.push(name);
    }
    result.kept.push(name);
    if (!stamp || !isUnderWay) continue;
    if (cluster && !(isUnlabelled(cluster) && empty.includes(stamp.stage))) continue;
    const isUpdated = stamp.revision === target.revision;
    if (isUpdated ? stamp.rollout === rollout?.id : empty.includes(stamp.stage))
      result.vanished.push({ ...VANISHED, name, isUpdated, stamp });
  }
  result.kept.sort();
  result.unlabelled.sort();
  return result;
}

/** Renewing a kubeconfig with `kubectl replace` keeps the Secret's UID, and drops all its labels. */
function isUnlabelled({ labels }: Cluster): boolean {
  return Object.keys(labels).length === 0;
}

/** The names of the stages that no cluster is in. The last is left out, since it tries a change for no other. */
function emptyStages({ spec }: ReleaseSet, { clusters }: Target & { ok: true }): (string | undefined)[] {
  const stages = stagesOf(spec.rollout);
  const used = new Set(clusters.map(({ cluster }) => stageIndexOf(stages, cluster.labels)));
  return stages.slice(0, -1).flatMap(({ name }, index) => (used.has(index) ? [] : name));
}
