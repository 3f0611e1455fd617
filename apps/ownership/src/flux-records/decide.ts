import type { Ownership, OwnershipSpec } from '@belay/api';
import { inventoryOf, objectsToPruneOf, type FluxMode, type HelmRelease } from '@belay/flux';
import { distinctObjects, objectId } from '@belay/helm';
import { isTerminating } from '@belay/k8s';
import { fitSpec, hasSameName, isHeldByFlux, type FluxClaim, type RecordKey } from '@belay/releases';
import { isDeepStrictEqual } from 'node:util';

export interface Facts {
  release: HelmRelease;
  mode: FluxMode;
  claim: FluxClaim;
  recordKey: RecordKey;
  record: Ownership | undefined;
  /** Whether a live replica holds the record's lock. */
  isLocked: boolean;
  /** The record names another HelmRelease, and that one still has this Helm release. */
  isOwnedByAnother: boolean;
}

export type Decision =
  | { action: 'none' }
  | { action: 'wait' }
  | { action: 'delete'; reason: string }
  | { action: 'write'; reason: string; spec: OwnershipSpec };

/** Flux does not consult the record, so it grants nothing. It keeps what Belay needs once the HelmRelease is gone. */
export function decide(facts: Facts): Decision {
  const { release, mode, claim, record } = facts;
  const isOwn = record && isHeldByFlux(record) && hasSameName(record.spec.owner, claim.owner);
  if (mode === 'off') return isOwn ? { action: 'delete', reason: 'its mode is off' } : { action: 'none' };
  // An orphan's record may be written while its owner is still terminating, and must stay.
  if (isTerminating(release) && record && !isOwn && (isHeldByFlux(record) || record.spec.phase === 'Orphaned')) {
    return { action: 'none' };
  }
  if (facts.isOwnedByAnother) return { action: 'none' };
  if (facts.isLocked) return { action: 'wait' };

  const spec = fitSpec(specFor(facts));
  if (record && isDeepStrictEqual(record.spec, spec)) return { action: 'none' };
  return { action: 'write', reason: isOwn ? 'it has changed' : 'Flux drives the release', spec };
}

/** The spec has no revision, so that an upgrade which makes the same objects costs no write. */
function specFor({ release, claim, recordKey, record }: Facts): OwnershipSpec {
  const listed = inventoryOf(release);
  const { inventory, leftovers = [], orphaned, fluxRevision } = record?.spec ?? {};
  // Flux has no inventory before its first run, and empties it during a deletion.
  const known = listed.length > 0 ? listed : (inventory?.objects ?? []);
  // Flux does not list the objects that only a revision which the plunger deleted had made.
  const objects = distinctObjects([...known, ...objectsToPruneOf(release)]);
  const unlisted = listed.length > 0 ? undefined : inventory?.unlisted;
  const own = new Set([...objects, ...(inventory?.objects ?? [])].map(objectId));
  const others = leftovers.filter((ref) => !own.has(objectId(ref)));
  return {
    ...recordKey,
    owner: claim.owner,
    phase: 'Owned',
    access: claim.access,
    ...(claim.target.namespace !== claim.storage.namespace && { targetNamespace: claim.target.namespace }),
    ...(objects.length > 0 && { inventory: { everDeployed: true, objects, ...(unlisted && { unlisted }) } }),
    ...(others.length > 0 && { leftovers: others, ...(orphaned && { orphaned }) }),
    ...(fluxRevision && { fluxRevision }),
  };
}
