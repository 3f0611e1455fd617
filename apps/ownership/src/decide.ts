import type { Ownership } from '@belay/api';
import type { History } from '@belay/helm';
import {
  claimNamed,
  ownsStorage,
  isGone,
  isHeldByFlux,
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
  /** A live replica holds the record's lock. */
  isLocked: boolean;
  /** All that name this namespace and release name, in any scope. */
  claims: readonly Claim[];
  /** Absent if the cluster cannot be reached. */
  history?: History;
  /** The UIDs of those `contenders` that could write the release. */
  eligible: ReadonlySet<string>;
  /** Who would follow an owner that is leaving. */
  succession: Succession;
  now: number;
}

export type Change =
  | { action: 'grant' | 'rebind' | 'refresh' | 'hand over' | 'hand back'; claim: Claim; reason: string }
  | { action: 'complete hand-over' | 'release' | 'vacate' | 'orphan'; reason: string };

export type Decision = Change | { action: 'rest' } | { action: 'wait'; reason: string };

const rest: Decision = { action: 'rest' };
const wait = (reason: string): Decision => ({ action: 'wait', reason });
const vacate = (reason: string): Decision => ({ action: 'vacate', reason });
const rebind = (claim: Claim): Decision => ({
  action: 'rebind',
  claim,
  reason: 'it has the name of the owner on record',
});

export function decide(facts: Facts): Decision {
  const { record } = facts;
  if (!record) return decideVacancy(facts);
  // The finalizer manager says how a HelmRelease's time has ended.
  if (isHeldByFlux(record)) return rest;
  const owner = claimNamed(record.spec.owner, record, facts.claims);
  const isStaying = owner !== undefined && owner.owner.uid === record.spec.owner.uid && !owner.terminating;

  if (isStaying && record.spec.phase === 'Owned' && !isCurrent(record, owner)) {
    return { action: 'refresh', claim: owner, reason: 'its identity or its deletion policy changed' };
  }
  if (facts.isLocked) return wait('the owner changes only while the lock is free');
  if (record.spec.phase === 'Orphaned') return decideVacancy(facts);
  if (isStaying) return record.spec.phase === 'Owned' ? decideTenure(facts, record, owner) : rebind(owner);
  const isNew = owner !== undefined && owner.owner.uid !== record.spec.owner.uid && !isGone(owner);
  return isNew ? decideNamesake(facts, record, owner) : decideDeparture(facts, record, owner);
}

/** A new object has the owner's name: the owner restored from a backup, or its replacement. */
function decideNamesake(facts: Facts, record: Ownership, namesake: Claim): Decision {
  const { history } = facts;
  // Nothing is left to rebind to, so it queues like any other new claimant.
  if (record.spec.uninstall === 'Done') return vacate('it is uninstalled');
  if (namesake.cluster !== undefined) {
    const mayHaveIt = mayTakeBack(namesake, record, history);
    if (mayHaveIt) return rebind(namesake);
    if (mayHaveIt === undefined) return wait('it is not known yet which chart the new object of that name wants');
    if (record.spec.previousOwner) return decideDeparture(facts, record, undefined);
    return { action: 'orphan', reason: 'its owner vanished, and the new Release of that name wants another chart' };
  }
  // Rebinding would tie it to this cluster, and it may have been made anew for another.
  return holdsAnything(namesake.ownerHash, record, history)
    ? wait('it is not known yet which cluster the new object of that name is for')
    : vacate('it left, and had stored nothing');
}

/** As `mayRebind`. While the cluster cannot be reached, only the record can say what is stored. */
function mayTakeBack(claim: Claim, record: Ownership, history: History | undefined): boolean | undefined {
  if (history) return mayRebind(claim, record, history);
  return claim.adopt || claim.hasFinalizer || !mayHoldAnything(record) || undefined;
}

function decideVacancy(facts: Facts): Decision {
  const { recordKey, record, claims, history, eligible } = facts;
  const line = queueFor(recordKey, claims);
  // After an orphaning, the last owner may still be there, about to be let go.
  const present = line.filter((claim) => (record ? !claim.terminating : !isGone(claim)));
  if (present.length === 0) return rest;

  if (!history) {
    const leaver = present.find((claim) => claim.terminating);
    return leaver
      ? { action: 'grant', claim: leaver, reason: 'its finalizer says that it stored a revision' }
      : wait('the cluster cannot be reached');
  }
  // An upgrade from here would make every object anew in this namespace, and delete the ones that run.
  if (record?.spec.targetNamespace && !hasNoRelease(history)) return wait('Flux put its objects in another namespace');
  const incumbent = present.find((claim) => storageOwnership(claim, history, claims) === 'own');
  if (incumbent) {
    return mayRebind(incumbent, record, history)
      ? { action: 'grant', claim: incumbent, reason: "Helm's storage bears its stamp" }
      : wait('it is not known yet which chart the new object of that name wants');
  }

  const first = contenders(facts).find((claim) => eligible.has(claim.owner.uid));
  if (!first) return present.some(isWaiting) ? wait('no claimant may have it yet') : rest;
  return {
    action: 'grant',
    claim: first,
    reason: hasNoRelease(history) ? 'it is first in line' : 'it asks to adopt it',
  };
}

