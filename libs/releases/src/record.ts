import type { Ownership, OwnershipSpec, ReleaseId } from '@belay/api';
import type { History } from '@belay/helm';
import { releaseIdOf, type Claim } from './claim';
import { hashOfNames } from './hash';
import { stampedOwner } from './stamp';

/** What one Ownership record is about. */
export interface Seat {
  release: ReleaseId;
  scope?: string;
}

/** The hash makes it unique; the rest is for people. */
export function recordName({ release: { cluster, namespace, name }, scope }: Seat): string {
  return `${namespace}.${name}.${hashOfNames(cluster, namespace, name, scope ?? '').slice(0, 16)}`;
}

export function seatOf(claim: Claim): Seat | undefined {
  const release = releaseIdOf(claim);
  return release && { release, ...(claim.scope && { scope: claim.scope }) };
}

export function recordNameOf(claim: Claim): string | undefined {
  const seat = seatOf(claim);
  return seat && recordName(seat);
}

export function isOwner(record: Ownership | undefined, claim: Claim): boolean {
  return record?.spec.owner.uid === claim.owner.uid;
}

/** Whether what Helm has stored is the owner's: stamped as its own, or on its way to it in a hand-over. */
export function holdsStorage(stamp: string, history: History, record?: Ownership): boolean {
  const stamped = stampedOwner(history);
  return stamped !== undefined && (stamped === stamp || stamped === record?.spec.inheritedStamp);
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
export function formatSeat({ release, scope }: Seat): string {
  return [release.namespace, release.name, scope ?? '', release.cluster].join('/');
}

export function parseSeat(key: string): Seat {
  const [namespace = '', name = '', scope, ...cluster] = key.split('/');
  return { release: { cluster: cluster.join('/'), namespace, name }, ...(scope && { scope }) };
}
