import type { Journal, Lock, Ownership, Release } from '@belay/api';
import { canResume, lastRollout } from '@belay/engine';
import { unchangedSince, type History, type Revision } from '@belay/helm';
import type { Inputs } from '@belay/inputs';
import {
  attemptsOf,
  digestOf,
  hasNoRelease,
  isDeployedTwice,
  isOwner,
  isPending,
  isRollout,
  newestNumber,
  ownsStorage,
  reachedDeployed,
  requestedRollback,
  rollbackRequestOf,
  storageOwnership,
  unfinishedByLabel,
  withSpec,
  type RollbackRequest,
} from '@belay/releases';
import { awaitedPlan, isOfSameRequest, mayStopHooksOf, retryOf } from '@belay/runtime';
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

/** Carries on the newest revision from its journal: one that was interrupted, or one that failed. */
export interface Resume {
  type: 'resume';
  operation: Journal['operation'];
  revision: Revision;
}

export interface RollBack {
  type: 'roll back';
  to: number;
  revision: number;
  /** The id of the request of `belay rollback`. Without it, it is the remediation of a failed revision. */
  request?: string;
}

export interface RunTests {
  type: 'test';
  revision: Revision;
  digest: string;
}

export type Action =
  | Deploy
  | Resume
  | RollBack
  | RunTests
  | { type: 'correct drift' }
  | { type: 'update CRDs'; inputs: Inputs }
  /** The operation on the newest revision has ended, and its holder was interrupted before it could say so. */
  | { type: 'record outcome'; operation: Journal['operation']; revision: Revision }
  | { type: 'copy history'; from: Ownership }
  /** Out of Helm's ConfigMap driver. */
  | { type: 'move history'; revisions: History }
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
  if (lock) return { status: statusUnder(facts, record, lock, isReady) };
  const ownership = holds ? undefined : storageOwnership(claim, history, facts.claims);
  if (ownership === 'owned by another') return { status: say.labelledByAnother(facts) };
  if (ownership === 'not adopted') return { status: say.notAdopted(facts) };
  // People suspend a Release first in an incident, and a rollback that they ask for then is no surprise to them.
  const request = requestedRollback(release, history);
  if (release.spec.suspend && !request) return { status: isReady ? say.deployed(facts) : say.suspended(facts) };
  if (facts.inConfigMaps) return decideMove(facts, facts.inConfigMaps);

  const resumable = holds ? resumableRevision(history, record) : undefined;
  if (resumable && isPending(resumable.revision)) {
    const next = request ? overtakingRollback(facts, request, resumable) : overtaking(facts, resumable);
    return start(facts, next ?? resumable);
  }
  const update = recordUpdate(facts, record, holds);
  if (update) return start(facts, update);
  if (request) return followingDrift(facts, decideRollback(facts, record, request, resumable));
  if (!isSynced) return followingDrift(facts, decideRollout(facts, record, resumable));
  const crdUpdate = dueCrdUpdate(facts);
  if (crdUpdate) return start(facts, crdUpdate);
  return mustCorrectDrift(facts) ? start(facts, { type: 'correct drift' }) : { status: say.deployed(facts) };
}

/** While a change is held back, the deployed revision is still kept from drifting. */
function followingDrift(facts: Observed, { action, status }: Decision): Decision {
  if (action) return { action, status };
  return {
    ...(mustCorrectDrift(facts) && { action: { type: 'correct drift' } }),
    status: say.withDrift(facts, status),
  };
}

function mustCorrectDrift({ release: { spec }, drift }: Observed): boolean {
  return spec.driftDetection.mode === 'enabled' && Boolean(drift?.deviations.some(({ state }) => state === 'drifted'));
}

function statusUnder(facts: Observed, record: Ownership, lock: Lock, isReady: boolean): StatusMessage {
  if (isReady && !isRollout(lock)) return say.deployed(facts);
  if (lock.operation === 'drift correction') return decide(underOwnLock(facts)).status;
  // Newer inputs have been refused, and the revision that they were to replace goes on meanwhile.
  const { digest } = facts.desired;
  const attempts = digest && attemptsOf(record.spec.attempts, attemptKey(facts.release, digest));
  const isOfOthers = lock.digest !== undefined && lock.digest !== digest;
  const plan = isOfOthers && awaitedPlan(facts);
  if (plan) return { ...say.awaitingApproval(facts, plan), result: say.recheck(facts) };
  if (!attempts || !isOfOthers) return say.running(facts, lock);
  // Their next attempt can be overdue for as long as the lock is held, as when they wait for a dependency.
  const status = say.failed(facts, attempts);
  return mustWait(facts, attempts) ? status : { ...status, result: say.recheck(facts) };
}

