import { STORAGE_LABEL, type Cause, type Lock, type OwnerRef, type Ownership } from '@belay/api';
import type { History, ObjectState } from '@belay/helm';
import {
  attemptsOf,
  describeOwner,
  describeRelease,
  hash,
  hasNoRelease,
  hasSameName,
  hasWorked,
  ownsStorage,
  isBackingOff,
  isHeldByFlux,
  isMadeByBelay,
  isOutstanding,
  isPending,
  labelledOwner,
  mayBeRestored,
  presumedDeadAt,
  reachedDeployed,
  type Claim,
  type Failure,
  type Succession,
} from '@belay/releases';
import type { Departure } from './departure';
import { patienceFor } from './dependents';
import {
  dependentRemains,
  describeRemains,
  hookRunning,
  isWindingDown,
  lastFailure,
  objectsRemain,
  successorUnknown,
  withWayOut,
  type Blocker,
  type DeleteHook,
} from './remains';

/** How long a deletion waits for the deployer to look at a Release that may turn out to be an heir. */
const PATIENCE_FOR_HEIR = 60_000;

export interface DeletionFacts {
  departure: Departure;
  record: Ownership | undefined;
  /** The record's lock, if a live replica holds it. */
  lock: Lock | undefined;
  /** Helm's history, or why the cluster cannot be used. */
  storage: { ok: true; history: History } | { ok: false; failure: Failure };
  /** The Release CRD, unless it is gone or terminating. */
  crdUid: string | undefined;
  isBelayNamespaceGoing: boolean;
  /** The owner's namespace, or that of Helm's storage, is being deleted. */
  isNamespaceGoing: boolean;
  /** The delete hook that a running uninstall waits for. */
  runningHook?: DeleteHook;
  succession: Succession;
  /** The HelmRelease that contests the release. */
  fluxOwnerOf?: OwnerRef;
  /** The Releases that depend on this one, and have something deployed. */
  dependents?: readonly Claim[];
  /** What became of the objects, once Belay has removed Helm's storage. */
  remains: readonly ObjectState[];
  /** The right that the last attempt lacked has been granted since. */
  permissionGranted: boolean;
  stuckAfter: number;
  now: number;
}

export interface Uninstall {
  action: 'uninstall';
  hooks: boolean;
  /** Why whatever stays after this attempt is recorded, not retried. */
  isLast: string | undefined;
}

export type Deletion =
  | Uninstall
  | { action: 'let go' | 'orphan'; reason: string }
  /** It ends by itself. */
  | { action: 'wait'; message: string; cause?: Cause; until?: number }
  /** It may need a person. */
  | { action: 'blocked'; message: string; cause: Cause; until?: number; nextAttemptAt?: number };

const letGo = (reason: string): Deletion => ({ action: 'let go', reason });
const orphan = (reason: string): Deletion => ({ action: 'orphan', reason });
const wait = (message: string, until?: number): Deletion => ({ action: 'wait', message, until });

export function decideDeletion(facts: DeletionFacts): Deletion {
  const { departure, record, lock, succession } = facts;
  const subject = describeRelease(departure.location.storage);
  if (record?.spec.owner.uid !== departure.owner.uid) return decideForNonOwner(facts);
  const { phase, uninstall } = record.spec;

  if (phase === 'Orphaned') return letGo('its release is on record as orphaned');
  if (uninstall === 'Done') return letGo('its release is uninstalled');
  const removal = removalOfBelay(facts);
  if (removal) return orphan(removal);
  if (lock) return whileLocked(facts, record, lock);
  if (facts.fluxOwnerOf) return orphan(`${describeOwner(facts.fluxOwnerOf)} contests it`);
  if (phase === 'Owned') return wait(`Waiting for the ownership manager to release ${subject}.`);

  const canInherit = !departure.hasVanished || !mayBeRestored(record);
  if (succession.wants === 'same chart' && canInherit) {
    return wait(`Handing ${subject} over to ${describeOwner(succession.successor.owner)}.`);
  }
  const { successor } = succession;
  const until = departure.since + PATIENCE_FOR_HEIR;
  const isUndecided = succession.wants === 'not yet compared' || successor?.observed === false;
  if (successor && isUndecided && canInherit && facts.now < until) {
    return wait(`Waiting to see whether ${describeOwner(successor.owner)} takes ${subject} over.`, until);
  }
  const reasonToStay = whyItStays(facts, record);
  if (reasonToStay) return orphan(reasonToStay);
  return successor ? blocked(facts, successorUnknown(successor)) : decideUninstall(facts, record);
}

