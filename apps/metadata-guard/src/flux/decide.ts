import { suspensionOf, type FluxMode, type HelmRelease } from '@belay/flux';
import { describeSharing, SHARING_HARMS, type Tenancy } from '@belay/releases';
import type { Verdict } from '../admission/review';

export interface Facts {
  operation: 'CREATE' | 'DELETE';
  release: HelmRelease;
  mode: FluxMode;
  /** The other HelmReleases on its Helm release. */
  sharers: readonly HelmRelease[];
  tenancy: Tenancy;
}

export const PASSED: Verdict = { outcome: 'untouched' };

const WORKLOAD_STAYS =
  'This HelmRelease is suspended, so Flux will not uninstall it: the workload will stay. A Belay Release with adopt: true can take it over.';

/** A deletion is never denied: it may be the garbage collector's, or the way out of the conflict. */
export function decide({ operation, release, mode, sharers, tenancy }: Facts): Verdict {
  if (mode === 'off') return PASSED;
  const sharing = sharers.length > 0 ? describeSharing(release, sharers, tenancy) : undefined;
  if (operation === 'CREATE') {
    if (!sharing) return PASSED;
    const denial = `${sharing} Two would upgrade over each other. Give this one another releaseName, or suspend and delete the other first.`;
    return mode === 'enforce' ? { outcome: 'denied', denial } : warn(sharing, SHARING_HARMS);
  }
  // The plunger lifts its own suspension for a deletion, and Flux then uninstalls.
  if (release.spec.suspend && suspensionOf(release) !== 'ours') return warn(WORKLOAD_STAYS);
  return sharing ? warn(sharing, 'Flux will uninstall the shared release, for the other HelmRelease too.') : PASSED;
}

function warn(...warnings: string[]): Verdict {
  return { outcome: 'warned', warnings };
}
