import { STAMP, type Lock, type Ownership } from '@belay/api';
import { describeObject, type Finding, type History } from '@belay/helm';
import {
  attemptsOf,
  denial,
  describeOwner,
  describeRelease,
  hash,
  holdsStorage,
  isBackingOff,
  isNamesake,
  isOurs,
  isOutstanding,
  isPending,
  isVacant,
  listSome,
  mayBeRestored,
  reachedDeployed,
  stampedOwner,
  toTimestamp,
  type Failure,
  type Succession,
} from '@belay/releases';
import type { Departure } from './departure';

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
  succession: Succession;
  /** What became of the objects, once Belay has removed Helm's storage. */
  remains: readonly Finding[];
  /** The right that the last attempt lacked has been granted since. */
  rightGranted: boolean;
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
  | { action: 'wait'; message: string; until?: number }
  /** It may need a person. */
  | { action: 'blocked'; message: string; until?: number; nextAttemptAt?: number };

const letGo = (reason: string): Deletion => ({ action: 'let go', reason });
const orphan = (reason: string): Deletion => ({ action: 'orphan', reason });
const wait = (message: string): Deletion => ({ action: 'wait', message });

export function decideDeletion(facts: DeletionFacts): Deletion {
  const { departure, record, lock, succession } = facts;
  const subject = describeRelease(departure.place.storage);
  if (record?.spec.owner.uid !== departure.owner.uid) return decideForNonOwner(facts);
  const { phase, uninstall } = record.spec;

  if (phase === 'Orphaned') return letGo('its release is on record as orphaned');
  if (uninstall === 'Done') return letGo('its release is uninstalled');
  const removal = removalOfBelay(facts);
  if (removal) return orphan(removal);
  if (lock) return wait(`Waiting for the ${lock.operation} of ${subject} to end.`);
  if (phase === 'Owned') return wait(`Waiting for the ownership manager to release ${subject}.`);

  const canInherit = !departure.hasVanished || !mayBeRestored(record);
  if (succession.wants === 'same chart' && canInherit) {
    return wait(`Handing ${subject} over to ${describeOwner(succession.heir.owner)}.`);
  }
  // Something that is about to be looked at may still turn out to be an heir, and then nothing is orphaned either.
  if (succession.wants === 'not yet known' && canInherit && !succession.heir.observed)
    return holdBack(facts, succession);
  if (departure.hasVanished && !isCoveredByIntent(facts, record)) return orphan('its owner vanished');
  if (departure.policy === 'Orphan') return orphan('its deletion policy is Orphan');
  if (succession.wants === 'not yet known') return holdBack(facts, succession);
  return decideUninstall(facts, record);
}

function decideForNonOwner(facts: DeletionFacts): Deletion {
  const { departure, record, storage } = facts;
  const subject = describeRelease(departure.place.storage);
  if (removalOfBelay(facts)) return letGo('Belay is being removed');
  if (record?.spec.previousOwner && isNamesake(record.spec.previousOwner, departure.owner)) {
    return wait(`Handing ${subject} over to ${describeOwner(record.spec.owner)}.`);
  }
  if (record?.spec.phase === 'Orphaned') return letGo('its release is on record as orphaned');

  const isStillItsOwn = storage.ok
    ? stampedOwner(storage.history) === departure.stamp && record?.spec.inheritedStamp !== departure.stamp
    : !record || isNamesake(record.spec.owner, departure.owner);
  if (!isStillItsOwn) return letGo('it owns nothing');
  if (storage.ok || departure.place.cluster !== undefined) {
    return wait(`Waiting for the ownership manager to rebuild the record of ${subject}.`);
  }
  // Restored without status or record, and its cluster never answered: there is nothing to put a record under.
  if (departure.policy === 'Orphan') return orphan('its deletion policy is Orphan');
  return blocked(facts, storage.failure.message);
}

