import type { Ownership } from '@belay/api';
import { isOfFlux, type Claim } from '@belay/releases';

export interface Facts {
  record: Ownership;
  /** The claim of the Release that has the owner's name, if that still claims this Helm release. */
  claim?: Claim;
  /** The owner was a HelmRelease, and no HelmRelease has this Helm release any more. */
  isLeftByFlux?: boolean;
}

export type Decision = 'update orphan' | 'end Flux record' | 'finish deletion' | 'none';

export function decideRecord({ record, claim, isLeftByFlux }: Facts): Decision {
  // An orphan is kept up to date even beside a new Release of its owner's name, which may not be allowed to adopt it.
  if (record.spec.phase === 'Orphaned') return claim?.terminating ? 'none' : 'update orphan';
  if (isOfFlux(record)) return isLeftByFlux ? 'end Flux record' : 'none';
  // The ownership manager deletes the record of an uninstalled release.
  return claim || record.spec.uninstall === 'Done' ? 'none' : 'finish deletion';
}
