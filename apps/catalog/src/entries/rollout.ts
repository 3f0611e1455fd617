// Applies the rule of a rollout to an entry's instances, and words the result as the entry's status.
import type { CatalogEntry, EntryRevision, Instance, Release, RolloutSpec, RolloutStatus } from '@belay/api';
import { conditionsFor, entryRevisionOf, listSome } from '@belay/releases';
import {
  decideRollout,
  describeRollout,
  maxUnavailableOf,
  membersOfEntry,
  stagesOf,
  READY_IN_PHASE,
  type InstanceMember,
  type RolloutDecision,
} from '@belay/rollout';
import type { EntryStatusUpdate } from './decide';
import { revisionsToKeep } from './revisions';
import type { ChartSchema } from './schema-reader';

export interface Members {
  instances: readonly Instance[];
  releases: readonly Release[];
}

export interface EntryRolloutFacts extends Members {
  entry: CatalogEntry;
  chart: (ChartSchema & { ok: true })['chart'];
  approvedPlan: string | undefined;
  /** Why the API server has lately refused to give a member this revision, if it has. */
  refusalOf(member: InstanceMember, revision: string): string | undefined;
  now: number;
}

export interface EntryRollout extends Pick<RolloutDecision<InstanceMember>, 'update' | 'soakEndsAt' | 'needsLiveRead'> {
  today: EntryRevision;
  status: CatalogEntry['status'] & { rollout: RolloutStatus };
  ready: EntryStatusUpdate;
}

const READY: Record<RolloutStatus['phase'], Omit<EntryStatusUpdate, 'message'>> = {
  Finished: { state: 'ready', reason: 'Served' },
  ...READY_IN_PHASE,
};

export function planRollout(facts: EntryRolloutFacts): EntryRollout {
  const { entry, chart, now } = facts;
  const { metadata, spec } = entry;
  const today = entryRevisionOf(entry, chart);
  const all = membersOfEntry(entry, today, facts.instances, facts.releases).map((member): InstanceMember => {
    const message = member.isUpdated ? undefined : facts.refusalOf(member, today.id);
    return message === undefined ? member : { ...member, state: 'blocked', message };
  });
  // An instance gets its first Release from its own controller, which may be unable to write one for good.
  const members = all.filter(({ release }) => release);
  const decision = decideRollout({
    owner: metadata,
    spec: withSlowStart(spec.rollout, members),
    status:
      entry.status.rollout ?? (members.every(({ isUpdated }) => isUpdated) ? finishedRollout(entry, today) : undefined),
    revision: today.id,
    members,
    approvedPlan: facts.approvedPlan,
    isSuspended: spec.suspend,
    isShared: true,
    now,
  });
  const { status: rollout, stage, update, soakEndsAt } = decision;
  const words = { noun: 'instance', target: `catalogentry/${metadata.name}` };
  const message =
    rollout.phase === 'Finished' ? describeServed(entry, members) : describeRollout(decision, members, words);
  const ready = { ...READY[rollout.phase], message };
  const revisions = revisionsToKeep(entry, today, rollout, facts.releases);
  const status = {
    observedGeneration: metadata.generation ?? 0,
    chartName: chart.name,
    chartVersion: chart.version,
    ...countsOf(all),
    ...(stage !== undefined && { stage }),
    rollout,
    revisions,
    conditions: conditionsFor(entry, ready, now),
  };
  // A stale cache may lack the one Release that still has a revision.
  const dropsRevision = entry.status.revisions?.some((each) => !revisions.includes(each)) ?? false;
  return { today, status, ready, update, soakEndsAt, needsLiveRead: decision.needsLiveRead || dropsRevision };
}

export function countsOf(members: readonly InstanceMember[]): Record<'instances' | 'updated' | 'ready', number> {
  return {
    instances: members.length,
    updated: members.filter(({ isUpdated, pinnedTo }) => isUpdated && pinnedTo === undefined).length,
    ready: members.filter(({ isReady }) => isReady).length,
  };
}

/** By default a change goes to one instance, and then to as many at once as it has been good for. */
function withSlowStart(spec: RolloutSpec = {}, members: readonly InstanceMember[]): RolloutSpec {
  const good = members.filter(({ isUpdated, state, pinnedTo }) => isUpdated && state === 'available' && !pinnedTo);
  return { maxUnavailable: Math.min(good.length, maxUnavailableOf(spec, members.length)), ...spec };
}

/** A new entry, or one from before entries had rollouts, has no change to roll out. */
function finishedRollout({ spec }: CatalogEntry, { id: revision }: EntryRevision): RolloutStatus {
  const stages = stagesOf(spec.rollout).map(({ name }) => ({ name, revision, members: 0, updated: 0, ready: 0 }));
  return { id: revision.slice(0, 12), revision, phase: 'Finished', stages };
}

function describeServed({ spec: { kind, group, version } }: CatalogEntry, members: readonly InstanceMember[]): string {
  const named = (what: string, is: (member: InstanceMember) => boolean): string[] => {
    const names = members.filter(is).map(({ name }) => name);
    return names.length > 0 ? [`${what}: ${listSome(names.sort())}.`] : [];
  };
  return [
    `${kind} is served in ${group}/${version}.`,
    ...named('Pinned to another version', ({ pinnedTo }) => pinnedTo !== undefined),
    ...named("Left at a version that the chart's source no longer has", ({ state }) => state === 'pinned'),
    ...named(
      'Cannot take the change',
      ({ state, isUpdated, pinnedTo }) => state === 'blocked' && (!isUpdated || pinnedTo !== undefined),
    ),
  ].join(' ');
}
