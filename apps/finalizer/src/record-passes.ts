import { Releases, type Ownership } from '@belay/api';
import { done, requeueAfter, resyncAfter, type Result } from '@belay/controller';
import { formatKey, type ReadFrom } from '@belay/k8s';
import { claimNamed, isGone, isOfFlux, recordName, storageOf, type RecordKey } from '@belay/releases';
import { forgetWhatIsGone } from './actions/forget';
import { orphan } from './actions/orphan';
import { uninstall } from './actions/uninstall';
import type { Context, Finalizer } from './context';
import { decideDeletion } from './deletion';
import { departureOfVanished } from './departure';
import { endAfterFlux, isLeftByFlux } from './flux/ending';
import { observeDeletion, type Observation } from './observe';
import { byAge, nextLook } from './pace';

const SLOWEST_POLL = 10 * 60_000;

export async function glanceAtRecord(finalizer: Finalizer, recordKey: RecordKey): Promise<Result | undefined> {
  return (await abandonedRecord(finalizer, 'cached', recordKey)) ? undefined : done;
}

export async function lookAtRecord(context: Context, recordKey: RecordKey): Promise<Result> {
  const { app } = context;
  const record = await abandonedRecord(context, 'live', recordKey);
  if (!record) return done;
  if (record.spec.phase === 'Orphaned') {
    if (await forgetWhatIsGone(context, record)) return done;
    const age = app.clock.now() - Date.parse(record.spec.orphaned?.at ?? record.metadata.creationTimestamp);
    return resyncAfter(byAge(age, { least: Math.min(app.settings.recheck, SLOWEST_POLL), most: SLOWEST_POLL }));
  }
  if (isOfFlux(record)) {
    await endAfterFlux(context, record);
    return requeueAfter(app.settings.recheck);
  }

  const observation = await observeDeletion(context, departureOfVanished(record), record);
  const decision = decideDeletion(observation.facts);
  switch (decision.action) {
    case 'let go':
      return done;
    case 'orphan':
      await orphan(context, observation, decision.reason);
      return requeueAfter(0);
    case 'uninstall':
      uninstall(context, observation, () => observeLocked(context, recordKey));
      return requeueAfter(app.settings.recheck);
    case 'wait':
    case 'blocked':
      return nextLook(app, observation.facts, decision);
  }
}

async function observeLocked(context: Context, recordKey: RecordKey): Promise<Observation | undefined> {
  const record = await abandonedRecord(context, 'live', recordKey);
  if (!record || isOfFlux(record)) return undefined;
  return observeDeletion(context, departureOfVanished(record), record, { holdingLock: true });
}

/** The record, if no object of its owner's name is there to answer for it. */
async function abandonedRecord(
  { caches }: Finalizer,
  source: ReadFrom,
  recordKey: RecordKey,
): Promise<Ownership | undefined> {
  const record = await caches.record(source, recordName(recordKey));
  if (record && isOfFlux(record)) {
    return record.spec.phase === 'Orphaned' || (await isLeftByFlux(caches, source, record)) ? record : undefined;
  }
  if (!record || record.spec.phase === 'Owned' || record.spec.owner.kind !== Releases.kind) return undefined;
  const release = await caches.release(source, record.spec.owner);
  if (!release || formatKey(storageOf(release)) !== formatKey(recordKey.release)) return record;
  const claim = claimNamed(record.spec.owner, record, [caches.claimOf(release)]);
  // An orphan is looked after even beside a namesake that may not have it, but not before its owner was let go.
  const isAnswered = claim && !isGone(claim) && (record.spec.phase !== 'Orphaned' || claim.terminating);
  return isAnswered ? undefined : record;
}
