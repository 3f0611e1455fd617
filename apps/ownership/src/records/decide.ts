import type { Ownership } from '@belay/api';
import type { History } from '@belay/helm';
import {
  claimNamed,
  ownsStorage,
  isGone,
  isHeldByFlux,
  hasLostRevisions,
  hasNoRelease,
  isWaiting,
  queueFor,
  mayBeRestored,
  mayHoldAnything,
  mayRebind,
  ownerHashOf,
  labelledOwner,
  storageOwnership,
  type Claim,
  type RecordKey,
  type Succession,
} from '@belay/releases';
import { isDeepStrictEqual } from 'node:util';

export interface Facts {
  recordKey: RecordKey;
  record: Ownership | undefined;
  /** Whether a live replica holds the record's lock. */
  isLocked: boolean;
  /** All the claims on this namespace and release name, in any scope. */
  claims: readonly Claim[];
  /** The queue is long, and the claims behind its front were not read live. */
  isPartlyCached?: boolean;
  /** Helm's storage. It is absent if the cluster cannot be reached. */
  history?: History;
  /** The UIDs of the first of the `contenders` that has the permissions to write the release, and of the owner if it has. */
  eligible: ReadonlySet<string>;
  /** Who would follow an owner that is leaving. */
  succession: Succession;
  now: number;
}

export type RecordChange =
  | { action: 'grant' | 'rebind' | 'refresh' | 'hand over' | 'hand back'; claim: Claim; reason: string }
  | { action: 'complete hand-over' | 'release' | 'revoke' | 'orphan'; reason: string };

export type Decision = RecordChange | { action: 'none' } | { action: 'wait'; reason: string };

const none: Decision = { action: 'none' };
const completeHandOver: Decision = {
  action: 'complete hand-over',
  reason: 'the previous owner has nothing left to protect',
};
const wait = (reason: string): Decision => ({ action: 'wait', reason });
const revoke = (reason: string): Decision => ({ action: 'revoke', reason });
/** The objects of the owner's deleted revisions still run, and only the record lists them. */
const orphanWithoutRevisions: Decision = {
  action: 'orphan',
  reason: "its owner's revisions were deleted, and only earlier ones stay",
};
const rebind = (claim: Claim): Decision => ({
  action: 'rebind',
  claim,
  reason: 'it has the name of the owner on record',
});

export function decide(facts: Facts): Decision {
  const { record } = facts;
  if (!record) return decideWithoutOwner(facts);
  // Other controllers keep a HelmRelease's record, and the finalizer manager ends it.
  if (isHeldByFlux(record)) return none;
  const owner = claimNamed(record.spec.owner, record, facts.claims);
  const isStaying = owner !== undefined && owner.owner.uid === record.spec.owner.uid && !owner.terminating;

  if (isStaying && record.spec.phase === 'Owned' && !isCurrent(record, owner)) {
    return { action: 'refresh', claim: owner, reason: 'its identity or its deletion policy changed' };
  }
  // The successor may hold the lock for as long as a rollout takes, and the previous owner must not wait for that.
  if (isStaying && record.spec.previousOwner && facts.history && hasTakenOver(owner, facts.history)) {
    return completeHandOver;
  }
  if (facts.isLocked) return wait('the owner changes only while the lock is free');
  if (record.spec.phase === 'Orphaned') return decideWithoutOwner(facts);
  if (isStaying) return record.spec.phase === 'Owned' ? decideForStayingOwner(facts, record, owner) : rebind(owner);
  const isNew = owner !== undefined && owner.owner.uid !== record.spec.owner.uid && !isGone(owner);
  return isNew ? decideForRecreatedOwner(facts, record, owner) : decideForLeavingOwner(facts, record, owner);
}

