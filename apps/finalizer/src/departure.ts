import { milliseconds, RETRY_ANNOTATION, type Intent, type OwnerRef, type Ownership, type Release } from '@belay/api';
import { ownerHashOf, locationOfRecord, type Claim, type Location } from '@belay/releases';

/** An owner on its way out, and the terms on which it goes. */
export interface Departure {
  owner: OwnerRef;
  ownerHash: string;
  location: Location;
  policy: Intent['policy'];
  skipHooks: boolean;
  timeout: number;
  since: number;
  /** When a blocked deletion is given up. */
  orphanAt: number;
  /** Changes with whatever makes another attempt worth making at once. */
  edition: string;
  /** Its object is gone, or no longer held by our finalizer. */
  hasVanished: boolean;
  /** Its object, while that can be edited. */
  release?: Release;
}

export function departureOf(release: Release, claim: Claim): Departure {
  const { metadata, spec } = release;
  const since = Date.parse(metadata.deletionTimestamp ?? '');
  const { policy, skipHooks, orphanAfter } = spec.deletion;
  return {
    owner: claim.owner,
    ownerHash: claim.ownerHash,
    location: claim,
    policy,
    skipHooks,
    timeout: milliseconds(spec.timeout),
    since,
    orphanAt: orphanAfter === undefined ? Infinity : since + milliseconds(orphanAfter),
    edition: JSON.stringify([
      policy,
      skipHooks,
      spec.timeout,
      claim.access.user,
      metadata.annotations?.[RETRY_ANNOTATION],
    ]),
    hasVanished: false,
    release,
  };
}

/** With no object to show a status on or to edit, it is not retried for longer than its timeout. */
export function departureOfVanished(record: Ownership): Departure {
  const { owner, intent, releasedAt } = record.spec;
  const since = Date.parse(releasedAt ?? record.metadata.creationTimestamp);
  const timeout = milliseconds(intent?.timeout ?? '0s');
  return {
    owner,
    ownerHash: ownerHashOf(owner),
    location: locationOfRecord(record),
    policy: intent?.policy ?? 'Orphan',
    skipHooks: intent?.skipHooks ?? true,
    timeout,
    since,
    orphanAt: since + timeout,
    edition: 'vanished',
    hasVanished: true,
  };
}
