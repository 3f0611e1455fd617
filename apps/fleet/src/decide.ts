import type { CauseType, ReleaseSet } from '@belay/api';
import { hasFinalizer, isTerminating } from '@belay/k8s';
import { currentCause, hash } from '@belay/releases';
import { decideRollout, digestOf, isHeld, memberOf, type Cluster, type Member } from '@belay/rollout';
import type { DeletionFacts, Facts, MemberRelease, RenderOutcome, Step } from './facts';
import * as say from './messages';
import type { SetStatusUpdate } from './messages';
import { withDeletion, withUnstaged } from './rules/spec';
import { decideUnselected } from './rules/unselected';

export interface Decision {
  /** It is stored first, and only if the set is still as it was read. */
  status: SetStatusUpdate;
  steps: Step[];
  /** The decision is safe only if the Releases and the clusters were listed live. */
  needsLiveRead: boolean;
  soakEndsAt?: number;
}

interface ClusterMember extends Member {
  selected: { cluster: Cluster; outcome: RenderOutcome; release: MemberRelease | undefined };
}

const MAX_LISTED = 100;
const QUEUED: readonly (CauseType | undefined)[] = ['OwnedByAnother', 'NotAdopted'];

export function decide(facts: Facts): Decision {
  const { set, target, releases } = facts;
  if (!target.ok) return { status: say.noTarget(target), steps: [], needsLiveRead: false };

  const members = target.clusters.map(({ cluster, outcome }): ClusterMember => {
    const release = releases.get(cluster.name);
    return { ...memberOf(cluster, outcome, release), selected: { cluster, outcome, release } };
  });
  const unselected = decideUnselected(facts, target);
  const { deletions, kept, vanished } = unselected;
  const counts = {
    clusters: members.length,
    updated: members.filter(({ isUpdated }) => isUpdated).length,
    ready: members.filter(({ isReady }) => isReady).length,
    chart: target.pin,
    unselected: kept.length > 0 ? kept.slice(0, MAX_LISTED) : undefined,
  };
  // With no members every stage would pass at once, so the rollout stays as it is.
  if (members.length === 0)
    return {
      status: { ...say.noClusters(unselected), ...counts },
      steps: deletions,
      needsLiveRead: deletions.length > 0,
    };

  const all = [...members, ...vanished];
  const rollout = decideRollout<Member>({
    owner: set.metadata,
    spec: set.spec.rollout,
    status: set.status.rollout,
    revision: target.revision,
    members: all,
    approvedPlan: facts.approvedPlan,
    isSuspended: set.spec.suspend,
    now: facts.now,
  });
  const stamps = new Map([...rollout.update, ...rollout.create].map(({ member, ...write }) => [member, write]));
  const steps = set.spec.suspend ? [] : members.flatMap((member) => stepFor(facts, member, stamps.get(member)) ?? []);
  const invalid = members.filter(({ selected: { outcome } }) => !outcome.ok && !outcome.isRefusal);
  const skippable = rollout.waitingFor
    .map(({ name }) => releases.get(name))
    .find((release) => release && currentCause(release) === 'ClusterUnreachable');
  return {
    status: {
      ...say.rollingOut(set, rollout, all, { invalid, skippable, unselected, caveat: target.caveat }),
      ...counts,
      stage: rollout.stage,
      selector: hash(set.spec.clusters.selector),
      rollout: rollout.status,
    },
    steps: [...steps, ...deletions],
    needsLiveRead: rollout.needsLiveRead || deletions.length > 0,
    soakEndsAt: rollout.soakEndsAt,
  };
}

/** The first rule that applies wins. `turn` is what the rollout has decided for the member. */
function stepFor(
  facts: Facts,
  { selected, isUpdated, state }: ClusterMember,
  turn: { stamp: NonNullable<Member['stamp']>; isHeld?: boolean } | undefined,
): Step | undefined {
  const { cluster, outcome, release } = selected;
  if (!release) return turn && { action: 'create', cluster, stamp: turn.stamp, isHeld: turn.isHeld === true };
  if (isTerminating(release)) return undefined;
  if (turn) return { action: 'update', cluster, release, stamp: turn.stamp, isHeld: false };
  if (outcome.ok) {
    // A Release that deploys nothing follows the template at once, held, so that it is the right one to take over.
    const isQueued = state === 'blocked' && QUEUED.includes(currentCause(release));
    if ((isHeld(release) || isQueued) && digestOf(release) !== outcome.digest)
      return { action: 'update', cluster, release, isHeld: true };
    if (isUpdated && release.specHash !== outcome.specHash && !facts.isAsWritten(release))
      return { action: 'update', cluster, release, isHeld: false };
  }
  const wanted = withUnstaged(facts.set, cluster, release);
  return wanted === release ? undefined : { action: 'patch', release, wanted };
}

/** Returns undefined if the set may go. */
export function decideDeletion({ set, releases, crd, areTemplatesOrphaned }: DeletionFacts): Decision | undefined {
  if (!crd || isTerminating(crd) || wentWithEarlierCrd(set, crd.metadata.creationTimestamp)) return undefined;
  // `--cascade=orphan` adds this finalizer. The garbage collector removes it only after it has orphaned the templates.
  if (hasFinalizer(set, 'orphan') || areTemplatesOrphaned) return undefined;
  if (releases.size === 0) return undefined;
  const steps = [...releases.values()].flatMap((release): Step[] => {
    const wanted = withDeletion(set, release);
    if (!isTerminating(release)) return [{ action: 'delete', release, wanted }];
    return wanted === release ? [] : [{ action: 'patch', release, wanted }];
  });
  return { status: say.deleting(releases), steps, needsLiveRead: false };
}

/** A CRD whose own finalizer is stripped leaves its terminating objects in etcd, and the next one serves them again. */
function wentWithEarlierCrd({ metadata }: ReleaseSet, crdCreatedAt: string): boolean {
  return Date.parse(metadata.deletionTimestamp as string) <= Date.parse(crdCreatedAt);
}
