import type { Lock, Ownership } from '@belay/api';
import type { Revision } from '@belay/helm';
import type { Inputs } from '@belay/inputs';
import {
  attemptsOf,
  hasNoRelease,
  ownsStorage,
  isDeployedTwice,
  isOwner,
  isRollout,
  newestNumber,
  reachedDeployed,
  storageOwnership,
  unfinishedByLabel,
} from '@belay/releases';
import type { Facts, Observed } from './facts';
import * as say from './messages';
import type { StatusMessage } from './messages';
import { claimantStatus } from './rules/claimant';
import { attemptKey, mustWait, rollbackTarget, unrecordedRollback } from './rules/remediation';
import { recordLag, syncOf } from './rules/sync';

export interface Deploy {
  type: 'install' | 'upgrade';
  revision: number;
  inputs: Inputs;
}

export interface RollBack {
  type: 'roll back';
  to: number;
  revision: number;
}

export interface RunTests {
  type: 'test';
  revision: Revision;
  digest: string;
}

export type Action =
  | Deploy
  | RollBack
  | RunTests
  | { type: 'correct drift' }
  | { type: 'copy history'; from: Ownership }
  | { type: 'record rollback'; revision: Revision }
  /** Brings the record and the owner label up to date with what Helm has stored. */
  | { type: 'sync record'; reason: string };

export interface Decision {
  /** What to do under the lock, if anything. */
  action?: Action;
  /** What the status says meanwhile, when it is written, and when the next reconcile is. */
  status: StatusMessage;
}

/** The first rule that applies wins. */
export function decide(facts: Facts): Decision {
  if (facts.accessError) return { status: say.inaccessible(facts) };
  const { release, claim, record, history, lock, missingPermission, fluxOwner, fluxOrphan } = facts;
  const isSynced = syncOf(facts) === 'in sync';

  if (missingPermission) return { status: say.denied(facts, missingPermission) };
  if (fluxOwner) return { status: say.drivenByFlux(facts, fluxOwner) };
  if (fluxOrphan && !claim.adopt) return { status: say.notAdopted(facts, fluxOrphan) };
  if (!record || !isOwner(record, claim) || record.spec.phase !== 'Owned') {
    return { status: claimantStatus(facts, isSynced) };
  }

  const holds = ownsStorage(claim.ownerHash, history, record);
  const isReady = isSynced && holds;
  if (lock) return { status: isReady && !isRollout(lock) ? say.deployed(facts) : say.running(facts, lock) };
  const ownership = holds ? undefined : storageOwnership(claim, history, facts.claims);
  if (ownership === 'owned by another') return { status: say.labelledByAnother(facts) };
  if (ownership === 'not adopted') return { status: say.notAdopted(facts) };
  if (release.spec.suspend) return { status: isReady ? say.deployed(facts) : say.suspended(facts) };

  const update = recordUpdate(facts, record, holds);
  if (update) return start(facts, update);
  if (!isSynced) return decideRollout(facts, record);
  const hasDrifted = facts.drift?.deviations.some(({ state }) => state === 'drifted');
  if (hasDrifted && release.spec.driftDetection.mode === 'enabled') return start(facts, { type: 'correct drift' });
  return { status: say.deployed(facts) };
}

/** The record and the storage labels are brought up to date first, because the later rules rely on them. */
function recordUpdate(facts: Observed, record: Ownership, holds: boolean): Action | undefined {
  const sync = syncOf(facts);
  if (facts.fluxOrphan) return { type: 'copy history', from: facts.fluxOrphan };
  if (!holds) {
    return sync === 'behind' ? undefined : { type: 'sync record', reason: 'it adopts a release that needs no change' };
  }
  const rolledBack = unrecordedRollback(record, facts.history);
  if (rolledBack) return { type: 'record rollback', revision: rolledBack };
  const reason = recordLag(facts, record, sync === 'in sync');
  return reason === undefined ? undefined : { type: 'sync record', reason };
}

/** For an owner whose newest revision is not what it asks for, or has not been tested. */
function decideRollout(facts: Observed, record: Ownership): Decision {
  const { release, history, dependencies } = facts;
  const { digest, inputs } = facts.desired;
  const newest = history.at(-1);
  const revision = newestNumber(history) + 1;

  const unfinished = unfinishedByLabel(history);
  if (unfinished) return { status: say.unfinished(facts, record, unfinished) };
  // An upgrade now would leave the older one deployed, and its repair would ask for a second upgrade.
  if (isDeployedTwice(history)) return { status: say.deployedTwice(facts) };
  // The rollback goes before newer inputs, which may never get as far as replacing the failed revision.
  const target = record.spec.attempts && rollbackTarget(facts, record.spec.attempts);
  if (target) return start(facts, { type: 'roll back', to: target.number, revision });
  const attempts = digest && attemptsOf(record.spec.attempts, attemptKey(release, digest));
  if (attempts && mustWait(facts, attempts)) return { status: say.failed(facts, attempts) };
  if (syncOf(facts) === 'untested' && newest && digest) return start(facts, { type: 'test', revision: newest, digest });
  // Dependencies go before the inputs, which one of them may be about to provide.
  if (dependencies?.unmet.length) return { status: say.awaitingDependencies(facts, dependencies) };
  if (!inputs) return { status: say.noInputs(facts) };
  // An upgrade over an install that never finished would skip the install hooks, and report success.
  const type = hasNoRelease(history) || !reachedDeployed(history) ? 'install' : 'upgrade';
  return start(facts, { type, revision, inputs });
}

function start(facts: Observed, action: Action): Decision {
  return { action, status: say.starting(facts, isRollout(lockFor(action))) };
}

/** What the record's lock says while the action runs. */
export function lockFor(action: Action): Omit<Lock, 'replica' | 'since'> {
  switch (action.type) {
    case 'install':
    case 'upgrade':
      return { operation: action.type, revision: action.revision, digest: action.inputs.digest };
    case 'roll back':
      return { operation: 'rollback', revision: action.revision };
    case 'test':
      return { operation: 'test', revision: action.revision.number };
    case 'correct drift':
      return { operation: 'drift correction' };
    case 'copy history':
    case 'record rollback':
    case 'sync record':
      return { operation: 'settle' };
  }
}
