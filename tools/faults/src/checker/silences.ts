import { Leases } from '@belay/k8s';
import type { Change } from './changes';

/** A time, as long as its Lease or longer, in which a replica did not renew that. */
export interface Silence {
  /** From then on it could be taken for dead. */
  expired: number;
  /** When it renewed again. Infinite if it never did. */
  ended: number;
  lease: number;
}

/** By the name of the replica. */
export function silencesOf(changes: readonly Change[]): Map<string, Silence[]> {
  const silences = new Map<string, Silence[]>();
  for (const { resource, after, at, done } of changes) {
    if (resource !== Leases.plural || !after) continue;
    const { metadata, spec } = Leases.schema.parse(after);
    const lease = (spec.leaseDurationSeconds ?? 0) * 1000;
    const own = silences.get(metadata.name) ?? [];
    const last = own.pop();
    if (last && done >= last.expired) own.push({ ...last, ended: done });
    own.push({ expired: spec.holderIdentity ? at + lease : at, ended: Infinity, lease });
    silences.set(metadata.name, own);
  }
  return silences;
}

/** A replica is named `<app>-<random>`. */
export function appOfReplica(replica: string | undefined): string | undefined {
  return replica?.slice(0, replica.lastIndexOf('-'));
}
