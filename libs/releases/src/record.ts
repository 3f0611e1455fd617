import type { Ownership, OwnershipSpec, ReleaseId } from '@belay/api';
import type { History } from '@belay/helm';
import { releaseIdOf, type Claim } from './claim';
import { hashOfNames } from './hash';
import { labelledOwner } from './stamp';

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
export function holdsStorage(ownerHash: string, history: History, record?: Ownership): boolean {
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