/** A new object has the owner's name: the owner restored from a backup, or its replacement. */
function decideForRecreatedOwner(facts: Facts, record: Ownership, recreated: Claim): Decision {
  const { history } = facts;
  // Nothing is left to rebind to, so the new object queues like any other claimant.
  if (record.spec.uninstall === 'Done') return revoke('it is uninstalled');
  if (recreated.cluster !== undefined) {
    const mayHaveIt = mayTakeBack(recreated, record, history);
    if (mayHaveIt) return rebind(recreated);
    if (mayHaveIt === undefined) return wait('it is not known yet which chart the new object of that name wants');
    if (record.spec.previousOwner) return decideForLeavingOwner(facts, record, undefined);
    return { action: 'orphan', reason: 'its owner vanished, and the new Release of that name wants another chart' };
  }
  // Rebinding would tie the new object to this cluster, and it may have been created for another.
  if (holdsAnything(recreated.ownerHash, record, history))
    return wait('it is not known yet which cluster the new object of that name is for');
  return history && hasLostRevisions(record, history)
    ? orphanWithoutRevisions
    : revoke('it left, and had stored nothing');
}

/** Extends `mayRebind` to a cluster that cannot be reached, where only the record can say what is stored. */
function mayTakeBack(claim: Claim, record: Ownership, history: History | undefined): boolean | undefined {
  if (history) return mayRebind(claim, record, history);
  return claim.adopt || claim.hasFinalizer || !mayHoldAnything(record) || undefined;
}

function decideWithoutOwner(facts: Facts): Decision {
  const { recordKey, record, claims, history, eligible } = facts;
  const queue = queueFor(recordKey, claims);
  // An orphan's last owner may still exist until its finalizer is removed, and must not get the release back.
  const present = queue.filter((claim) => (record ? !claim.terminating : !isGone(claim)));
  if (present.length === 0) return none;

  if (!history) {
    const leaving = present.find((claim) => claim.terminating);
    return leaving
      ? { action: 'grant', claim: leaving, reason: 'its finalizer says that it stored a revision' }
      : wait('the cluster cannot be reached');
  }
  // An upgrade from here would make every object anew in this namespace, and delete the ones that run.
  if (record?.spec.targetNamespace && !hasNoRelease(history)) return wait('Flux put its objects in another namespace');
  const labelled = present.find((claim) => storageOwnership(claim, history, claims) === 'own');
  if (labelled) {
    return mayRebind(labelled, record, history)
      ? { action: 'grant', claim: labelled, reason: "Helm's storage has its owner label" }
      : wait('it is not known yet which chart the new object of that name wants');
  }

  const first = contenders(facts).find((claim) => eligible.has(claim.owner.uid));
  if (!first) return present.some(isWaiting) ? wait('no claimant may have it yet') : none;
  return {
    action: 'grant',
    claim: first,
    reason: hasNoRelease(history) ? 'it is first in the queue' : 'it asks to adopt it',
  };
}

function decideForStayingOwner(facts: Facts, record: Ownership, owner: Claim): Decision {
  const { history, claims, eligible } = facts;
  if (!history) return wait('the cluster cannot be reached');

  if (isHandingOver(record)) {
    if (hasTakenOver(owner, history) || !ownsStorage(owner.ownerHash, history, record)) return completeHandOver;
    return wait('the successor does not have its finalizer and its owner label yet');
  }
  if (holdsAnything(owner.ownerHash, record, history)) return none;

  // An owner that has stored nothing, and could not deploy either, must not block the other claims.
  const ownership = storageOwnership(owner, history, claims);
  if (ownership === 'not adopted' && hasLostRevisions(record, history)) return orphanWithoutRevisions;
  if (ownership === 'not adopted' || ownership === 'owned by another') return revoke('someone else made the release');
  if (!eligible.has(owner.owner.uid) && eligible.size > 0) return revoke('it may not write the release');
  return none;
}

