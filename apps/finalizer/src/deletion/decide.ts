import { STORAGE_LABEL, type Cause, type Lock, type Ownership } from '@belay/api';
import type { UninstallRequest } from '@belay/engine';
import type { ObjectState } from '@belay/helm';
import {
  attemptsOf,
  describeOwner,
  describeRelease,
  hasNoRelease,
  hasSameName,
  hasWorked,
  isBackingOff,
  isHeldByFlux,
  isMadeByBelay,
  isOutstanding,
  isPending,
  labelledOwner,
  mayBeRestored,
  ownsStorage,
  presumedDeadAt,
  reachedDeployed,
  type Claim,
} from '@belay/releases';
import { isHeldOnlyByKubernetes, type Deletion, type Facts } from './facts';
import {
  dependentRemains,
  describeOutstanding,
  hookRunning,
  lastFailure,
  objectsRemain,
  successorUnknown,
  uninstalling,
  withWayOut,
  type Blocker,
} from './messages';

/** A deletion waits this long for the deployer to examine a Release that may turn out to be its successor. */
const SUCCESSOR_WAIT = 60_000;
/** One command deletes its objects one after another, so a dependent may be deleted this much later than its dependency. */
const SAME_COMMAND = 5000;

export interface Uninstall {
  action: 'uninstall';
  hooks: UninstallRequest['hooks'];
  /** If this is set, what stays after the attempt is recorded as an orphan for this reason, and not retried. */
  lastAttemptBecause?: string;
}

/** A deletion that waits ends by itself, and one that is blocked may need a person. `until` is when that may change. */
export type Pending =
  | { action: 'wait'; message: string; cause?: Cause; until?: number }
  | { action: 'blocked'; message: string; cause: Cause; until?: number; nextAttemptAt?: number };

export type Decision = Uninstall | Pending | { action: 'remove finalizer' | 'orphan'; reason: string };

const removeFinalizer = (reason: string): Decision => ({ action: 'remove finalizer', reason });
const orphan = (reason: string): Decision => ({ action: 'orphan', reason });
const wait = (message: string, until?: number): Decision => ({ action: 'wait', message, until });
const lastAttempt = (because: string): Decision => ({
  action: 'uninstall',
  hooks: 'skip',
  lastAttemptBecause: because,
});

export function decideDeletion(facts: Facts): Decision {
  const { deletion, record, lock, fluxOwner, succession } = facts;
  const removal = removalOfBelay(facts);
  if (record?.spec.owner.uid !== deletion.owner.uid) return decideForNonOwner(facts);
  const ending = endingOf(record);
  if (ending) return removeFinalizer(ending);
  if (removal) return orphan(removal);
  if (lock) return awaitOperation(facts, record, lock);
  if (fluxOwner) return orphan(`${describeOwner(fluxOwner)} contests it`);
  if (record.spec.phase === 'Owned') return wait(`Waiting for the ownership manager to release ${subjectOf(facts)}.`);

  const handOver = awaitHandOver(facts, record);
  if (handOver) return handOver;
  if (deletion.hasVanished && !isCoveredByIntent(facts, record)) return orphan('its owner vanished');
  if (deletion.policy === 'Orphan') return orphan('its deletion policy is Orphan');
  if (succession.successor) return blocked(facts, successorUnknown(succession.successor));
  return decideUninstall(facts, record);
}

/** Says how the deletion of the record's owner has ended, if it has. No other fact matters then. */
export function endingOf({ spec }: Ownership): string | undefined {
  if (spec.phase === 'Orphaned') return 'its release is on record as orphaned';
  return spec.uninstall === 'Done' ? 'its release is uninstalled' : undefined;
}

/** The ownership manager hands the release over. The deletion only waits for that, if it will or may happen. */
function awaitHandOver(facts: Facts, record: Ownership): Decision | undefined {
  const { deletion, now } = facts;
  const { successor, wants } = facts.succession;
  if (!successor || (deletion.hasVanished && mayBeRestored(record))) return undefined;
  const next = describeOwner(successor.owner);
  if (wants === 'same chart') return wait(`Handing ${subjectOf(facts)} over to ${next}.`);
  const until = deletion.since + SUCCESSOR_WAIT;
  const isUndecided = wants === 'not yet compared' || !successor.observed;
  return isUndecided && now < until
    ? wait(`Waiting to see whether ${next} takes ${subjectOf(facts)} over.`, until)
    : undefined;
}

