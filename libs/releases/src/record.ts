import type { Ownership, OwnershipSpec, ReleaseId } from '@belay/api';
import type { History } from '@belay/helm';
import type { Key } from '@belay/k8s';
import { releaseIdOf, type Claim } from './claim';
import { hashOfNames } from './hash';
import { fitSpec } from './size';
import { labelledOwner } from './storage-labels';

/** What one Ownership record is about. */
export interface RecordKey {
  release: ReleaseId;
  scope?: string;
}

/** The hash makes the name unique, and the rest makes it readable. */
export function recordName({ release: { cluster, namespace, name }, scope }: RecordKey): string {
  return `${namespace}.${name}.${hashOfNames(cluster, namespace, name, scope ?? '').slice(0, 16)}`;
}

export function recordKeyOf(claim: Claim): RecordKey | undefined {
  const release = releaseIdOf(claim);
  return release && { release, ...(claim.scope && { scope: claim.scope }) };
}

export function recordNameOf(claim: Claim): string | undefined {
  const recordKey = recordKeyOf(claim);
  return recordKey && recordName(recordKey);
}

export function isOwner(record: Ownership | undefined, claim: Claim): boolean {
  return record?.spec.owner.uid === claim.owner.uid;
}

/** Whether Helm's storage has this owner's label, or the label that it inherits in a hand-over. */
export function ownsStorage(ownerHash: string, history: History, record?: Ownership): boolean {
  const labelled = labelledOwner(history);
  return labelled !== undefined && (labelled === ownerHash || labelled === record?.spec.inheritedStamp);
}

/** Whether the owner may have stored a revision that still exists, as far as the record alone can tell. */
export function mayHoldAnything({ spec: { inventory, intent, lock } }: Ownership): boolean {
  return inventory !== undefined || intent !== undefined || lock !== undefined;
}

/** Whether the record may come from a backup. Objects are restored in any order, so its owner may be yet to come. */
export function mayBeRestored(record: Ownership): boolean {
  return record.spec.confirmedAs !== record.metadata.uid;
}

/** Every change to a record goes through here, so that none makes it too large to store. */
export function withSpec(record: Ownership, change: Partial<OwnershipSpec>): Ownership {
  return { ...record, spec: fitSpec({ ...record.spec, ...change }) };
}

/** Returns a work queue key. The record may not exist yet, so the key holds all that is needed to create it. */
export function formatRecordKey({ release, scope }: RecordKey): string {
  return [release.namespace, release.name, scope ?? '', release.cluster].join('/');
}

export function parseRecordKey(key: string): RecordKey {
  const [namespace = '', name = '', scope, ...cluster] = key.split('/');
  return { release: { cluster: cluster.join('/'), namespace, name }, ...(scope && { scope }) };
}

/** Where a Helm release is, and how to get there. */
export type Location = Pick<Claim, 'storage' | 'cluster' | 'access'>;

/** Returns the location on record, for when the owner no longer exists. */
export function locationOfRecord({ spec: { release, access } }: Ownership): Location {
  return {
    storage: { namespace: release.namespace, name: release.name },
    cluster: release.cluster,
    access: access ?? {},
  };
}

/** The release as its objects' annotations name it. */
export function targetOf({ spec: { release, targetNamespace } }: Ownership): Required<Key> {
  return { namespace: targetNamespace ?? release.namespace, name: release.name };
}