/** The owner is terminating, or has vanished. */
function decideForLeavingOwner(facts: Facts, record: Ownership, owner: Claim | undefined): Decision {
  const { history, claims, succession } = facts;
  const { spec } = record;
  const isFinalizing = owner !== undefined && !isGone(owner);

  if (spec.previousOwner) {
    const previous = claimNamed(spec.previousOwner, record, claims);
    const isDone = isFinalizing && history !== undefined && hasTakenOver(owner, history);
    // A new Release of that name has the finalizer only if it may have the release.
    const isBack = previous?.owner.uid === spec.previousOwner.uid ? !isGone(previous) : previous?.hasFinalizer;
    return previous && isBack && !isDone
      ? { action: 'hand back', claim: previous, reason: 'its successor left before it had taken over' }
      : completeHandOver;
  }
  // If the owner's namespace has become trusted or untrusted, its claim has moved to the record of another scope.
  const hasMoved = (claim: Claim): boolean =>
    claim.owner.uid === spec.owner.uid && claim.scope !== spec.scope && !isGone(claim);
  if (claims.some(hasMoved)) return revoke('the trust in its namespace changed');
  if (spec.uninstall === 'Done') {
    return isFinalizing ? wait('its finalizer is about to come off') : revoke('it is uninstalled');
  }
  if (!holdsAnything(ownerHashOf(spec.owner), record, history)) {
    if (history && hasLostRevisions(record, history)) return orphanWithoutRevisions;
    if (spec.uninstall === undefined) return revoke('it left, and had stored nothing');
    // What has appeared since Belay removed the storage is not the owner's to pass on.
    if (history && !hasNoRelease(history)) return revoke('someone else has made the release anew');
  }
  if (succession.wants === 'same chart' && (isFinalizing || !mayBeRestored(record))) {
    return {
      action: 'hand over',
      claim: succession.successor,
      reason: 'it is next in the queue and wants the same chart',
    };
  }
  if (spec.phase === 'Owned')
    return { action: 'release', reason: isFinalizing ? 'it is being deleted' : 'it has vanished' };
  return wait('the finalizer manager is ending the deletion');
}

/** Returns the claims whose permissions decide who gets a release that nobody holds, in queue order. */
export function contenders({ recordKey, record, claims, history }: Omit<Facts, 'eligible'>): Claim[] {
  if (!history) return [];
  const possible = queueFor(recordKey, claims).filter(
    (claim) => isWaiting(claim) && ['no release', 'adoptable'].includes(storageOwnership(claim, history, claims)),
  );
  if (!record || record.spec.phase === 'Orphaned') return possible;
  const hasRival = possible.some((claim) => claim.owner.uid !== record.spec.owner.uid);
  return hasRival && !holdsAnything(ownerHashOf(record.spec.owner), record, history) ? possible : [];
}

/** Whether the record needs no change, as far as can be told without Helm's storage. That covers nearly all records. */
export function isUpToDate(recordKey: RecordKey, record: Ownership | undefined, claims: readonly Claim[]): boolean {
  if (isHeldByFlux(record)) return true;
  const queue = queueFor(recordKey, claims);
  if (!record || record.spec.phase === 'Orphaned') return queue.length === 0;
  const owner = queue.find((claim) => claim.owner.uid === record.spec.owner.uid);
  if (!owner || owner.terminating || record.spec.phase !== 'Owned') return false;
  return isCurrent(record, owner) && !isHandingOver(record) && (owner.hasFinalizer || queue.length === 1);
}

/** Whether the record has the owner's current access and deletion settings, which it needs if the owner vanishes. */
function isCurrent({ spec: { access, intent, deletionPolicy = 'Uninstall' } }: Ownership, owner: Claim): boolean {
  return (
    isDeepStrictEqual(access, owner.access) &&
    deletionPolicy === owner.deletion.policy &&
    (!intent || isDeepStrictEqual(intent, { ...intent, ...owner.deletion }))
  );
}

function isHandingOver({ spec }: Ownership): boolean {
  return spec.previousOwner !== undefined || spec.inheritedStamp !== undefined;
}

function hasTakenOver(successor: Claim, history: History): boolean {
  return successor.hasFinalizer && labelledOwner(history) === successor.ownerHash;
}

/** Whether the owner has a stored revision, or objects that have outlived their storage. In doubt, it has. */
function holdsAnything(ownerHash: string, record: Ownership, history: History | undefined): boolean {
  if (!history) return mayHoldAnything(record);
  return hasNoRelease(history)
    ? (record.spec.inventory?.objects.length ?? 0) > 0
    : ownsStorage(ownerHash, history, record);
}