function awaitOperation(facts: Facts, record: Ownership, { operation }: Lock): Decision {
  const { deletion, runningHook } = facts;
  const subject = subjectOf(facts);
  if (operation !== 'uninstall') return wait(`Waiting for the ${operation} of ${subject} to end.`);
  // A retry can take as long as the attempt that failed, so the status goes on showing that failure.
  const failed = attemptsOf(record.spec.attempts, deletion.attemptKey);
  if (failed) return { action: 'blocked', ...withWayOut(lastFailure(failed), deadlineOf(facts)) };
  if (!runningHook) return wait(uninstalling(subject));
  return { action: 'wait', ...hookRunning(subject, runningHook) };
}

function decideForNonOwner(facts: Facts): Decision {
  const { deletion, record, storage } = facts;
  const subject = subjectOf(facts);
  if (removalOfBelay(facts)) return removeFinalizer('Belay is being removed');
  if (isHeldByFlux(record)) return removeFinalizer('Flux drives its release');
  if (record?.spec.previousOwner && hasSameName(record.spec.previousOwner, deletion.owner)) {
    // The record already names the successor, so one that cannot finish taking over need not hold this Release for ever.
    const until = Math.max(facts.isNamespaceTerminating ? 0 : deletion.orphanAt, deletion.since + SUCCESSOR_WAIT);
    if (facts.now >= until) return removeFinalizer('its successor owns the release');
    return wait(`Handing ${subject} over to ${describeOwner(record.spec.owner)}.`, until);
  }
  if (record?.spec.phase === 'Orphaned') return removeFinalizer('its release is on record as orphaned');

  const isStillItsOwn = storage.ok
    ? labelledOwner(storage.history) === deletion.ownerHash && record?.spec.inheritedStamp !== deletion.ownerHash
    : !record || hasSameName(record.spec.owner, deletion.owner);
  if (!isStillItsOwn) return removeFinalizer('it owns nothing');
  if (storage.ok || deletion.location.cluster !== undefined) {
    return wait(`Waiting for the ownership manager to rebuild the record of ${subject}.`);
  }
  // The Release was restored without status or record, and its cluster has never answered, so no record can be made.
  if (deletion.policy === 'Orphan') return orphan('its deletion policy is Orphan');
  return blocked(facts, storage.failure);
}

function decideUninstall(facts: Facts, record: Ownership): Decision {
  const { deletion, storage, objects, isNamespaceTerminating, now } = facts;
  if (!storage.ok) return blocked(facts, storage.failure);
  const { history } = storage;

  if (!hasNoRelease(history) && !ownsStorage(deletion.ownerHash, history, record)) {
    return removeFinalizer('someone else has installed the release again');
  }
  if (isNamespaceTerminating) return lastAttempt('its namespace is being deleted');
  if (hasNoRelease(history)) {
    if (record.spec.uninstall !== 'Purging') return lastAttempt("Helm's storage had vanished");
    const outstanding = objects.filter(isOutstanding);
    if (outstanding.every(({ state }) => state !== 'present')) return awaitObjects(facts, outstanding);
  }

  const dependent = facts.dependents?.find((each) => now < waitsForDependentUntil(each, deletion));
  if (dependent && !record.spec.uninstall)
    return { action: 'wait', ...dependentRemains(dependent), until: waitsForDependentUntil(dependent, deletion) };

  // A running helm would go on creating objects during the uninstall.
  const newest = history.at(-1);
  if (newest && isPending(newest) && !isMadeByBelay(newest)) {
    const deadAt = presumedDeadAt(newest, facts.stuckAfter);
    const message = `Revision ${newest.number} is ${newest.status}: someone else's helm may still be running.`;
    if (now < deadAt) return blocked(facts, { cause: { type: 'RepairPending' }, message }, deadAt);
  }

  const { attempts } = record.spec;
  if (attempts && now >= deadlineOf(facts)) return blocked(facts, lastFailure(attempts));
  if (attempts && attemptsOf(attempts, deletion.attemptKey) && isBackingOff(attempts, now, facts.permissionGranted)) {
    const nextAttemptAt = Date.parse(attempts.nextAt);
    return blocked(facts, lastFailure(attempts), nextAttemptAt, nextAttemptAt);
  }
  return { action: 'uninstall', hooks: hooksOf(facts, record) };
}