/** An install would take the objects of a release in Helm's ConfigMap driver, and run its install hooks again. */
function decideMove(facts: Observed, revisions: History): Decision {
  if (!facts.claim.adopt) return { status: say.inConfigMaps(facts) };
  const newest = revisions.at(-1);
  const isUnfinished = newest && (isPending(newest) || newest.status === 'uninstalling');
  if (isUnfinished && facts.now < unchangedSince(newest) + facts.settings.stuckAfter)
    return { status: say.busyInConfigMaps(facts, newest) };
  return start(facts, { type: 'move history', revisions });
}

/** The record and the storage labels are brought up to date first, because the later rules rely on them. */
function recordUpdate(facts: Observed, record: Ownership, holds: boolean): Action | undefined {
  const sync = syncOf(facts);
  if (facts.fluxOrphan) return { type: 'copy history', from: facts.fluxOrphan };
  if (!holds) {
    return sync === 'behind' ? undefined : { type: 'sync record', reason: 'it adopts a release that needs no change' };
  }
  const [{ journal }, newest] = [record.spec, facts.history.at(-1)];
  if (newest && journal && !journal.isCounted && lastRollout(facts.history, record.spec))
    return { type: 'record outcome', operation: journal.operation, revision: newest };
  const rolledBack = unrecordedRollback(record, facts.history);
  if (rolledBack) return { type: 'record rollback', revision: rolledBack };
  const reason = recordLag(facts, record, sync === 'in sync');
  return reason === undefined ? undefined : { type: 'sync record', reason };
}

/** For an owner whose newest revision is not what it asks for, or has not been tested. */
function decideRollout(facts: Observed, record: Ownership, failed: Resume | undefined): Decision {
  const { release, history, dependencies } = facts;
  const { digest } = facts.desired;
  const inputs = inputsAtHand(facts);
  const newest = history.at(-1);
  const revision = newestNumber(history) + 1;

  const blocked = awaitingRepair(facts, record);
  if (blocked) return { status: blocked };
  // The rollback goes before newer inputs, which may never get as far as replacing the failed revision.
  const target = record.spec.attempts && rollbackTarget(facts, record.spec.attempts);
  if (target) return start(facts, { type: 'roll back', to: target.number, revision });
  const attempts = digest && attemptsOf(record.spec.attempts, attemptKey(release, digest));
  if (attempts && mustWait(facts, attempts)) return { status: say.failed(facts, attempts) };
  if (syncOf(facts) === 'untested' && newest && digest && !isTestStopped(release, record, newest))
    return start(facts, { type: 'test', revision: newest, digest });
  // Dependencies go before the inputs, which one of them may be about to provide.
  if (dependencies?.unmet.length) return { status: say.awaitingDependencies(facts, dependencies) };
  // A retry of the same inputs makes no new revision, so it repeats no hook and keeps what was rendered at random.
  if (failed && failed.operation !== 'rollback' && isOfSameRequest(facts, failed.revision))
    return start(facts, dueCrdUpdate(facts) ?? failed);
  const plan = awaitedPlan(facts);
  if (plan) return { status: say.awaitingApproval(facts, plan) };
  return inputs ? start(facts, deployOf(history, inputs)) : { status: say.noInputs(facts) };
}

/** For an owner that `belay rollback` holds at an earlier revision, whatever its inputs are. */
function decideRollback(
  facts: Observed,
  record: Ownership,
  request: RollbackRequest,
  failed: Resume | undefined,
): Decision {
  if (syncOf(facts) === 'rolled back') return { status: say.rolledBack(facts, request) };
  const blocked = awaitingRepair(facts, record);
  if (blocked) return { status: blocked };
  const attempts = attemptsOf(record.spec.attempts, attemptKey(facts.release, request.id));
  if (attempts && mustWait(facts, attempts)) return { status: say.failed(facts, attempts) };
  return start(facts, failed && isToCarryOn(facts, request, failed.revision) ? failed : rollbackOf(facts, request));
}

/** Only the next revision can stop a hook, so a `belay retry` that asks for that makes the rollback afresh. */
function isToCarryOn({ release }: Observed, { id }: RollbackRequest, revision: Revision): boolean {
  return rollbackRequestOf(revision) === id && !mayStopHooksOf(release, revision.number);
}

function rollbackOf({ history }: Observed, { id, to }: RollbackRequest): RollBack {
  // If a person's helm has undone the rollback, its target may have left the history since.
  const done = history.findLast((each) => rollbackRequestOf(each) === id && each.status === 'superseded');
  return { type: 'roll back', to: done?.number ?? to, revision: newestNumber(history) + 1, request: id };
}