function decideTenure(facts: Facts, record: Ownership, owner: Claim): Decision {
  const { history, claims, eligible } = facts;
  if (!history) return wait('the cluster cannot be reached');

  if (isHandingOver(record)) {
    if (hasTakenOver(owner, history) || !ownsStorage(owner.ownerHash, history, record)) {
      return { action: 'complete hand-over', reason: 'the previous owner has nothing left to protect' };
    }
    return wait('the heir does not have its finalizer and its stamp yet');
  }
  if (holdsAnything(owner.ownerHash, record, history)) return rest;

  // An owner that has nothing, and could get nothing, must not keep others from it.
  const standing = storageOwnership(owner, history, claims);
  if (standing === 'not adopted' || standing === 'owned by another') return vacate('someone else made the release');
  if (!eligible.has(owner.owner.uid) && eligible.size > 0) return vacate('it may not write the release');
  return rest;
}

/** The owner is terminating, or has vanished. */
function decideDeparture(facts: Facts, record: Ownership, owner: Claim | undefined): Decision {
  const { history, claims, succession } = facts;
  const { spec } = record;
  const isHeld = owner !== undefined && !isGone(owner);

  if (spec.previousOwner) {
    const previous = claimNamed(spec.previousOwner, record, claims);
    const isDone = isHeld && history !== undefined && hasTakenOver(owner, history);
    // A new Release of that name has the finalizer only if it may have the release.
    const isBack = previous?.owner.uid === spec.previousOwner.uid ? !isGone(previous) : previous?.hasFinalizer;
    return previous && isBack && !isDone
      ? { action: 'hand back', claim: previous, reason: 'its heir left before it had taken over' }
      : { action: 'complete hand-over', reason: 'the previous owner has nothing left to protect' };
  }
  // Its namespace was trusted, or is now, and so its claim has moved to the record of another scope.
  const hasMoved = (claim: Claim): boolean =>
    claim.owner.uid === spec.owner.uid && claim.scope !== spec.scope && !isGone(claim);
  if (claims.some(hasMoved)) return vacate('the trust in its namespace changed');
  if (spec.uninstall === 'Done') {
    return isHeld ? wait('its finalizer is about to come off') : vacate('it is uninstalled');
  }
  if (!holdsAnything(ownerHashOf(spec.owner), record, history)) {
    if (spec.uninstall === undefined) return vacate('it left, and had stored nothing');
    // What has appeared since Belay removed the storage is not the owner's to pass on.
    if (history && !hasNoRelease(history)) return vacate('someone else has made the release anew');
  }
  if (succession.wants === 'same chart' && (isHeld || !mayBeRestored(record))) {
    return { action: 'hand over', claim: succession.successor, reason: 'it is next in line and wants the same chart' };
  }
  if (spec.phase === 'Owned') return { action: 'release', reason: isHeld ? 'it is being deleted' : 'it has vanished' };
  return wait('the finalizer manager is ending the deletion');
}

/** The claims whose rights decide who gets a release that nobody holds, in line order. */
export function contenders({ recordKey, record, claims, history }: Omit<Facts, 'eligible'>): Claim[] {
  if (!history) return [];
  const open = queueFor(recordKey, claims).filter(
    (claim) => isWaiting(claim) && ['no release', 'adoptable'].includes(storageOwnership(claim, history, claims)),
  );
  if (!record || record.spec.phase === 'Orphaned') return open;
  const hasRival = open.some((claim) => claim.owner.uid !== record.spec.owner.uid);
  return hasRival && !holdsAnything(ownerHashOf(record.spec.owner), record, history) ? open : [];
}

/** Says `rest` without a look at Helm's storage, for the states that nearly every record is in. */
export function isQuiet(recordKey: RecordKey, record: Ownership | undefined, claims: readonly Claim[]): boolean {
  if (isHeldByFlux(record)) return true;
  const line = queueFor(recordKey, claims);
  if (!record || record.spec.phase === 'Orphaned') return line.length === 0;
  const owner = line.find((claim) => claim.owner.uid === record.spec.owner.uid);
  if (!owner || owner.terminating || record.spec.phase !== 'Owned') return false;
  return isCurrent(record, owner) && !isHandingOver(record) && (owner.hasFinalizer || line.length === 1);
}

/** The record must be enough to end a deletion after the owner has vanished. */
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

/** A stored revision, or objects that have outlived their storage. When in doubt, yes. */
function holdsAnything(ownerHash: string, record: Ownership, history: History | undefined): boolean {
  if (!history) return mayHoldAnything(record);
  return hasNoRelease(history)
    ? (record.spec.inventory?.objects.length ?? 0) > 0
    : ownsStorage(ownerHash, history, record);
}
