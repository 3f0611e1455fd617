import { Leases } from '@belay/k8s';
import type { ObjectChange } from './changes';

/** A period in which a replica let its Lease expire. */
export interface LeaseGap {
  /** When the Lease expired, so that other replicas could take its locks. */
  expired: number;
  /** When the replica renewed the Lease again. Infinite if it never did. */
  ended: number;
  lease: number;
}

/** Returns the gaps of each replica, by its name. */
export function leaseGapsOf(changes: readonly ObjectChange[]): Map<string, LeaseGap[]> {
  const gaps = new Map<string, LeaseGap[]>();
  for (const { resource, after, at, done } of changes) {
    if (resource !== Leases.plural || !after) continue;
    const { metadata, spec } = Leases.schema.parse(after);
    const lease = (spec.leaseDurationSeconds ?? 0) * 1000;
    const own = gaps.get(metadata.name) ?? [];
    const last = own.pop();
    if (last && done >= last.expired) own.push({ ...last, ended: done });
    own.push({ expired: spec.holderIdentity ? at + lease : at, ended: Infinity, lease });
    gaps.set(metadata.name, own);
  }
  return gaps;
}

/** A replica is named `<app>-<random>`. */
export function appOfReplica(replica: string | undefined): string | undefined {
  return replica?.slice(0, replica.lastIndexOf('-'));
}
