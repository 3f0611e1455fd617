import type { Ownership, OwnershipSpec, ReleaseId } from '@belay/api';
import type { History } from '@belay/helm';
import type { Key } from '@belay/k8s';
import { releaseIdOf, type Claim } from './claim';
import { hashOfNames } from './hash';
import { labelledOwner } from './storage-labels';

/** What one Ownership record is about. */
export interface RecordKey {
  release: ReleaseId;
  scope?: string;
}

/** The hash makes it unique; the rest is for people. */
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

/** Whether what Helm has stored is the owner's: stamped as its own, or on its way to it in a hand-over. */
export function ownsStorage(ownerHash: string, history: History, record?: Ownership): boolean {
  const stamped = labelledOwner(history);
  return stamped !== undefined && (stamped === ownerHash || stamped === record?.spec.inheritedStamp);
}

/** As far as the record alone can tell: its owner may have stored a revision that is still there. */
export function mayHoldAnything({ spec: { inventory, intent, lock } }: Ownership): boolean {
  return inventory !== undefined || intent !== undefined || lock !== undefined;
}

/** A restore brings objects back in any order, so on a restored record a missing owner proves nothing. */
export function mayBeRestored(record: Ownership): boolean {
  return record.spec.confirmedAs !== record.metadata.uid;
}

export function withSpec(record: Ownership, change: Partial<OwnershipSpec>): Ownership {
  return { ...record, spec: { ...record.spec, ...change } };
}

/** A queue key from which the seat can be read back, since its record may not exist yet. */
export function formatRecordKey({ release, scope }: RecordKey): string {
  return [release.namespace, release.name, scope ?? '', release.cluster].join('/');
}

export function parseRecordKey(key: string): RecordKey {
  const [namespace = '', name = '', scope, ...cluster] = key.split('/');
  return { release: { cluster: cluster.join('/'), namespace, name }, ...(scope && { scope }) };
}

/** Where a Helm release is, and how to get there. */
export type Location = Pick<Claim, 'storage' | 'cluster' | 'access'>;

/** Where the record's owner left its release, for when that object cannot be asked. */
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
