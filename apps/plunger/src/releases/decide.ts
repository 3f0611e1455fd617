import type { Ownership } from '@belay/api';
import { canResume } from '@belay/engine';
import {
  describeHook,
  diagnose,
  historyFromPayloads,
  type DecodedHistory,
  type HelmActivity,
  type History,
  type Problem,
} from '@belay/helm';
import {
  authorOf,
  awaitedHook,
  isDeployedTwice,
  isOwner,
  ownsStorage,
  presumedDeadAt,
  storageOwnership,
  unfinishedByLabel,
  type Claim,
  type Unfinished,
} from '@belay/releases';

/** What the Release and its record show, without Helm's storage. */
export interface OwnerFacts {
  claim: Claim;
  record: Ownership;
  isSuspended: boolean;
  /** A live replica holds the record's lock. */
  isLocked: boolean;
}

export interface Facts extends OwnerFacts {
  /** Every claim on this namespace and release name. */
  claims: readonly Claim[];
  decodedHistory: DecodedHistory;
  /** The live replicas among those that the storage labels of pending revisions name. */
  alive: ReadonlySet<string>;
  /** A sign that the helm of an unfinished revision still runs. A deletion waits for no hook, and has none. */
  signOfLife?: HelmActivity;
  /** For how long this replica has seen the newest revision with no live lock over it. */
  unlockedFor: number;
  lease: number;
  stuckAfter: number;
  now: number;
}

export type Decision =
  { action: 'leave'; reason: string } | { action: 'wait'; reason: string; for: number } | RepairDecision;

export interface RepairDecision {
  action: 'repair';
  problems: Problem[];
  /** The only problem is that one of Belay's own operations was interrupted. */
  isOwnRun: boolean;
}

const leave = (reason: string): Decision => ({ action: 'leave', reason });

/** Why the plunger must not touch the release now, whatever its storage holds. */
export function whyLeaveAlone({ claim, record, isSuspended, isLocked }: OwnerFacts): string | undefined {
  if (!isOwner(record, claim) || record.spec.phase === 'Orphaned') return 'its Release does not own it';
  if (claim.tenancyError !== undefined) return 'its Release may not have it';
  if (isSuspended && !claim.terminating) return 'its Release is suspended';
  return isLocked ? 'a live replica is working on it' : undefined;
}

/** Whether to read the payloads. A problem that the labels hide is found once it makes an attempt fail. */
export function isSuspect({ claim, record }: OwnerFacts, history: History): boolean {
  const unfinished = unfinishedByLabel(history);
  // Even a revision that the deployer can resume is read, since that fails for good if its payload is damaged.
  if (unfinished && !(claim.terminating && unfinished.status === 'uninstalling')) return true;
  return isDeployedTwice(history) || (history.length > 0 && record.spec.attempts !== undefined);
}

export function decide(facts: Facts): Decision {
  const { claim, record, claims, decodedHistory } = facts;
  const reason = whyLeaveAlone(facts);
  if (reason) return leave(reason);

  const history = historyFromPayloads(decodedHistory);
  const ownership = ownsStorage(claim.ownerHash, history, record) ? 'own' : storageOwnership(claim, history, claims);
  const mayHaveIt =
    ownership === 'own' || ownership === 'no release' || (ownership === 'adoptable' && !claim.terminating);
  if (!mayHaveIt) return leave('someone else made the release');

  const problems = diagnose(decodedHistory).filter((each) => each.type !== 'unfinished' || isRepairable(facts, each));
  if (problems.length === 0) return leave('nothing is wrong with its storage');

  // While a helm may be running, nothing is repaired under it.
  const unfinished = problems.find((problem) => problem.type === 'unfinished');
  const operations = operationsOf(decodedHistory, unfinished).filter((each) => isRepairable(facts, each));
  const hook = unfinished && awaitedHook(unfinished, authorOf(unfinished, record.spec, facts.now), facts.signOfLife);
  if (hook) return { action: 'wait', reason: `its ${describeHook(hook.hook)} may be running`, for: Infinity };
  const wait = Math.max(0, ...operations.map((operation) => timeLeft(facts, operation)));
  if (wait > 0) return { action: 'wait', reason: 'its helm may still be running', for: wait };

  const isOwnRun =
    unfinished !== undefined &&
    problems.length === 1 &&
    unfinished.status === unfinished.revision.status &&
    authorOf(unfinished, record.spec, facts.now).by !== 'someone else';
  return { action: 'repair', problems, isOwnRun };
}

/** The finalizer manager finishes the uninstall of a Release that is being deleted, and the deployer resumes its own. */
function isRepairable({ claim, record }: OwnerFacts, { revision, status }: Unfinished): boolean {
  if (claim.terminating) return status !== 'uninstalling';
  return status !== revision.status || !canResume([revision], record.spec.journal);
}

/** The operation that the payloads show as unfinished, and the one that the labels show if that is another. */
function operationsOf({ revisions }: DecodedHistory, byPayload: Unfinished | undefined): Unfinished[] {
  const byLabel = unfinishedByLabel(revisions.map(({ revision }) => revision));
  const both = byLabel?.revision === byPayload?.revision ? [byPayload] : [byPayload, byLabel];
  return both.filter((operation) => operation !== undefined);
}

function timeLeft(facts: Facts, operation: Unfinished): number {
  const { record, alive, unlockedFor, lease, stuckAfter, signOfLife, now } = facts;
  const author = authorOf(operation, record.spec, now);
  switch (author.by) {
    case 'replica':
      // A live replica with no lock has freed it, or lost it with the record, and stops its work within a lease.
      return alive.has(author.replica) ? lease - unlockedFor : 0;
    case 'recorded run':
      return 0;
    case 'someone else':
      return presumedDeadAt(operation.revision, stuckAfter, signOfLife) - now;
  }
}
