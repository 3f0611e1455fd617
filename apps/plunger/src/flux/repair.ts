import {
  firstUnreadable,
  hasFailedToUninstall,
  hasHandledRequest,
  hasMoved,
  isUnfinishedInstall,
  newestReadable,
  objectsToPruneOf,
  planRepair,
  processedRevision,
  repairProgressOf,
  storageErrorOf,
  type HelmRelease,
  type RepairProgress,
} from '@belay/flux';
import { describeLiveHook, unchangedSince, type History, type Problem, type Revision } from '@belay/helm';
import { isPending } from '@belay/releases';
import { explainForeign, explainPlan, explainSpent } from './explain';
import { isReadable, readiness, rest, wait, type Decision, type Facts, type Plan, type Readable } from './facts';

/** For a HelmRelease that is neither suspended nor terminating, in `observe` or `enforce`. */
export function decideRepair(facts: Facts): Decision {
  const { release, mode, stuckAfter, now } = facts;
  if (!isReadable(facts)) return decideUnseen(facts);
  const plan = planFor(facts);
  // Waking is owed even if we died right after the amendment: a stalled HelmRelease has no timer.
  const isUnderWay = mode === 'enforce' && stepOf(release) === 'amending';
  const hasMore = plan?.by === 'amending' && plan.problems.length > 0 && notedRevision(facts) !== undefined;
  if (isUnderWay && !hasMore) return { action: 'wake' };
  if (!plan) return mode === 'enforce' ? decideTidying(facts) : rest;

  if (facts.isBelays) return wait('a Release has its storage');
  // Each of Flux's retries of such an uninstall writes the revision, and none can succeed.
  if (!isUnderWay && !isUnblocking(release, plan)) {
    const { history, sign } = facts.storage;
    if (sign && sign.type !== 'last activity') return wait(describeLiveHook(sign));
    const due = Math.max(standsSince(history), sign?.at ?? 0) + stuckAfter;
    if (now < due) return wait('someone may still be at work on it', due);
  }
  const { revision } = plan;
  const about = `${plan.by} ${revision.uid} ${revision.resourceVersion}`;
  if (plan.by === 'deleting' && isBelowProcessed(facts, revision)) {
    return { action: 'report', reason: 'CannotRepair', about, message: explainSpent(facts, revision) };
  }
  if (plan.by === 'deleting' && facts.storage.isForeign) {
    return { action: 'report', reason: 'CannotRepair', about, message: explainForeign(facts, revision) };
  }
  if (mode !== 'enforce') return { action: 'report', reason: 'WouldRepair', about, message: explainPlan(facts, plan) };
  if (now < facts.notBefore) return wait('a step of its repair failed', facts.notBefore);

  if (plan.by === 'deleting') return { action: 'suspend', revision };
  return isUnderWay ? { action: 'amend', problems: plan.problems } : { action: 'announce', revision };
}

/** The repair that `planRepair` gives, or a deletion where amending has been tried or is not wanted. */
function planFor(facts: Readable): Plan | undefined {
  const { release, storage } = facts;
  const first = planRepair(release, storage);
  if (first.type === 'leave to Flux') return undefined;
  const amending: Plan | undefined =
    first.type === 'amend' ? { by: 'amending', problems: first.problems, revision: first.revision } : undefined;
  if (amending && isUnblocking(release, amending)) return amending;

  const newest = storage.history.at(-1);
  if (newest && newest === newestReadable(storage) && isBeyondAmending(facts, newest)) {
    return { by: 'deleting', revision: newest };
  }
  if (first.type === 'delete') return { by: 'deleting', revision: first.revision };
  // Only the newest revision is ever deleted, so one that refuses its amendment waits for those above it to go.
  const blocker = firstUnreadable(storage);
  if (blocker && stepOf(release) === 'refused') return { by: 'deleting', revision: blocker };
  if (amending) return amending;
  // Someone has marked it failed. Flux's complaint may be from before that, so all there is to do is to wake it.
  const isUnheard = newest && facts.mode === 'enforce' && isLost(facts, newest) && stepOf(release) !== 'amended';
  return isUnheard ? { by: 'amending', problems: [], revision: newest } : undefined;
}

