import { done, requeueAfter, resyncAfter, type Result } from '@belay/controller';
import {
  hasFailedToUninstall,
  lacksHistory,
  repairProgressOf,
  ownerRefOf,
  processedRevision,
  REPAIR_FINALIZER,
  suspensionOf,
  type HelmRelease,
} from '@belay/flux';
import type { History } from '@belay/helm';
import { hasFinalizer, isTerminating, messageOf, type ReadFrom } from '@belay/k8s';
import { isPending, sentence } from '@belay/releases';
import { act, type Step } from './act';
import { resume } from './actions/marks';
import type { Context } from './context';
import { decide, decideByMarks } from './decide';
import { readiness, type Marks } from './facts';
import { holdFrom } from './holding';
import { observe, type Observation } from './observe';
import { standsSince } from './repair';

/** A failure of one of these, or of anything during our suspension, holds the repair off for a while. */
const REPAIR_STEPS: readonly Step['action'][] = ['announce', 'amend', 'suspend', 'record', 'delete'];

/** From the caches: HelmReleases that work, and those that Flux is busy with, cost no request. */
export async function glance(context: Context, release: HelmRelease): Promise<Result | undefined> {
  const { app, caches, flux } = context;
  const marks = await marksOf(context, 'cached', release);
  const early = decideByMarks(marks);
  if (early) return early.action === 'rest' ? done : undefined;
  if (isTerminating(release)) return undefined;
  if (release.spec.suspend || hasFinalizer(release, REPAIR_FINALIZER) || repairProgressOf(release)) return undefined;

  const processed = marks.mode === 'enforce' ? (processedRevision(release) ?? 0) : 0;
  if (readiness(release) === 'True' && processed > (release.status.history?.[0]?.version ?? 0)) return undefined;
  const isFailing = readiness(release) === 'False';
  const claim = flux.claimOf(release);
  const holds = marks.mode === 'enforce';
  // Only local storage has a cache.
  if (!claim || claim.access.kubeConfig) return isFailing || (holds && lacksHistory(release)) ? undefined : done;

  const visit = await caches.history('cached', claim);
  if (!visit.ok) return undefined;
  const { history } = visit;
  const isSuspect = history.length > 0 && (isFailing || looksOdd(history));
  const wait = hasFailedToUninstall(release) ? 0 : app.settings.stuckAfter;
  const repairAt = isSuspect ? standsSince(history) + wait : Infinity;
  const left = Math.min(repairAt, (holds ? holdFrom(release, history) : undefined) ?? Infinity) - marks.now;
  if (left === Infinity) return done;
  return left > 0 ? resyncAfter(left) : undefined;
}

/** By labels alone. Flux's failure tells of whatever they hide. */
function looksOdd(history: History): boolean {
  const newest = history.at(-1);
  if (!newest || isPending(newest)) return false;
  const deployed = history.filter(({ status }) => status === 'deployed');
  return deployed.length > 1 || newest.status === 'uninstalling' || newest.status === 'unknown';
}

/** Takes one step, from live reads. */
export async function look(context: Context, release: HelmRelease): Promise<Result> {
  const { app, memory, log } = context;
  let isRepairing = suspensionOf(release) === 'ours';
  try {
    const marks = await marksOf(context, 'live', release);
    let decision = decideByMarks(marks);
    let observation: Observation | undefined;
    if (!decision) {
      observation = await observe(context, marks);
      if (!observation) return requeueAfter(0);
      decision = decide(observation.facts);
    }

    if (['rest', 'wait'].includes(decision.action)) memory.ending = undefined;
    switch (decision.action) {
      case 'rest':
        return done;
      case 'wait':
        log.debug({ reason: decision.reason }, 'waiting');
        return requeueAfter(Math.min(app.settings.recheck, (decision.until ?? Infinity) - marks.now));
      case 'report':
        report(context, release, decision);
        return decision.requeueAfter ? requeueAfter(app.settings.recheck) : done;
      default:
        isRepairing ||= REPAIR_STEPS.includes(decision.action);
        log.info({ step: decision.action, ...('reason' in decision && { reason: decision.reason }) }, 'taking a step');
        await act(context, release, decision, observation);
        memory.ending = undefined;
        return requeueAfter(0);
    }
  } catch (error) {
    if (isRepairing) {
      memory.failed(app.clock.now(), app.settings.retryMax);
      const message = `A step of its repair failed: ${sentence(messageOf(error))} Belay tries again, with back-off.`;
      report(context, release, { reason: 'RepairFailed', about: message, message });
      // If this fails too, the next pass lifts it. That of a terminating one must first know why it is deleted.
      if (!isTerminating(release)) await resume(context, release);
    } else if (isTerminating(release) && hasFinalizer(release, REPAIR_FINALIZER)) {
      memory.failedToEnd(app.clock.now(), messageOf(error));
      const message = `A step of its uninstall failed: ${sentence(messageOf(error))} Belay tries again, with back-off.`;
      report(context, release, { reason: 'RepairFailed', about: message, message });
    }
    throw error;
  }
}

async function marksOf({ app, flux, memory }: Context, source: ReadFrom, release: HelmRelease): Promise<Marks> {
  const mode = await flux.modeOf(source, release);
  // Only a live read, made after that of the HelmRelease, is sure to tell.
  const isFluxGoing = source === 'live' && isTerminating(release) && (await flux.isBeingRemoved());
  return { release, mode, isFluxGoing, notBefore: memory.notBefore, failure: memory.ending, now: app.clock.now() };
}

function report(
  { app, memory, log }: Context,
  release: HelmRelease,
  { reason, about, message }: { reason: string; about: string; message: string },
): void {
  if (!memory.isNews(`${reason} ${about}`)) return;
  log.warn({ reason }, message);
  app.events.publish({ type: 'release.failed', object: ownerRefOf(release), reason, message }, log);
}