function whyItStays(facts: DeletionFacts, record: Ownership): string | undefined {
  if (facts.departure.hasVanished && !isCoveredByIntent(facts, record)) return 'its owner vanished';
  return facts.departure.policy === 'Orphan' ? 'its deletion policy is Orphan' : undefined;
}

function whileLocked(facts: DeletionFacts, record: Ownership, { operation }: Lock): Deletion {
  const { departure, runningHook } = facts;
  const subject = describeRelease(departure.location.storage);
  if (operation !== 'uninstall') return wait(`Waiting for the ${operation} of ${subject} to end.`);
  // A retry can take as long as the attempt that failed, and must not hide why that did.
  const failed = attemptsOf(record.spec.attempts, attemptKey(departure));
  if (failed) return { action: 'blocked', ...withWayOut(lastFailure(failed), deadlineOf(facts)) };
  if (!runningHook) return wait(`Uninstalling ${subject}.`);
  return { action: 'wait', ...hookRunning(subject, runningHook) };
}

function decideForNonOwner(facts: DeletionFacts): Deletion {
  const { departure, record, storage } = facts;
  const subject = describeRelease(departure.location.storage);
  if (removalOfBelay(facts)) return letGo('Belay is being removed');
  if (isHeldByFlux(record)) return letGo('Flux drives its release');
  if (record?.spec.previousOwner && hasSameName(record.spec.previousOwner, departure.owner)) {
    // The heir owns the release on record, so an heir that cannot finish taking over need not hold this for ever.
    const until = Math.max(facts.isNamespaceGoing ? 0 : departure.orphanAt, departure.since + PATIENCE_FOR_HEIR);
    if (facts.now >= until) return letGo('its heir owns the release');
    return wait(`Handing ${subject} over to ${describeOwner(record.spec.owner)}.`, until);
  }
  if (record?.spec.phase === 'Orphaned') return letGo('its release is on record as orphaned');

  const isStillItsOwn = storage.ok
    ? labelledOwner(storage.history) === departure.ownerHash && record?.spec.inheritedStamp !== departure.ownerHash
    : !record || hasSameName(record.spec.owner, departure.owner);
  if (!isStillItsOwn) return letGo('it owns nothing');
  if (storage.ok || departure.location.cluster !== undefined) {
    return wait(`Waiting for the ownership manager to rebuild the record of ${subject}.`);
  }
  // Restored without status or record, and its cluster never answered: there is nothing to put a record under.
  if (departure.policy === 'Orphan') return orphan('its deletion policy is Orphan');
  return blocked(facts, storage.failure);
}