/** It only takes out of a manifest what fails Flux's uninstall. */
function isUnblocking(release: HelmRelease, plan: Plan): boolean {
  const problems = plan.by === 'amending' ? plan.problems : [];
  return hasFailedToUninstall(release) && problems.length > 0 && problems.every(({ type }) => type === 'removed API');
}

/** The failed revisions that go with an unfinished first install, since Flux installs only where none is stored. */
export function deletedWith({ storage }: Readable): History {
  return isUnfinishedInstall(storage) ? storage.history.slice(0, -1) : [];
}

function isBeyondAmending(facts: Readable, newest: Revision): boolean {
  const { release, strategy } = facts;
  const note = repairProgressOf(release);
  if (!isLost(facts, newest)) return false;
  if (note?.revision === newest.number) {
    if (note.step === 'amended' && hasHandledRequest(release)) return true;
    if (note.step !== 'amending' && note.step !== 'amended' && notedRevision(facts)) return true;
  }
  return strategy === 'delete' && has(facts, 'unfinished', newest);
}

/** Unfinished; or marked failed, and Flux still finds nothing to upgrade from. */
function isLost(facts: Readable, revision: Revision): boolean {
  if (has(facts, 'unfinished', revision)) return !isPending(revision);
  return revision.status === 'failed' && storageErrorOf(facts.release) === 'no deployed revision';
}

/** Asked again before each step of a deletion, so that no note can have a sound revision deleted. */
export function isDeletable(facts: Readable, revision: Revision): boolean {
  const isInTheWay =
    revision === firstUnreadable(facts.storage) ||
    (revision === facts.storage.history.at(-1) && isLost(facts, revision));
  return isInTheWay && !facts.storage.isForeign && !isBelowProcessed(facts, revision) && !hasMoved(facts.release);
}

/** One failure costs at most one revision of a release that has worked. */
function isBelowProcessed({ release, storage }: Readable, revision: Revision): boolean {
  return revision.number < (processedRevision(release) ?? 0) && !isUnfinishedInstall(storage);
}

export function stepOf(release: HelmRelease): RepairProgress['step'] | undefined {
  return repairProgressOf(release)?.step;
}

/** The revision that the note is about, if nobody has written it since. */
export function notedRevision({ release, storage }: Readable): Revision | undefined {
  const note = repairProgressOf(release);
  return storage.history.find(
    ({ number, resourceVersion }) => number === note?.revision && resourceVersion === note.version,
  );
}

/** Since when nobody has written any revision. */
export function standsSince(history: History): number {
  return Math.max(0, ...history.map(unchangedSince));
}

function decideTidying({ release, storage }: Readable): Decision {
  const note = repairProgressOf(release);
  const newest = storage.history.at(-1);
  // Until Flux has answered we cannot tell whether amending worked. While objects are unlisted a sweep is owed.
  const isAwaited =
    note?.step === 'amended' &&
    newest?.number === note.revision &&
    !(hasHandledRequest(release) && readiness(release) !== 'Unknown');
  if (note && !isAwaited && objectsToPruneOf(release).length === 0)
    return { action: 'forget note', reason: 'its repair is over' };
  // After a fresh install the numbers start again, and the old one would forbid every repair.
  if (
    newest?.status === 'deployed' &&
    readiness(release) === 'True' &&
    newest.number < (processedRevision(release) ?? 0)
  ) {
    return { action: 'forget revision', reason: 'it works again' };
  }
  return rest;
}

function decideUnseen({ release, storage }: Facts): Decision {
  if (storage.ok || !storageErrorOf(release))
    return repairProgressOf(release) ? wait("Helm's storage cannot be read") : rest;
  const message = `Flux reports a stuck release, and Belay cannot look at it. ${storage.message}`;
  return { action: 'report', reason: 'CannotRepair', about: 'access', message, requeueAfter: true };
}

function has({ storage }: Readable, type: Problem['type'], { uid }: Revision): boolean {
  return storage.problems.some((problem) => problem.type === type && problem.revision.uid === uid);
}
