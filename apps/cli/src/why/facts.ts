import type { Cause, Ownership, Release } from '@belay/api';
import type { ChartSource, HelmRelease } from '@belay/flux';
import type { History } from '@belay/helm';
import type { Key } from '@belay/k8s';
import { claimOf, hasSameName, isOwner, recordNameOf, type Claim } from '@belay/releases';
import type { CommandLines } from '../command-lines';
import type { BelayLiveness } from '../read/liveness';
import type { TimelineEntry } from '../read/timeline';
import {
  awaitsOtherFinalizers,
  hasCurrentStatus,
  isDeniedAccess,
  summarizeRelease,
  type ObjectSummary,
} from '../status/summary';

/** What was read. Whatever is optional is absent if it does not exist, or if the user may not read it. */
export interface WhyFacts {
  key: Required<Key>;
  release?: Release;
  /** With no Release of that name: the HelmRelease that has it, and all that the user can see. */
  flux?: { release: HelmRelease; others: readonly HelmRelease[] };
  /** The records of the Release's Helm release or, if the Release is gone, those that name it. */
  records: readonly Ownership[];
  /** The other Releases that name the same Helm release. They are read only if this Release is not the owner. */
  rivals: readonly Release[];
  /** While it waits for dependencies: the Releases that it depends on, directly or not, by their keys. */
  dependencies?: ReadonlyMap<string, Release | 'missing' | 'unreadable'>;
  /** The Flux source of its chart. */
  source?: ChartSource;
  history?: History;
  liveness?: BelayLiveness;
  timeline: readonly TimelineEntry[];
  gaps: readonly string[];
  now: number;
}

/**
 * The user may not be able to see which namespaces Belay trusts. That matters here only for the scope of a remote
 * claim, and that shows in which record exists.
 */
export function claimAmong(release: Release, records: readonly Ownership[]): Claim {
  const claim = claimOf(release, { namespace: '', trustedNamespaces: '*' });
  const scoped = { ...claim, scope: release.metadata.namespace };
  return release.spec.kubeConfig && recordOf(scoped, records) ? scoped : claim;
}

export function recordOf(claim: Claim, records: readonly Ownership[]): Ownership | undefined {
  const name = recordNameOf(claim);
  return records.find(({ metadata }) => metadata.name === name);
}

/** The facts about a Release that exists, and what follows from them at once. */
export interface ReleaseView extends WhyFacts {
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

export function viewOf(facts: WhyFacts, release: Release, run: CommandLines): ReleaseView {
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
