import { STORAGE_LABEL, type Lock, type OwnerRef, type Ownership, type OwnershipSpec } from '@belay/api';
import type { BelayEvent } from '@belay/events';
import { objectId, type History } from '@belay/helm';
import {
  asOrphan,
  describeObjects,
  describeOwner,
  describeRelease,
  hasWorked,
  isMadeByBelay,
  isPending,
  hasNoRelease,
  lastRevisionOfFlux,
  ownerHashOf,
  labelledOwner,
  toRef,
  toTimestamp,
  unlocked,
  type Claim,
} from '@belay/releases';
import type { Change, Facts } from './decide';

export interface Transition {
  /** The record afterwards; undefined if it goes. */
  spec: OwnershipSpec | undefined;
  events: BelayEvent[];
}

/** What belongs to one owner's time, and must not reach the next. A lock that is still there is a dead one. */
const FRESH = {
  phase: 'Owned',
  releasedAt: undefined,
  attempts: undefined,
  uninstall: undefined,
  lock: undefined,
} as const;

export function transition(facts: Facts, change: Change): Transition {
  const { recordKey, record, history = [], now } = facts;
  const subject = describeRelease(recordKey.release);
  const granted = ({ owner }: Claim, reason: string): BelayEvent => ({
    type: 'ownership.granted',
    object: owner,
    release: recordKey.release,
    reason,
    message: `${describeOwner(owner)} owns ${subject}: ${change.reason}.`,
  });
  const released = (owner: OwnerRef, reason: string, message: string): BelayEvent => ({
    type: 'ownership.released',
    object: owner,
    release: recordKey.release,
    reason,
    message,
  });

  if (change.action === 'grant')
    return { spec: grant(facts, change.claim), events: [granted(change.claim, 'Granted')] };
  if (!record) throw new Error(`cannot ${change.action} ${subject}, which has no record`);
  const { spec } = record;
  const leaver = describeOwner(spec.owner);

  switch (change.action) {
    case 'refresh':
      return { spec: boundTo(record, change.claim), events: [] };

    case 'rebind':
      return {
        spec: { ...boundTo(record, change.claim), ...FRESH, ...unlocked(spec, now) },
        events: [granted(change.claim, 'Rebound')],
      };

    case 'hand over':
    case 'hand back': {
      const isOver = change.action === 'hand over';
      const ownerHash = facts.history ? labelledOwner(history) : ownerHashOf(spec.owner);
      const reason = isOver ? 'HandedOver' : 'HandedBack';
      return {
        spec: {
          ...boundTo(record, change.claim),
          ...FRESH,
          ...unlocked(spec, now),
          intent: undefined,
          previousOwner: isOver ? spec.owner : undefined,
          inheritedStamp: ownerHash === change.claim.ownerHash ? undefined : ownerHash,
        },
        events: [
          released(spec.owner, reason, `${leaver} leaves ${subject} running, to ${describeOwner(change.claim.owner)}.`),
          granted(change.claim, reason),
        ],
      };
    }

    case 'complete hand-over': {
      // An heir that left unstamped still answers for what it inherited.
      const isUnstamped = !facts.history || labelledOwner(history) === spec.inheritedStamp;
      const message = `${describeOwner(spec.owner)} has taken over ${subject}.`;
      return {
        spec: { ...spec, previousOwner: undefined, inheritedStamp: isUnstamped ? spec.inheritedStamp : undefined },
        events: spec.previousOwner ? [released(spec.previousOwner, 'HandOverComplete', message)] : [],
      };
    }

    case 'release':
      return {
        spec: { ...spec, phase: 'Releasing', releasedAt: toTimestamp(now), attempts: undefined },
        events: [released(spec.owner, 'Released', `${leaver} gives up ${subject}: ${change.reason}.`)],
      };

    case 'orphan': {
      // The finalizer manager takes off the list whatever is gone.
      const objects = spec.inventory?.objects.map(toRef) ?? [];
      const list = objects.length > 0 ? ` Left behind: ${describeObjects(objects)}.` : '';
      const message = `${subject} is orphaned: ${change.reason}.${list}`;
      return {
        spec: { ...spec, ...asOrphan(spec, { objects, inventory: spec.inventory }, change.reason, now) },
        events: [
          { type: 'release.orphaned', object: spec.owner, release: recordKey.release, reason: 'Orphaned', message },
        ],
      };
    }

    case 'vacate':
      return {
        // What an earlier owner left behind stays on record.
        spec: spec.orphaned && {
          ...spec,
          ...FRESH,
          phase: 'Orphaned',
          intent: undefined,
          previousOwner: undefined,
          inheritedStamp: undefined,
        },
        events:
          spec.phase === 'Owned'
            ? [released(spec.owner, 'Released', `${leaver} gives up ${subject}: ${change.reason}.`)]
            : [],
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
  // Until an adopter has stamped the release, it is still the orphan that it was.
  if (history && labelledOwner(history) !== claim.ownerHash) return { ...base, inventory, chart, leftovers, orphaned };
  // The incumbent takes back its own objects. What an earlier owner left behind stays on record.
  const own = new Set(inventory?.objects.map(objectId));
  const others = leftovers?.filter((ref) => !own.has(objectId(ref))) ?? [];
  return {
    ...base,
    ...(others.length > 0 && { leftovers: others, orphaned }),
    chart,
    inventory: inventory ?? { everDeployed: !history || hasWorked(history), objects: [] },
    lock: history && lockOfRunningHelm(history, now),
  };
}

/** The record was lost under a helm that may still be running. If its replica is dead, so is this lock. */
function lockOfRunningHelm(history: History, now: number): Lock | undefined {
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
