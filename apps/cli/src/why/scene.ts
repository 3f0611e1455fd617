import type { Ownership, Release } from '@belay/api';
import { hasSameName, isOwner, readyCondition, type Claim } from '@belay/releases';
import type { CommandLines } from '../command-lines';
import { summarizeRelease, type Summary } from '../status/summary';
import { claimAmong, recordOf, type Facts } from './facts';

/** The facts about a Release that exists, and what follows from them at once. */
export interface Scene extends Facts {
  release: Release;
  summary: Summary;
  claim: Claim;
  /** Its own, and those of the rivals that Belay has not turned away. */
  claims: readonly Claim[];
  record: Ownership | undefined;
  /** The record, if it is this Release's. */
  own: Ownership | undefined;
  /** The record, if it is another object's. */
  foreign: Ownership | undefined;
  run: CommandLines;
}

export function sceneOf(facts: Facts, release: Release, run: CommandLines): Scene {
  const claim = claimAmong(release, facts.records);
  const record = recordOf(claim, facts.records);
  const rivals = facts.rivals.filter((rival) => readyCondition(rival)?.reason !== 'AccessDenied');
  const isForeign = record && record.spec.phase !== 'Orphaned' && !hasSameName(record.spec.owner, claim.owner);
  return {
    ...facts,
    release,
    summary: summarizeRelease(release),
    claim,
    claims: [claim, ...rivals.map((rival) => claimAmong(rival, facts.records))],
    record,
    own: isOwner(record, claim) ? record : undefined,
    foreign: isForeign ? record : undefined,
    run,
  };
}
