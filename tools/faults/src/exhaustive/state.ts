import {
  Notifications,
  ReleaseSets,
  ROLLBACK_ANNOTATION,
  ROLLOUT_ANNOTATION,
  SET_ANNOTATION,
  STORAGE_LABEL,
} from '@belay/api';
import { REQUESTED_AT, RESET_AT, type HelmRelease } from '@belay/flux';
import { ControllerRevisions, isTerminating, type ObjectMeta } from '@belay/k8s';
import { requestsOf } from '@belay/releases';
import canonicalize from 'canonicalize';
import { toChanges } from '../checker/changes';
import {
  nameOf,
  partOf,
  snapshotOf,
  labelledOwnerIn,
  ownerLabelOf,
  rollbackAskedBy,
  type ReleaseSnapshot,
  type StoredObject,
} from '../checker/snapshot';
import type { AuditedWrite } from '../harness';

/** These hold a UID, a resourceVersion or a time. */
const UNIQUE_ANNOTATIONS: string[] = [ROLLBACK_ANNOTATION, ROLLOUT_ANNOTATION, SET_ANNOTATION.clusterUid];

/** One line of text for each fact, so that two states compare and differ as sets. */
export type EndState = string[];

export interface RunObjects {
  namespace: string;
  /** The objects just before the scenario was started. */
  before: readonly StoredObject[];
  after: readonly StoredObject[];
  /** The writes since then. */
  writes: readonly AuditedWrite[];
}

/**
 * Describes all that a run leaves, except what a fault may rightly change: times, UIDs, replicas' names, messages,
 * Events, backups, and how often Flux has tried.
 */
export function stateOf({ namespace, before, after, writes }: RunObjects): EndState {
  const parts = after.flatMap((stored) => partOf(stored) ?? []);
  const existed = new Set(before.map(({ object }) => object.metadata.uid));
  const facts: Record<string, unknown> = {
    ...ofSets(after),
    ...ofNotifications(after),
    'successful revisions': countSuccesses(writes),
    'Jobs that were made': jobsMade(writes),
  };
  for (const release of new Set(parts.map((part) => part.release))) {
    const own = ofHelmParts(snapshotOf(parts.filter((part) => part.release === release)), after);
    for (const [name, value] of Object.entries(own)) facts[`${release}, ${name}`] = value;
  }
  for (const { resource, object } of after) {
    if (resource !== 'configmaps' && resource !== 'persistentvolumeclaims') continue;
    const { metadata, data } = object;
    facts[nameOf(object)] = { ...metadataOf(metadata), data, isTheSameObject: existed.has(metadata.uid) };
  }
  const lines = Object.entries(facts).map(([name, value]) => `${name}: ${canonicalize(value ?? null)}`);
  return lines.map((line) => line.replaceAll(new RegExp(`\\b${namespace}\\b`, 'g'), 'NAMESPACE')).sort();
}

export function differences(clean: EndState, state: EndState): string[] {
  return [
    ...clean.filter((line) => !state.includes(line)).map((line) => `Only the clean run ends with ${line}`),
    ...state.filter((line) => !clean.includes(line)).map((line) => `Only this run ends with ${line}`),
  ];
}

function ofHelmParts(snapshot: ReleaseSnapshot, objects: readonly StoredObject[]): object {
  const facts: Record<string, unknown> = { ...ofStorage(snapshot, objects), ...ofRecord(snapshot) };
  for (const { name, state } of snapshot.hooks) facts[`Job ${name}`] = state;
  for (const claimant of snapshot.claimants) {
    const { metadata, spec, status } = claimant;
    const annotations = Object.fromEntries(
      Object.entries(metadata.annotations ?? {}).filter(([key]) => !UNIQUE_ANNOTATIONS.includes(key)),
    );
    const { observedGeneration, observedRequests, revision, conditions, health, ...rest } = status;
    facts[`Release ${metadata.name}`] = {
      ...metadataOf({ ...metadata, annotations }),
      spec,
      rollback: rollbackAskedBy(claimant),
    };
    facts[`Release ${metadata.name} status`] = {
      ...rest,
      isObserved: observedGeneration === metadata.generation && observedRequests === requestsOf(claimant),
      hasNewestRevision: revision === snapshot.revisions.at(-1)?.number,
      conditions: conditions?.map(describeCondition),
    };
  }
  for (const release of snapshot.helmReleases) facts[`HelmRelease ${release.metadata.name}`] = ofHelmRelease(release);
  return facts;
}