/** The rollback that takes the place of a pending revision, unless it is that revision, or has just been refused. */
function overtakingRollback(facts: Observed, request: RollbackRequest, { revision }: Resume): RollBack | undefined {
  const attempts = attemptsOf(facts.record?.spec.attempts, attemptKey(facts.release, request.id));
  const isDue = !isToCarryOn(facts, request, revision) && !(attempts && mustWait(facts, attempts));
  return isDue ? rollbackOf(facts, request) : undefined;
}

function awaitingRepair(facts: Observed, record: Ownership): StatusMessage | undefined {
  const unfinished = unfinishedByLabel(facts.history);
  if (unfinished) return say.unfinished(facts, record, unfinished);
  // An upgrade now would leave the older one deployed, and its repair would ask for a second upgrade.
  return isDeployedTwice(facts.history) ? say.deployedTwice(facts) : undefined;
}

/** Whether `belay retry` has asked to stop a running test. As after a failed one, a new revision follows, and stops it. */
function isTestStopped(release: Release, { spec: { journal } }: Ownership, { number }: Revision): boolean {
  return journal?.operation === 'test' && journal.step !== 'done' && mayStopHooksOf(release, number);
}

function deployOf(history: History, inputs: Inputs): Deploy {
  // An upgrade over an install that never finished would skip the install hooks, and report success.
  const type = hasNoRelease(history) || !reachedDeployed(history) ? 'install' : 'upgrade';
  return { type, revision: newestNumber(history) + 1, inputs };
}

function resumableRevision(history: History, { spec: { journal } }: Ownership): Resume | undefined {
  return canResume(history, journal)
    ? { type: 'resume', operation: journal.operation, revision: history.at(-1) as Revision }
    : undefined;
}

/** The deploy that takes the place of a pending revision, if other inputs or a retry are ready to be rendered. */
function overtaking(facts: Observed, { operation, revision }: Resume): Deploy | undefined {
  const { release, record, history, dependencies } = facts;
  const inputs = inputsAtHand(facts);
  if (!inputs || dependencies?.unmet.length || awaitedPlan(facts)) return undefined;
  const attempts = attemptsOf(record?.spec.attempts, attemptKey(release, inputs.digest));
  const isSame = operation === 'rollback' ? attempts?.rollback !== undefined : isOfSameRequest(facts, revision);
  return isSame || (attempts && mustWait(facts, attempts)) ? undefined : deployOf(history, inputs);
}

/** An action that needs the chart must not take the lock and a helm slot, and then wait for the chart's source. */
function inputsAtHand({ desired }: Observed): Inputs | undefined {
  return desired.awaited ? undefined : desired.inputs;
}

function dueCrdUpdate(facts: Observed): Action | undefined {
  const { release, record, now } = facts;
  const inputs = inputsAtHand(facts);
  const { spec } = release;
  // A lost record, or one of the first release, names no policy. That must not overwrite CRDs that are newer by now.
  const { policy = spec.crds === 'CreateReplace' ? spec.crds : 'Create', nextAt, retry } = record?.spec.crds ?? {};
  const isDue =
    policy !== spec.crds || (nextAt !== undefined && (now >= Date.parse(nextAt) || retry !== retryOf(release)));
  return inputs && isDue ? { type: 'update CRDs', inputs } : undefined;
}

/** The facts as the holder of the lock sees them. The lock is its own, so the decision must not wait for it. */
export function underOwnLock(facts: Observed): Observed {
  return { ...facts, record: facts.record && withSpec(facts.record, { lock: undefined }), lock: undefined };
}

/** Whether the holder of the lock must end its wait, since it was started for `startedFor` and other work is due now. */
export function mustMakeWay(facts: Observed, startedFor: Release): boolean {
  const { action } = decide(underOwnLock(facts));
  const { lock, release } = facts;
  if (!lock || !action || !isRollout(lockFor(action))) return false;
  const { operation, revision, digest } = lockFor(action);
  if ('request' in action) return operation !== lock.operation || revision !== lock.revision;
  const isDeploy = action.type === 'install' || action.type === 'upgrade';
  if (isDeploy && (revision !== lock.revision || digest !== lock.digest)) return true;
  return attemptKey(release, '') !== attemptKey(startedFor, '');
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
    case 'resume': {
      const { operation, revision } = action;
      const digest = operation === 'rollback' ? undefined : digestOf(revision);
      return { operation: operation as Lock['operation'], revision: revision.number, ...(digest && { digest }) };
    }
    case 'roll back':
      return { operation: 'rollback', revision: action.revision };
    case 'test':
      return { operation: 'test', revision: action.revision.number };
    case 'correct drift':
      return { operation: 'drift correction' };
    case 'update CRDs':
      return { operation: 'CRD update' };
    case 'copy history':
    case 'move history':
    case 'record outcome':
    case 'record rollback':
    case 'sync record':
      return { operation: 'settle' };
  }
}
