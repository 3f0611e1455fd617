import { ROLLBACK_ANNOTATION, STORAGE_LABEL } from '@belay/api';
import { REQUESTED_AT, RESET_AT, type HelmRelease } from '@belay/flux';
import { isTerminating, type ObjectMeta } from '@belay/k8s';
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
  const snapshot = snapshotOf(after.flatMap((stored) => partOf(stored) ?? []));
  const existed = new Set(before.map(({ object }) => object.metadata.uid));
  const facts: Record<string, unknown> = {
    ...ofStorage(snapshot, after),
    ...ofRecord(snapshot),
    'successful revisions': countSuccesses(writes),
    'Jobs that were made': jobsMade(writes),
  };
  for (const { name, state } of snapshot.hooks) facts[`Job ${name}`] = state;
  for (const claimant of snapshot.claimants) {
    const { metadata, spec, status } = claimant;
    // The request of a rollback holds a UID and a time.
    const { [ROLLBACK_ANNOTATION]: _, ...annotations } = metadata.annotations ?? {};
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
      conditions: conditions?.map(({ type, status, reason }) => `${type} ${status} ${reason}`),
    };
  }
  for (const release of snapshot.helmReleases) facts[`HelmRelease ${release.metadata.name}`] = ofHelmRelease(release);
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

function ofStorage(snapshot: ReleaseSnapshot, objects: readonly StoredObject[]): object {
  const newest = snapshot.revisions.at(-1);
  const secret = objects.find(({ object }) => object.metadata.name.endsWith(`.v${newest?.number}`));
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
