import type { BelayEvent } from '@belay/events';
import type { HelmRelease } from '@belay/flux';
import { describeSharing, releaseIdOf, SHARING_HARMS, type FluxClaim, type Tenancy } from '@belay/releases';

export interface Facts {
  release: HelmRelease;
  claim: FluxClaim;
  /** The other HelmReleases that drive the same Helm release. */
  sharers: readonly HelmRelease[];
}

/** Returns the conflict, if there is one. Its `id` stays the same while the same objects take part. */
export function decide(
  { release, claim, sharers }: Facts,
  tenancy: Tenancy,
): { id: string; event: BelayEvent } | undefined {
  if (sharers.length === 0) return undefined;
  const message = `${describeSharing(release, sharers, tenancy)} ${SHARING_HARMS}`;
  const about = { object: claim.owner, release: releaseIdOf(claim) };
  return {
    id: [release, ...sharers].map(({ metadata }) => metadata.uid).join(),
    event: { type: 'ownership.conflicted', ...about, reason: 'OwnershipConflict', message },
  };
}
