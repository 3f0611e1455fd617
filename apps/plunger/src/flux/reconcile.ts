import { done, requeueAfter, resyncAfter, type Result } from '@belay/controller';
import {
  hasFailedToUninstall,
  lacksHistory,
  ownerRefOf,
  processedRevision,
  REPAIR_FINALIZER,
  repairProgressOf,
  suspensionOf,
} from '@belay/flux';
import type { History } from '@belay/helm';
import { hasFinalizer, isTerminating, messageOf } from '@belay/k8s';
import { isPending } from '@belay/releases';
import { resume } from './actions/patch';
import { runAction } from './actions/run';
import type { FluxContext } from './context';
import { decide, decideWithoutStorage } from './decide';
import { readiness, type Decision } from './facts';
import { explainFailure } from './messages';
import { observeHelmRelease, observeStorage, type StorageObservation } from './observe';
import { finalizerDueAt } from './rules/finalizer';
import { lastWrittenAt } from './rules/repair';

/** If one of these fails, or anything does during our suspension, the repair backs off. */
const REPAIR_ACTIONS: readonly Decision['action'][] = ['begin amending', 'amend', 'suspend', 'record', 'delete'];

/** Ends the reconcile of a HelmRelease that works, or that Flux is busy with, at the cost of no request. */
export async function checkCache(context: FluxContext): Promise<Result | undefined> {
  const { app, caches, release } = context;
  const facts = await observeHelmRelease(context, 'cached');
  const early = decideWithoutStorage(facts);
  if (early) return early.action === 'none' ? done : undefined;
  if (isTerminating(release)) return undefined;
  if (release.spec.suspend || hasFinalizer(release, REPAIR_FINALIZER) || repairProgressOf(release)) return undefined;

  const enforces = facts.mode === 'enforce';
  const processed = enforces ? (processedRevision(release) ?? 0) : 0;
  if (readiness(release) === 'True' && processed > (release.status.history?.[0]?.version ?? 0)) return undefined;
  const isFailing = readiness(release) === 'False';
  const claim = caches.flux.claimOf(release);
  // Only local storage has a cache.
  if (!claim || claim.access.kubeConfig) return isFailing || (enforces && lacksHistory(release)) ? undefined : done;

  const storage = await caches.history('cached', claim);
  if (!storage.ok) return undefined;
  const { history } = storage;
  const isSuspect = history.length > 0 && (isFailing || labelsShowProblem(history));
  const wait = hasFailedToUninstall(release) ? 0 : app.settings.stuckAfter;
  const repairAt = isSuspect ? lastWrittenAt(history) + wait : Infinity;
  const left = Math.min(repairAt, (enforces ? finalizerDueAt(release, history) : undefined) ?? Infinity) - facts.now;
  if (left === Infinity) return done;
  return left > 0 ? resyncAfter(left) : undefined;
}

/** A problem that the labels hide makes Flux fail, and is found that way. */
function labelsShowProblem(history: History): boolean {
  const newest = history.at(-1);
  if (!newest || isPending(newest)) return false;
  const deployed = history.filter(({ status }) => status === 'deployed');
  return deployed.length > 1 || newest.status === 'uninstalling' || newest.status === 'unknown';
}

/** Takes one step of a repair or a deletion, and requeues for the next. */
export async function reconcile(context: FluxContext): Promise<Result> {
  const { app, release, memory, log } = context;
  let isRepairing = suspensionOf(release) === 'ours';
  try {
    const facts = await observeHelmRelease(context, 'live');
    let decision = decideWithoutStorage(facts);
    let observation: StorageObservation | undefined;
    if (!decision) {
      observation = await observeStorage(context, facts);
      if (!observation) return requeueAfter(0);
      decision = decide(observation.facts);
    }

    if (decision.action === 'none' || decision.action === 'wait') memory.deletionError = undefined;
    switch (decision.action) {
      case 'none':
        return done;
      case 'wait':
        log.debug({ reason: decision.reason }, 'waiting');
        return requeueAfter(Math.min(app.settings.recheck, (decision.until ?? Infinity) - facts.now));
      case 'report':
        report(context, decision.reason, decision.message, decision.dedupKey);
        return decision.recheck ? requeueAfter(app.settings.recheck) : done;
      default:
        isRepairing ||= REPAIR_ACTIONS.includes(decision.action);
        log.info({ step: decision.action, ...('reason' in decision && { reason: decision.reason }) }, 'taking a step');
        await runAction(context, decision, observation);
        memory.deletionError = undefined;
        return requeueAfter(0);
    }
  } catch (error) {
    if (isRepairing) {
      memory.repairFailed(app.clock.now(), app.settings.retryMax);
      report(context, 'RepairFailed', explainFailure('repair', error));
      // If this fails too, the next reconcile resumes. A terminating one waits for that: Flux's CRD may be going.
      if (!isTerminating(release)) await resume(context);
    } else if (isTerminating(release) && hasFinalizer(release, REPAIR_FINALIZER)) {
      memory.deletionFailed(app.clock.now(), messageOf(error));
      report(context, 'RepairFailed', explainFailure('uninstall', error));
    }
    throw error;
  }
}

function report({ app, release, memory, log }: FluxContext, reason: string, message: string, dedupKey = message): void {
  if (memory.lastReport === `${reason} ${dedupKey}`) return;
  memory.lastReport = `${reason} ${dedupKey}`;
  log.warn({ reason }, message);
  app.events.publish({ type: 'release.failed', object: ownerRefOf(release), reason, message }, log);
}
