import { ReleaseSets, SET_FINALIZER, type ReleaseSet } from '@belay/api';
import { done, requeueAfter, resyncAfter, type Result } from '@belay/controller';
import { hasFinalizer, isTerminating, parseKey, type Log } from '@belay/k8s';
import { ReleaseWriter } from './actions/write-releases';
import {
  addSetFinalizer,
  isPruned,
  isStatusCurrent,
  pruneTemplates,
  removeSetFinalizer,
  writeStatus,
} from './actions/write-set';
import type { Fleet } from './context';
import { decide, decideDeletion, type Decision } from './decide';
import { observe, observeDeletion, type Observed } from './observe';

export async function checkCache(fleet: Fleet, key: string, log: Log): Promise<Result | undefined> {
  const set = fleet.sets.cached(parseKey(key));
  if (!set) return done;
  const hasOurFinalizer = hasFinalizer(set, SET_FINALIZER);
  if (isTerminating(set) || fleet.ownNamespace.isDeleted(set.metadata.namespace))
    return hasOurFinalizer ? undefined : done;
  if (!hasOurFinalizer) return undefined;
  const facts = await observe(fleet, set, 'cached', log);
  const decision = decide(facts);
  return decision.steps.length === 0 && isStatusCurrent(set, decision.status) && isPruned(fleet, set)
    ? next(fleet, facts, decision)
    : undefined;
}

/** The set is read live. Its Releases are listed live only when the decision needs that, or a rollout would be quadratic. */
export async function reconcile(fleet: Fleet, key: string, log: Log): Promise<Result> {
  const set = await fleet.app.client.get(ReleaseSets, parseKey(key));
  if (!set) return done;
  if (fleet.ownNamespace.isDeleted(set.metadata.namespace)) return removeSetFinalizer(fleet, set).then(() => done);
  if (isTerminating(set)) return hasFinalizer(set, SET_FINALIZER) ? reconcileDeletion(fleet, set, log) : done;
  if (!hasFinalizer(set, SET_FINALIZER)) return addSetFinalizer(fleet, set).then(() => requeueAfter(0));

  let facts = await observe(fleet, set, 'cached', log);
  let decision = decide(facts);
  if (decision.needsLiveRead) {
    facts = await observe(fleet, set, 'live', log);
    decision = decide(facts);
  }
  // A new status enqueues the set again.
  if (decision.steps.length === 0 && isStatusCurrent(set, decision.status)) await pruneTemplates(fleet, set, log);
  const target = facts.target.ok ? facts.target : undefined;
  if (!(await writeStatus(fleet, set, decision.status, target?.template, log))) return requeueAfter(0);
  if (decision.steps.length === 0) return next(fleet, facts, decision);
  const writer = new ReleaseWriter(fleet, set, target, log);
  await writer.write(decision.steps).finally(() => withdrawIfDeleted(fleet, set, writer.created, log));
  // A write that was made, or that lost to another, enqueues the set. One that was refused does not.
  return requeueAfter(writer.wasRefused ? 0 : fleet.app.settings.recheck);
}

/** The set's deletion may have ended, on another replica, while these Releases were being created. */
async function withdrawIfDeleted(fleet: Fleet, set: ReleaseSet, created: ReadonlySet<string>, log: Log): Promise<void> {
  if (created.size === 0) return;
  const live = await fleet.app.client.get(ReleaseSets, set.metadata);
  if (live && !isTerminating(live)) return;
  const steps = decideDeletion(await observeDeletion(fleet, live ?? set, 'live'))?.steps ?? [];
  const late = steps.filter((step) => 'release' in step && created.has(step.release.metadata.uid));
  await new ReleaseWriter(fleet, set, undefined, log).write(late);
}

async function reconcileDeletion(fleet: Fleet, set: ReleaseSet, log: Log): Promise<Result> {
  const decision =
    decideDeletion(await observeDeletion(fleet, set, 'cached')) ??
    decideDeletion(await observeDeletion(fleet, set, 'live'));
  if (!decision) return removeSetFinalizer(fleet, set).then(() => done);
  if (!(await writeStatus(fleet, set, decision.status, undefined, log))) return requeueAfter(0);
  await new ReleaseWriter(fleet, set, undefined, log).write(decision.steps);
  return requeueAfter(fleet.app.settings.recheck);
}

function next({ app }: Fleet, { nextAt }: Observed, { soakEndsAt = Infinity }: Decision): Result {
  const wait = Math.min(nextAt, soakEndsAt) - app.clock.now();
  return wait === Infinity ? done : resyncAfter(Math.max(wait, 0));
}