function ofSets(objects: readonly StoredObject[]): object {
  const sets = objects.filter(({ resource }) => resource === ReleaseSets.plural);
  return Object.fromEntries(
    sets.map(({ object }) => {
      const { metadata, spec, status } = ReleaseSets.schema.parse(object);
      const { conditions, rollout, ...rest } = status;
      const stages = rollout?.stages.map((stage) => ({ ...stage, startedAt: stage.startedAt !== undefined }));
      const facts = {
        ...metadataOf(metadata),
        spec,
        status: {
          ...rest,
          rollout: { ...rollout, id: undefined, stages },
          conditions: conditions?.map(describeCondition),
        },
        templates: objects.filter(({ resource }) => resource === ControllerRevisions.plural).length,
      };
      return [`ReleaseSet ${metadata.name}`, facts];
    }),
  );
}

function ofNotifications(objects: readonly StoredObject[]): object {
  const notifications = objects.filter(({ resource }) => resource === Notifications.plural);
  return Object.fromEntries(
    notifications.map(({ object }) => {
      const { conditions, lastDelivery, tracking, ...rest } = Notifications.schema.parse(object).status;
      const facts = {
        ...rest,
        conditions: conditions?.map(describeCondition),
        lastDelivery: { ...lastDelivery, time: undefined, object: lastDelivery?.object.name },
        waiting: tracking && [...tracking.problems, ...tracking.events].map(({ type }) => type),
      };
      return [`Notification ${object.metadata.name}`, facts];
    }),
  );
}

function describeCondition({ type, status, reason }: { type: string; status: string; reason: string }): string {
  return `${type} ${status} ${reason}`;
}

function ofStorage(snapshot: ReleaseSnapshot, objects: readonly StoredObject[]): object {
  const newest = snapshot.revisions.at(-1);
  const secret = objects.find(({ object }) => object.metadata.uid === newest?.uid);
  return {
    'newest revision': newest && {
      status: newest.status,
      inputs: newest.content?.inputs,
      digest: newest.madeBy && secret?.object.metadata.labels?.[STORAGE_LABEL.digest],
      owner: snapshot.claimants.find((claimant) => ownerLabelOf(claimant) === labelledOwnerIn(snapshot))?.metadata.name,
    },
    "Belay's revisions": snapshot.revisions.flatMap(({ madeBy, number, status }) =>
      madeBy ? `${number} ${status}` : [],
    ),
    'older revisions that are neither superseded nor failed': snapshot.revisions
      .slice(0, -1)
      .map(({ status }) => status)
      .filter((status) => status !== 'superseded' && status !== 'failed'),
  };
}

function ofRecord({ record, revisions, claimants, helmReleases }: ReleaseSnapshot): object {
  if (!record) return { record: undefined };
  const { owner, confirmedAs, inventory, attempts, lastRun, ...rest } = record.spec;
  const holder = [...claimants, ...helmReleases].find(({ metadata }) => metadata.uid === owner.uid);
  return {
    record: { ...rest, owner: holder?.metadata.name, isConfirmed: confirmedAs === record.metadata.uid },
    'last run': lastRun && { ...lastRun, until: undefined },
    attempts: attempts && { ...attempts, nextAt: undefined, message: undefined },
    inventory: inventory && {
      everDeployed: inventory.everDeployed,
      coversNewestRevision: !inventory.pending && inventory.revision === revisions.at(-1)?.number,
      objects: inventory.objects.toSorted((a, b) => `${a.kind} ${a.name}`.localeCompare(`${b.kind} ${b.name}`)),
    },
  };
}

function ofHelmRelease({ metadata, spec, status }: HelmRelease): object {
  // These two annotations hold the time at which Flux was asked to reconcile.
  const { [REQUESTED_AT]: requestedAt, [RESET_AT]: resetAt, ...annotations } = metadata.annotations ?? {};
  return {
    ...metadataOf({ ...metadata, annotations }),
    spec,
    isReconcileRequested: requestedAt !== undefined && requestedAt === resetAt,
    conditions: status.conditions?.map(({ type, status }) => `${type} ${status}`),
  };
}

function metadataOf({ labels, annotations, finalizers, ownerReferences, deletionTimestamp }: ObjectMeta): object {
  return {
    labels,
    annotations,
    finalizers: finalizers?.toSorted(),
    owners: ownerReferences?.map(({ kind, name }) => `${kind} ${name}`),
    isTerminating: deletionTimestamp !== undefined,
  };
}

/** In order, and each as often as it was made. */
function jobsMade(writes: readonly AuditedWrite[]): string[] {
  const changes = toChanges(writes.filter(({ resource }) => resource === 'jobs'));
  const made = changes.filter(({ app, before, after }) => app && !before && after && !isTerminating(after));
  return made.flatMap(({ after }) => after?.metadata.name ?? []);
}

/** Counts in the audit log, because Helm marks a failed revision as superseded when none is deployed. */
function countSuccesses(writes: readonly AuditedWrite[]): number {
  return toChanges(writes.filter(({ resource }) => resource === 'secrets')).filter(({ before, after }) => {
    return after?.metadata.labels?.status === 'deployed' && before?.metadata.labels?.status?.startsWith('pending-');
  }).length;
}
