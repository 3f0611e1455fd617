import type { Ownership, Release } from '@belay/api';
import { describeRelease, readyCondition, releaseIdOf, requestsOf, sentence, toTimestamp } from '@belay/releases';
import { writeStatus, type Cluster } from '@belay/runtime';
import type { FinalizerContext } from '../context';
import type { Pending } from './decide';

/**
 * Writes the status of a Release whose deletion waits or is blocked, and returns the Release if that changed it. A new
 * blocker is also published as an event.
 */
export async function reportPending(
  { app, caches, log }: FinalizerContext,
  release: Release,
  decision: Pending,
  cluster?: Cluster,
): Promise<Release | undefined> {
  const claim = caches.claimOf(release);
  const { cause, message } = decision;
  const { revision, chartName, chartVersion, kept } = release.status;
  const isBlocked = decision.action === 'blocked';
  const reason = isBlocked ? 'UninstallBlocked' : 'Uninstalling';
  const update = {
    state: isBlocked ? 'retrying' : 'leaving',
    reason,
    cause,
    message,
    observedRequests: requestsOf(release),
    revision,
    chartName,
    chartVersion,
    kept,
    cluster: release.spec.kubeConfig && (claim.cluster ?? cluster?.id),
    nextAttemptAt: isBlocked && decision.nextAttemptAt ? toTimestamp(decision.nextAttemptAt) : undefined,
  } as const;
  const isNew = isBlocked && message !== readyCondition(release)?.message;
  const written = await writeStatus(app.client, release, update, app.clock.now());
  if (written && isNew) {
    log.warn({ reason }, message);
    app.events.publish(
      { type: 'release.failed', object: claim.owner, release: releaseIdOf(claim), reason, message },
      log,
    );
  }
  return written;
}

/** Writes the status of a Release whose uninstall has been started, but does not hold the lock. */
export async function reportQueued(context: FinalizerContext, release: Release, record: Ownership): Promise<void> {
  const subject = describeRelease(record.spec.release);
  const lastError = context.operations.lastError(record.metadata.name);
  if (lastError) {
    const message = `The uninstall of ${subject} was interrupted, and is tried again: ${sentence(lastError)}`;
    await reportPending(context, release, { action: 'blocked', cause: { type: 'RequestFailed' }, message });
  } else if (release.status.observedGeneration !== release.metadata.generation) {
    const message = `${subject} is waiting for its turn to be uninstalled.`;
    await reportPending(context, release, { action: 'wait', message });
  }
}
