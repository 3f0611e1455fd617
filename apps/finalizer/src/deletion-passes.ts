import { UNINSTALL_FINALIZER, type Ownership, type Release } from '@belay/api';
import { done, requeueAfter, type Result } from '@belay/controller';
import { hasFinalizer } from '@belay/k8s';
import {
  describeRelease,
  isOwner,
  readyCondition,
  recordNameOf,
  releaseIdOf,
  sentence,
  toTimestamp,
} from '@belay/releases';
import { liveLock, writeStatus, type Cluster } from '@belay/runtime';
import { clearIntent, letGo } from './actions/finalizer';
import { orphan } from './actions/orphan';
import { uninstall } from './actions/uninstall';
import type { Context, Finalizer } from './context';
import { decideDeletion, type Deletion } from './deletion';
import { departureOf } from './departure';
import { observeDeletion, type Observation } from './observe';
import { MOMENT, nextLook } from './pace';

export async function glanceAtDeletion(
  finalizer: Finalizer,
  release: Release,
  isHomeGoing: boolean,
): Promise<Result | undefined> {
  const isWaiting = !isHomeGoing && (await awaitsOthers(finalizer, release));
  return isWaiting ? requeueAfter(Math.min(MOMENT, finalizer.app.settings.recheck)) : undefined;
}

/** The next step of its deletion is someone else's. Most take less than a moment, and end in a change of the record. */
async function awaitsOthers({ app, caches }: Finalizer, release: Release): Promise<boolean> {
  const claim = caches.claimOf(release);
  const record = await caches.record('cached', recordNameOf(claim));
  if (!record || record.spec.intent) return false;
  if (record.spec.previousOwner?.uid === claim.owner.uid) return true;
  return isOwner(record, claim) && (record.spec.phase === 'Owned' || (await liveLock(app, record)) !== undefined);
}

export async function endDeletion(context: Context, release: Release): Promise<Result> {
  const { caches, app } = context;
  const claim = caches.claimOf(release);
  const record = await caches.record('live', recordNameOf(claim));
  // The finalizer is on. An intent that outlived it would go on uninstalling after someone stripped that.
  if (record?.spec.intent && isOwner(record, claim)) {
    await clearIntent(context, record);
    return requeueAfter(0);
  }
  const isQueued = record && !record.spec.lock && context.operations.isRunning(record.metadata.name);
  if (isQueued && claim.deletion.policy === 'Uninstall') return awaitTurn(context, release, record);

  const observation = await observeDeletion(context, departureOf(release, claim), record);
  const decision = decideDeletion(observation.facts);

  switch (decision.action) {
    case 'let go':
      await letGo(context, release, decision.reason);
      return done;
    case 'orphan':
      if (await orphan(context, observation, decision.reason)) await letGo(context, release, decision.reason);
      return requeueAfter(0);
    case 'uninstall':
      uninstall(context, observation, () => observeLocked(context, release));
      return requeueAfter(Math.min(MOMENT, app.settings.recheck));
    case 'wait':
    case 'blocked':
      await tell(context, release, decision, observation.cluster);
      return nextLook(app, observation.facts, decision);
  }
}

/** The attempt reads everything again when it gets its helm slot, so until then a look would only cost requests. */
async function awaitTurn(context: Context, release: Release, { metadata, spec }: Ownership): Promise<Result> {
  const subject = describeRelease(spec.release);
  const lastError = context.operations.lastError(metadata.name);
  if (lastError) {
    const message = `The uninstall of ${subject} broke off, and is tried again: ${sentence(lastError)}`;
    await tell(context, release, { action: 'blocked', cause: { type: 'RequestFailed' }, message });
  } else if (release.status.observedGeneration !== release.metadata.generation) {
    await tell(context, release, { action: 'wait', message: `${subject} is waiting for its turn to be uninstalled.` });
  }
  return requeueAfter(context.app.settings.recheck);
}

async function observeLocked(context: Context, { metadata }: Release): Promise<Observation | undefined> {
  const { caches } = context;
  const live = await caches.release('live', metadata);
  if (live?.metadata.uid !== metadata.uid || !hasFinalizer(live, UNINSTALL_FINALIZER)) return undefined;
  const claim = caches.claimOf(live);
  const record = await caches.record('live', recordNameOf(claim));
  return observeDeletion(context, departureOf(live, claim), record, { holdingLock: true });
}

async function tell(
  { app, caches, log }: Context,
  release: Release,
  decision: Extract<Deletion, { action: 'wait' | 'blocked' }>,
  cluster?: Cluster,
): Promise<void> {
  const claim = caches.claimOf(release);
  const { cause, message } = decision;
  const { revision, chartName, chartVersion, kept } = release.status;
  const isBlocked = decision.action === 'blocked';
  const reason = isBlocked ? 'UninstallBlocked' : 'Uninstalling';
  const report = {
    state: isBlocked ? 'retrying' : 'leaving',
    reason,
    cause,
    message,
    revision,
    chartName,
    chartVersion,
    kept,
    cluster: release.spec.kubeConfig && (claim.cluster ?? cluster?.id),
    nextAttemptAt: isBlocked && decision.nextAttemptAt ? toTimestamp(decision.nextAttemptAt) : undefined,
  } as const;
  const isNews = isBlocked && message !== readyCondition(release)?.message;
  if ((await writeStatus(app.client, release, report, app.clock.now())) && isNews) {
    log.warn({ reason }, message);
    app.events.publish(
      { type: 'release.failed', object: claim.owner, release: releaseIdOf(claim), reason, message },
      log,
    );
  }
}