function decideUninstall(facts: DeletionFacts, record: Ownership): Deletion {
  const { departure, storage, remains, isNamespaceGoing, now } = facts;
  if (!storage.ok) return blocked(facts, storage.failure);
  const { history } = storage;
  const isLast = isNamespaceGoing ? 'its namespace is being deleted' : undefined;

  if (hasNoRelease(history)) {
    if (record.spec.uninstall !== 'Purging') {
      return { action: 'uninstall', hooks: false, isLast: isLast ?? "Helm's storage had vanished" };
    }
    const outstanding = remains.filter(isOutstanding);
    if (!isLast && outstanding.every(({ state }) => state !== 'present')) return awaitRemains(facts, outstanding);
  } else if (!ownsStorage(departure.ownerHash, history, record)) {
    return letGo('someone else has made the release anew');
  }
  if (isLast) return { action: 'uninstall', hooks: false, isLast };

  const first = facts.dependents?.find((dependent) => now < patienceFor(dependent, departure));
  if (first && !record.spec.uninstall)
    return { action: 'wait', ...dependentRemains(first), until: patienceFor(first, departure) };

  // Helm would uninstall under a running install, and that would go on making objects.
  const newest = history.at(-1);
  if (newest && isPending(newest) && !isMadeByBelay(newest)) {
    const deadAt = presumedDeadAt(newest, facts.stuckAfter);
    const message = `Revision ${newest.number} is ${newest.status}: someone else's helm may still be running.`;
    if (now < deadAt) return blocked(facts, { cause: { type: 'RepairPending' }, message }, deadAt);
  }

  const { attempts } = record.spec;
  if (attempts && now >= deadlineOf(facts)) return blocked(facts, lastFailure(attempts));
  if (attempts && attemptsOf(attempts, attemptKey(departure)) && isBackingOff(attempts, now, facts.permissionGranted)) {
    const nextAttemptAt = Date.parse(attempts.nextAt);
    return blocked(facts, lastFailure(attempts), nextAttemptAt, nextAttemptAt);
  }
  // Delete hooks are written for a release that works, and one that never did would fail them for ever.
  return { action: 'uninstall', hooks: !departure.skipHooks && everDeployed(facts), isLast: undefined };
}

/** Helm is done, and nothing is left that another delete would help with. */
function awaitRemains(facts: DeletionFacts, outstanding: readonly ObjectState[]): Deletion {
  const { departure, now } = facts;
  // One more attempt, which finds nothing to do and says so under the lock.
  if (outstanding.length === 0) return { action: 'uninstall', hooks: false, isLast: undefined };
  const until = Math.min(departure.since + departure.timeout, deadlineOf(facts));
  return outstanding.every(isWindingDown) && now < until
    ? wait(`Waiting for ${describeRemains(outstanding)} to go.`, until)
    : blocked(facts, objectsRemain(departure, outstanding));
}

/** The one place where being blocked turns into being orphaned. */
function blocked(facts: DeletionFacts, blocker: Blocker, until = Infinity, nextAttemptAt?: number): Deletion {
  if (facts.isNamespaceGoing)
    return orphan(`its namespace is being deleted, and the uninstall is blocked. ${blocker.message}`);
  const deadline = deadlineOf(facts);
  if (facts.now >= deadline) return orphan(`its uninstall was blocked for too long. ${blocker.message}`);
  return { action: 'blocked', ...withWayOut(blocker, deadline), until: Math.min(until, deadline), nextAttemptAt };
}

export function deadlineOf(facts: DeletionFacts): number {
  const { orphanAt, since, timeout } = facts.departure;
  return everDeployed(facts) ? orphanAt : Math.min(orphanAt, since + timeout);
}

export function attemptKey({ edition }: Departure): string {
  return hash(['uninstall', edition]);
}

function everDeployed({ record, storage }: DeletionFacts): boolean {
  if (storage.ok && reachedDeployed(storage.history)) return true;
  return record?.spec.inventory?.everDeployed ?? (!storage.ok || hasWorked(storage.history));
}

/** Deleting the CRD looks like a user deleting every Release, and so does deleting the namespace that holds them. */
function removalOfBelay({ crdUid, isBelayNamespaceGoing }: DeletionFacts): string | undefined {
  if (crdUid === undefined) return 'the Release CRD is being deleted';
  return isBelayNamespaceGoing ? "Belay's namespace is being deleted" : undefined;
}

/** A first install that lost its owner before it got a finalizer, and nothing else that could look like one. */
function isCoveredByIntent({ departure, crdUid, storage }: DeletionFacts, { metadata, spec }: Ownership): boolean {
  if (spec.intent?.recordUid !== metadata.uid || spec.intent.crdUid !== crdUid) return false;
  return (
    !storage.ok ||
    storage.history.every((each) => isMadeByBelay(each) && each.labels[STORAGE_LABEL.owner] === departure.ownerHash)
  );
}