function hooksOf(facts: Facts, record: Ownership): Uninstall['hooks'] {
  if (facts.deletion.skipHooks) return 'skip';
  if (everDeployed(facts)) return 'run';
  // Delete hooks are written for a release that works, and one that never did might fail them for ever.
  const hasTried = record.spec.journal?.operation === 'delete' && facts.now >= deadlineOf(facts);
  return hasTried ? 'skip' : 'try';
}

/** Helm's storage is purged, and deleting any of the outstanding objects again would not help. */
function awaitObjects(facts: Facts, outstanding: readonly ObjectState[]): Decision {
  const { deletion, now } = facts;
  // One more attempt finds nothing to delete, and records under the lock that the uninstall is done.
  if (outstanding.length === 0) return { action: 'uninstall', hooks: 'skip' };
  const until = Math.min(deletion.since + deletion.timeout, deadlineOf(facts));
  return outstanding.every(isHeldOnlyByKubernetes) && now < until
    ? wait(`Waiting for ${describeOutstanding(outstanding)} to go.`, until)
    : blocked(facts, objectsRemain(deletion, outstanding));
}

/** This is the only place where a blocked deletion is given up and orphaned. */
function blocked(facts: Facts, blocker: Blocker, until = Infinity, nextAttemptAt?: number): Decision {
  if (facts.isNamespaceTerminating)
    return orphan(`its namespace is being deleted, and the uninstall is blocked. ${blocker.message}`);
  const deadline = deadlineOf(facts);
  if (facts.now >= deadline) return orphan(`its uninstall was blocked for too long. ${blocker.message}`);
  return { action: 'blocked', ...withWayOut(blocker, deadline), until: Math.min(until, deadline), nextAttemptAt };
}

function waitsForDependentUntil(dependent: Claim, { since, orphanAt }: Deletion): number {
  return dependent.terminating ? orphanAt : Math.min(since + SAME_COMMAND, orphanAt);
}

function subjectOf({ deletion }: Facts): string {
  return describeRelease(deletion.location.storage);
}

/** Returns the time at which a blocked deletion is given up. A release that never worked gets only its timeout. */
export function deadlineOf(facts: Facts): number {
  const { orphanAt, since, timeout } = facts.deletion;
  return everDeployed(facts) ? orphanAt : Math.min(orphanAt, since + timeout);
}

function everDeployed({ record, storage }: Facts): boolean {
  if (storage.ok && reachedDeployed(storage.history)) return true;
  return record?.spec.inventory?.everDeployed ?? (!storage.ok || hasWorked(storage.history));
}

/** Deleting the CRD looks like a user deleting every Release, and so does deleting the namespace that holds them. */
function removalOfBelay({ crdUid, isBelayNamespaceTerminating }: Facts): string | undefined {
  if (crdUid === undefined) return 'the Release CRD is being deleted';
  return isBelayNamespaceTerminating ? "Belay's namespace is being deleted" : undefined;
}

/** Whether this is a first install whose Release was deleted before it got the finalizer. A restore must not count. */
function isCoveredByIntent({ deletion, crdUid, storage }: Facts, { metadata, spec }: Ownership): boolean {
  if (spec.intent?.recordUid !== metadata.uid || spec.intent.crdUid !== crdUid) return false;
  return (
    !storage.ok ||
    storage.history.every((each) => isMadeByBelay(each) && each.labels[STORAGE_LABEL.owner] === deletion.ownerHash)
  );
}
