import { INSTANCE_REASONS, Releases, type RolloutStatus } from '@belay/api';
import { hasCondition, isTerminating } from '@belay/k8s';
import { sortedBy } from '@belay/releases';
import { stageIndexOf, stagesOf } from '@belay/rollout';
import { ifReadable, type Session } from '../cluster';
import { describeOutage, findBelay } from '../read/liveness';
import { summarizeRelease, type ObjectSummary, type SummaryState } from '../status/summary';
import type { ReadMember, Rollout } from './read';
import { isSet, kindOf, type Owner } from './target';

/** How a ReleaseSet or a CatalogEntry is doing. An entry's `namespace` is empty. */
export interface OwnerSummary extends ObjectSummary {
  members?: number;
  updated?: number;
  ready?: number;
  stage?: string;
  /** What `belay approve --plan` takes, while a stage waits for that. */
  plan?: string;
  stages?: RolloutStatus['stages'];
}

/** A member's Release, with its place in the rollout. Until it has a Release, `name` and `uid` are empty. */
export interface MemberSummary extends ObjectSummary {
  /** The cluster's name, or the instance's namespace and name. */
  member: string;
  stage?: string;
  updated: boolean;
}

export function isReportedOn({ metadata, status }: Owner): boolean {
  return status.observedGeneration === metadata.generation;
}

export function summarizeOwner(owner: Owner): OwnerSummary {
  const { metadata, spec, status } = owner;
  const { namespace = '', name, uid, creationTimestamp: since } = metadata;
  const ready = isReportedOn(owner) ? status.conditions.find(({ type }) => type === 'Ready') : undefined;
  const holds = (type: string): boolean => hasCondition(owner, type);
  const unready: SummaryState = holds('Stalled') ? 'stalled' : holds('Reconciling') ? 'retrying' : 'paused';
  return {
    kind: kindOf(owner).kind,
    namespace,
    name,
    uid,
    state: ready?.status === 'True' ? 'ready' : ready?.status === 'False' ? unready : 'working',
    reason: ready?.reason ?? 'Pending',
    message: ready?.message ?? 'Belay has not reported on the latest change yet.',
    suspended: spec.suspend ?? false,
    deleting: isTerminating(owner),
    since,
    members: isSet(owner) ? owner.status.clusters : owner.status.instances,
    updated: status.updated,
    ready: status.ready,
    stage: status.stage,
    plan: ready && status.rollout?.plan,
    stages: status.rollout?.stages,
  };
}

/** In the order of the stages. */
export function summarizeMembers({ owner, members }: Rollout): MemberSummary[] {
  const stages = stagesOf(owner.spec.rollout);
  const indexOf = ({ labels, stamp, isUnselected }: ReadMember): number => {
    const index = labels ? stageIndexOf(stages, labels) : stages.findIndex(({ name }) => name === stamp?.stage);
    return isUnselected || index < 0 ? stages.length : index;
  };
  return sortedBy(members, ({ name }) => name)
    .map((member) => ({ member, index: indexOf(member) }))
    .sort((a, b) => a.index - b.index)
    .map(({ member, index }) => ({
      member: member.name,
      stage: stages[index]?.name,
      updated: member.isUpdated && member.pinnedTo === undefined && !member.isUnselected,
      ...summarizeMember(member),
    }));
}

function summarizeMember({ release, instance, state, message, pinnedTo, isUnselected }: ReadMember): ObjectSummary {
  const summary: ObjectSummary = release
    ? summarizeRelease(release)
    : {
        kind: Releases.kind,
        namespace: '',
        name: '',
        uid: '',
        state: 'working',
        reason: 'Pending',
        message: 'It has no Release yet.',
        suspended: false,
        deleting: false,
      };
  // A bad pin or a name that is taken shows on the instance alone.
  const ready = instance?.status.conditions.find(({ type }) => type === 'Ready');
  if (ready && Object.hasOwn(INSTANCE_REASONS, ready.reason))
    return { ...summary, state: 'stalled', reason: ready.reason, message: ready.message };
  if (state === 'blocked' && message && (!release || summary.state === 'ready'))
    return { ...summary, state: 'stalled', reason: 'Blocked', message };
  const remark = isUnselected ? 'It is no longer selected.' : pinnedTo && `It is pinned to ${pinnedTo}.`;
  return remark ? { ...summary, note: [remark, summary.note].join(' ').trim() } : summary;
}

/** The namespace that Belay was found in, and a warning if the app that rolls this kind out has no live replica. */
export async function findWriter(
  { client }: Session,
  owner: Owner,
  belayNamespace: string,
): Promise<{ namespace: string; outage?: string }> {
  const liveness = await ifReadable(findBelay(client, belayNamespace));
  const outage = describeOutage(liveness, [isSet(owner) ? 'fleet' : 'catalog']);
  return { namespace: liveness?.namespace ?? belayNamespace, outage };
}
