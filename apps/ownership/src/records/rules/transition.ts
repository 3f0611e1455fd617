import { STORAGE_LABEL, type Lock, type OwnerRef, type Ownership, type OwnershipSpec } from '@belay/api';
import type { BelayEvent, EventType } from '@belay/events';
import { objectId, type History } from '@belay/helm';
import {
  asOrphan,
  describeOrphan,
  describeOwner,
  describeRelease,
  hasNoRelease,
  hasWorked,
  isMadeByBelay,
  isPending,
  labelledOwner,
  lastRevisionOfFlux,
  ownerHashOf,
  toRef,
  toTimestamp,
  unlocked,
  type Claim,
} from '@belay/releases';
import type { Facts, RecordChange } from '../decide';

export interface Transition {
  /** The record's new spec, or undefined if the record is deleted. */
  spec: OwnershipSpec | undefined;
  events: BelayEvent[];
}

/** Clears what must not pass from one owner to the next. A lock that is still there is that of a dead replica. */
const RESET = {
  phase: 'Owned',
  releasedAt: undefined,
  attempts: undefined,
  plan: undefined,
  uninstall: undefined,
  lock: undefined,
} as const;

/** Returns the record and the events that follow from a decided change. */
export function transition(facts: Facts, change: RecordChange): Transition {
  const { recordKey, record, history = [], now } = facts;
  const subject = describeRelease(recordKey.release);
  const event = (type: EventType, object: OwnerRef, reason: string, message: string): BelayEvent => ({
    type,
    object,
    release: recordKey.release,
    reason,
    message,
  });
  const granted = ({ owner }: Claim, reason: string): BelayEvent =>
    event('ownership.granted', owner, reason, `${describeOwner(owner)} owns ${subject}: ${change.reason}.`);

  if (change.action === 'grant')
    return { spec: grant(facts, change.claim), events: [granted(change.claim, 'Granted')] };
  if (!record) throw new Error(`cannot ${change.action} ${subject}, which has no record`);
  const { spec } = record;
  const ownerName = describeOwner(spec.owner);
  const released = event(
    'ownership.released',
    spec.owner,
    'Released',
    `${ownerName} gives up ${subject}: ${change.reason}.`,
  );

  switch (change.action) {
    case 'refresh':
      return { spec: boundTo(record, change.claim), events: [] };

    case 'rebind':
      return {
        spec: { ...boundTo(record, change.claim), ...RESET, ...unlocked(spec, now) },
        events: [granted(change.claim, 'Rebound')],
      };

    case 'hand over':
    case 'hand back': {
      const isOver = change.action === 'hand over';
      const ownerHash = facts.history ? labelledOwner(history) : ownerHashOf(spec.owner);
      const reason = isOver ? 'HandedOver' : 'HandedBack';
      const message = `${ownerName} leaves ${subject} running, to ${describeOwner(change.claim.owner)}.`;
      return {
        spec: {
          ...boundTo(record, change.claim),
          ...RESET,
          ...unlocked(spec, now),
          intent: undefined,
          previousOwner: isOver ? spec.owner : undefined,
          inheritedStamp: ownerHash === change.claim.ownerHash ? undefined : ownerHash,
        },
        events: [event('ownership.released', spec.owner, reason, message), granted(change.claim, reason)],
      };
    }

    case 'complete hand-over': {
      // A successor that leaves before it has set its owner label is still responsible for the release that it
      // inherited.
      const hasInheritedLabel = !facts.history || labelledOwner(history) === spec.inheritedStamp;
      const message = `${ownerName} has taken over ${subject}.`;
      return {
        spec: {
          ...spec,
          previousOwner: undefined,
          inheritedStamp: hasInheritedLabel ? spec.inheritedStamp : undefined,
        },
        events: spec.previousOwner
          ? [event('ownership.released', spec.previousOwner, 'HandOverComplete', message)]
          : [],
      };
    }

    case 'release':
      return {
        spec: { ...spec, phase: 'Releasing', releasedAt: toTimestamp(now), attempts: undefined },
        events: [released],
      };

    case 'orphan': {
      // The finalizer manager later removes from this list the objects that no longer exist.
      const objects = spec.inventory?.objects.map(toRef) ?? [];
      const message = describeOrphan(recordKey.release, change.reason, objects);
      return {
        spec: { ...spec, ...asOrphan(spec, { objects, inventory: spec.inventory }, change.reason, now) },
        events: [event('release.orphaned', spec.owner, 'Orphaned', message)],
      };
    }

    case 'revoke':
      return {
        // What an earlier owner left behind stays on record.
        spec: spec.orphaned && {
          ...spec,
          ...RESET,
          phase: 'Orphaned',
          intent: undefined,
          previousOwner: undefined,
          inheritedStamp: undefined,
        },
        events: spec.phase === 'Owned' ? [released] : [],
      };
  }
}

function boundTo({ metadata, spec }: Ownership, { owner, access, deletion }: Claim): OwnershipSpec {
  const intent = spec.intent && { ...spec.intent, ...deletion };
  return { ...spec, owner, access, deletionPolicy: storedPolicy(deletion), confirmedAs: metadata.uid, intent };
}

/** The default is left out, so that the records of earlier versions need no write. */
function storedPolicy({ policy }: Claim['deletion']): OwnershipSpec['deletionPolicy'] {
  return policy === 'Orphan' ? policy : undefined;
}

function grant({ recordKey, record, history, now }: Facts, claim: Claim): OwnershipSpec {
  const fluxRevision = lastRevisionOfFlux(history ?? [], record);
  const base = {
    ...recordKey,
    owner: claim.owner,
    phase: 'Owned',
    access: claim.access,
    deletionPolicy: storedPolicy(claim.deletion),
    confirmedAs: record?.metadata.uid,
    ...(fluxRevision && { fluxRevision }),
  } as const;
  const { inventory, chart, leftovers, orphaned } = record?.spec ?? {};
  if (history && hasNoRelease(history)) return { ...base, leftovers, orphaned };
  // The release stays an orphan on record until the adopter has set its owner label.
  if (history && labelledOwner(history) !== claim.ownerHash) return { ...base, inventory, chart, leftovers, orphaned };
  // The Release in the owner label takes back its own objects. What an earlier owner left behind stays on record.
  const own = new Set(inventory?.objects.map(objectId));
  const others = leftovers?.filter((ref) => !own.has(objectId(ref))) ?? [];
  return {
    ...base,
    ...(others.length > 0 && { leftovers: others, orphaned }),
    chart,
    inventory: inventory ?? { everDeployed: !history || hasWorked(history), objects: [] },
    lock: history && lockOfPendingRevision(history, now),
  };
}

/** Rebuilds the lock of an operation that may have outlived its record. If its replica is dead, so is the lock. */
function lockOfPendingRevision(history: History, now: number): Lock | undefined {
  const newest = history.at(-1);
  const replica = newest && isPending(newest) && isMadeByBelay(newest) && newest.labels[STORAGE_LABEL.replica];
  if (!replica) return undefined;
  return {
    replica,
    operation: newest.status.replace('pending-', '') as Lock['operation'],
    since: toTimestamp(now),
    digest: newest.labels[STORAGE_LABEL.digest],
    revision: newest.number,
  };
}
