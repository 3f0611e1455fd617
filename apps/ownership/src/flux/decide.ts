import type { Ownership, OwnershipSpec } from '@belay/api';
import { inventoryOf, objectsToPruneOf, type FluxMode, type HelmRelease } from '@belay/flux';
import { distinctObjects, objectId } from '@belay/helm';
import { isTerminating } from '@belay/k8s';
import { isHeldByFlux, hasSameName, type FluxClaim, type RecordKey } from '@belay/releases';
import { isDeepStrictEqual } from 'node:util';

export interface Facts {
  release: HelmRelease;
  mode: FluxMode;
  claim: FluxClaim;
  recordKey: RecordKey;
  record: Ownership | undefined;
  /** A live replica holds the record's lock. */
  isLocked: boolean;
  /** The record names another HelmRelease, and that one still has this Helm release. */
  hasIncumbent: boolean;
}

export type Decision =
  | { action: 'rest' | 'wait' }
  | { action: 'forget'; reason: string }
  | { action: 'record'; reason: string; spec: OwnershipSpec };

/** Flux asks nobody's leave, so a HelmRelease's record grants nothing. It is there for when the HelmRelease is not. */
export function decide(facts: Facts): Decision {
  const { release, mode, claim, record } = facts;
  const isOwn = record && isHeldByFlux(record) && hasSameName(record.spec.owner, claim.owner);
  if (mode === 'off') return isOwn ? { action: 'forget', reason: 'its mode is off' } : { action: 'rest' };
  // An orphan's record may be written while its owner is still terminating, and must stay.
  if (isTerminating(release) && record && !isOwn && (isHeldByFlux(record) || record.spec.phase === 'Orphaned')) {
    return { action: 'rest' };
  }
  if (facts.hasIncumbent) return { action: 'rest' };
  if (facts.isLocked) return { action: 'wait' };

  const spec = specFor(facts);
  if (record && isDeepStrictEqual(record.spec, spec)) return { action: 'rest' };
  return { action: 'record', reason: isOwn ? 'it has changed' : 'Flux drives the release', spec };
}

/** It leaves the revision out, so that an upgrade which makes the same objects costs no write. */
function specFor({ release, claim, recordKey, record }: Facts): OwnershipSpec {
  const listed = inventoryOf(release);
  const { inventory, leftovers = [], orphaned, fluxRevision } = record?.spec ?? {};
  // Flux empties its list as it lets go, and before its first run it has none.
  const known = listed.length > 0 ? listed : (inventory?.objects ?? []);
  // What only a revision that the plunger deleted had made is on no list of Flux's.
  const objects = distinctObjects([...known, ...objectsToPruneOf(release)]);
  const own = new Set([...objects, ...(inventory?.objects ?? [])].map(objectId));
  const others = leftovers.filter((ref) => !own.has(objectId(ref)));
  return {
    ...recordKey,
    owner: claim.owner,
    phase: 'Owned',
    access: claim.access,
    ...(claim.target.namespace !== claim.storage.namespace && { targetNamespace: claim.target.namespace }),
    ...(objects.length > 0 && { inventory: { everDeployed: true, objects } }),
    ...(others.length > 0 && { leftovers: others, ...(orphaned && { orphaned }) }),
    ...(fluxRevision && { fluxRevision }),
  };
}