function decideUninstall(facts: DeletionFacts, record: Ownership): Deletion {
  const { departure, storage, remains, isNamespaceGoing, now } = facts;
  if (!storage.ok) return blocked(facts, storage.failure.message);
  const { history } = storage;
  const isLast = isNamespaceGoing ? 'its namespace is being deleted' : undefined;

  if (isVacant(history)) {
    if (record.spec.uninstall !== 'Purging') {
      return { action: 'uninstall', hooks: false, isLast: isLast ?? "Helm's storage had vanished" };
    }
    const outstanding = remains.filter(isOutstanding);
    if (!isLast && outstanding.length > 0 && outstanding.every(({ state }) => state !== 'present')) {
      return blocked(facts, explainRemains(departure, outstanding));
    }
  } else if (!holdsStorage(departure.stamp, history, record)) {
    return letGo('someone else has made the release anew');
  }
  if (isLast) return { action: 'uninstall', hooks: false, isLast };

  // Helm would uninstall under a running install, and that would go on making objects.
  const newest = history.at(-1);
  const presumedDeadAt =
    newest && isPending(newest) && !isOurs(newest) ? Date.parse(newest.createdAt) + facts.stuckAfter : 0;
  if (now < presumedDeadAt) {
    const cause = `Revision ${newest?.number} is ${newest?.status}: someone else's helm may still be running.`;
    return blocked(facts, cause, presumedDeadAt);
  }

  const { attempts } = record.spec;
  if (attempts && now >= deadlineOf(facts)) return blocked(facts, attempts.message);
  if (attempts && attemptsOf(attempts, attemptKey(departure)) && isBackingOff(attempts, now, facts.rightGranted)) {
    const nextAttemptAt = Date.parse(attempts.nextAt);
    return blocked(facts, attempts.message, nextAttemptAt, nextAttemptAt);
  }
  // Delete hooks are written for a release that works, and one that never did would fail them for ever.
  return { action: 'uninstall', hooks: !departure.skipHooks && everDeployed(facts), isLast: undefined };
}

/** The one place where being blocked turns into being orphaned. */
function blocked(facts: DeletionFacts, cause: string, until = Infinity, nextAttemptAt?: number): Deletion {
  if (facts.isNamespaceGoing) return orphan(`its namespace is being deleted, and the uninstall is blocked. ${cause}`);
  const deadline = deadlineOf(facts);
  if (facts.now >= deadline) return orphan(`its uninstall was blocked for too long. ${cause}`);
  const wayOut =
    deadline === Infinity
      ? 'To give up and leave it running, set spec.deletion.policy to Orphan.'
      : `At ${toTimestamp(deadline)} Belay gives up and records what is left.`;
  return { action: 'blocked', message: `${cause} ${wayOut}`, until: Math.min(until, deadline), nextAttemptAt };
}

function holdBack(facts: DeletionFacts, { heir }: Extract<Succession, { wants: 'not yet known' }>): Deletion {
  const cause = `${describeOwner(heir.owner)} may want to take this release over, and its chart or its cluster is not known yet. Mend or delete it.`;
  return blocked({ ...facts, isNamespaceGoing: facts.isNamespaceGoing && heir.observed }, cause);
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
  return record?.spec.inventory?.everDeployed ?? (!storage.ok || storage.history.at(-1)?.status === 'uninstalling');
}

/** Deleting the CRD looks like a user deleting every Release, and so does deleting the namespace that holds them. */
function removalOfBelay({ crdUid, isBelayNamespaceGoing }: DeletionFacts): string | undefined {
  if (crdUid === undefined) return 'the Release CRD is being deleted';
  return isBelayNamespaceGoing ? "Belay's namespace is being deleted" : undefined;
}

/** A first install that lost its owner before it got a finalizer, and nothing else that could look like one. */
function isCoveredByIntent({ departure, crdUid, storage }: DeletionFacts, { metadata, spec }: Ownership): boolean {
  if (spec.intent?.recordUid !== metadata.uid || spec.intent.crdUid !== crdUid) return false;
  return !storage.ok || storage.history.every((each) => isOurs(each) && each.labels[STAMP.owner] === departure.stamp);
}

export function explainRemains({ place }: Departure, outstanding: readonly Finding[]): string {
  const refused = outstanding.find((finding) => finding.state === 'denied');
  if (refused) {
    const why = denial(place.access, refused.message)?.message ?? refused.message;
    return `${describeObject(refused.ref)} cannot be removed. ${why}`;
  }
  const held = outstanding.map((finding) =>
    finding.state === 'terminating' && finding.finalizers.length > 0
      ? `${describeObject(finding.ref)} (held by finalizer ${finding.finalizers.join(' and ')})`
      : describeObject(finding.ref),
  );
  return `Deleted, but still there: ${listSome(held)}. Belay removes no finalizer but its own; see to the controller behind it.`;
}
