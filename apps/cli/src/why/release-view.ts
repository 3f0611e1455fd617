import type { Cause, Ownership, Release } from '@belay/api';
import { hasSameName, isOwner, type Claim } from '@belay/releases';
import type { CommandLines } from '../command-lines';
import {
  awaitsOtherFinalizers,
  hasCurrentStatus,
  isDeniedAccess,
  summarizeRelease,
  type ObjectSummary,
} from '../status/summary';
import { claimAmong, recordOf, type Facts } from './facts';

/** The facts about a Release that exists, and what follows from them at once. */
export interface ReleaseView extends Facts {
  release: Release;
  summary: ObjectSummary;
  /** The cause in the status, unless that status is about an older spec. */
  cause: Cause | undefined;
  claim: Claim;
  /** The Release's own claim, and those of the rivals that have not been denied access. */
  claims: readonly Claim[];
  record: Ownership | undefined;
  /** The record, if it is this Release's. */
  own: Ownership | undefined;
  /** The record, if it is another object's. */
  foreign: Ownership | undefined;
  run: CommandLines;
}

export function viewOf(facts: Facts, release: Release, run: CommandLines): ReleaseView {
  const claim = claimAmong(release, facts.records);
  const record = recordOf(claim, facts.records);
  const rivals = facts.rivals.filter((rival) => !isDeniedAccess(rival));
  const isForeign = record && record.spec.phase !== 'Orphaned' && !hasSameName(record.spec.owner, claim.owner);
  return {
    ...facts,
    release,
    summary: summarizeRelease(release),
    cause: hasCurrentStatus(release) && !awaitsOtherFinalizers(release) ? release.status.cause : undefined,
    claim,
    claims: [claim, ...rivals.map((rival) => claimAmong(rival, facts.records))],
    record,
    own: isOwner(record, claim) ? record : undefined,
    foreign: isForeign ? record : undefined,
    run,
  };
}
