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
import {
  isReadable,
  noAction,
  readiness,
  wait,
  type Decision,
  type Facts,
  type PlannedRepair,
  type ReadableFacts,
} from '../facts';
import { explainForeign, explainPlan, explainStuckAgain } from '../messages';

/** The next repair step for a HelmRelease that is neither suspended nor terminating, in `observe` or `enforce`. */
export function decideRepair(facts: Facts): Decision {
  const { release, mode, stuckAfter, now } = facts;
  if (!isReadable(facts)) return decideUnreadable(facts);
  const plan = planFor(facts);
  // The request is needed even if we crashed right after the amendment, because a stalled HelmRelease has no timer.
  const isUnderWay = mode === 'enforce' && stepOf(release) === 'amending';
  const hasMore = plan?.type === 'amend' && plan.problems.length > 0 && revisionUnderRepair(facts) !== undefined;
  if (isUnderWay && !hasMore) return { action: 'request reconcile' };
  if (!plan) return mode === 'enforce' ? decideCleanUp(facts) : noAction;

  if (facts.isOwnedByRelease) return wait('a Release has its storage');
  // An uninstall that a removed API blocks is not waited for: each retry writes the revision, and none can succeed.
  if (!isUnderWay && !isUnblocking(release, plan)) {
    const { history, signOfLife } = facts.storage;
    if (signOfLife && signOfLife.type !== 'last activity') return wait(describeLiveHook(signOfLife));
    const due = Math.max(lastWrittenAt(history), signOfLife?.at ?? 0) + stuckAfter;
    if (now < due) return wait("someone's helm may still be running", due);
  }
  const { revision } = plan;
  const dedupKey = `${plan.type} ${revision.uid} ${revision.resourceVersion}`;
  if (plan.type === 'delete' && isBelowProcessed(facts, revision)) {
    return { action: 'report', reason: 'CannotRepair', dedupKey, message: explainStuckAgain(facts, revision) };
  }
  if (plan.type === 'delete' && facts.storage.isForeign) {
    return { action: 'report', reason: 'CannotRepair', dedupKey, message: explainForeign(facts, revision) };
  }
  if (mode !== 'enforce')
    return { action: 'report', reason: 'WouldRepair', dedupKey, message: explainPlan(facts, plan) };
  if (now < facts.notBefore) return wait('a step of its repair failed', facts.notBefore);

  if (plan.type === 'delete') return { action: 'suspend', revision };
  return isUnderWay ? { action: 'amend', problems: plan.problems } : { action: 'begin amending', revision };
}

/** The repair that `planRepair` gives, or a deletion where amending has been tried or is not wanted. */
function planFor(facts: ReadableFacts): PlannedRepair | undefined {
  const { release, storage } = facts;
  const first = planRepair(release, storage);
  if (first.type === 'leave to Flux') return undefined;
  if (isUnblocking(release, first)) return first as PlannedRepair;

  const newest = storage.history.at(-1);
  if (newest && newest === newestReadable(storage) && isBeyondAmending(facts, newest)) {
    return { type: 'delete', revision: newest };
  }
  if (first.type === 'delete') return first;
  // Only the newest revision is ever deleted, so one that refuses its amendment waits for those above it to go.
  const blocker = firstUnreadable(storage);
  if (blocker && stepOf(release) === 'refused') return { type: 'delete', revision: blocker };
  if (first.type === 'amend') return first;
  // Someone has marked the revision failed. Flux's error may be older than that, so only a reconcile is requested.
  const needsReconcile =
    newest && facts.mode === 'enforce' && blocksUpgrades(facts, newest) && stepOf(release) !== 'amended';
  return needsReconcile ? { type: 'amend', problems: [], revision: newest } : undefined;
}

/** Whether the plan only fixes the removed APIs that fail Flux's uninstall. */
function isUnblocking(
  release: HelmRelease,
  { problems = [] }: { type: string; problems?: readonly Problem[] },
): boolean {
  return hasFailedToUninstall(release) && problems.length > 0 && problems.every(({ type }) => type === 'removed API');
}

/** The failed revisions that go with an unfinished first install, since Flux installs only where none is stored. */
export function deletedWith({ storage }: ReadableFacts): History {
  return isUnfinishedInstall(storage) ? storage.history.slice(0, -1) : [];
}

function isBeyondAmending(facts: ReadableFacts, newest: Revision): boolean {
  const { release, strategy } = facts;
  const progress = repairProgressOf(release);
  if (!blocksUpgrades(facts, newest)) return false;
  if (progress?.revision === newest.number) {
    if (progress.step === 'amended' && hasHandledRequest(release)) return true;
    if (progress.step !== 'amending' && progress.step !== 'amended' && revisionUnderRepair(facts)) return true;
  }
  return strategy === 'delete' && has(facts, 'unfinished', newest);
}

/** Whether a revision is stuck in an uninstall, or is marked failed and Flux still finds nothing to upgrade from. */
function blocksUpgrades(facts: ReadableFacts, revision: Revision): boolean {
  if (has(facts, 'unfinished', revision)) return !isPending(revision);
  return revision.status === 'failed' && storageErrorOf(facts.release) === 'no deployed revision';
}

/** This is checked before each step of a deletion, so that a forged annotation cannot have a sound revision deleted. */
export function isDeletable(facts: ReadableFacts, revision: Revision): boolean {
  const isInTheWay =
    revision === firstUnreadable(facts.storage) ||
    (revision === facts.storage.history.at(-1) && blocksUpgrades(facts, revision));
  return isInTheWay && !facts.storage.isForeign && !isBelowProcessed(facts, revision) && !hasMoved(facts.release);
}

/** One failure costs at most one revision of a release that has worked. */
function isBelowProcessed({ release, storage }: ReadableFacts, revision: Revision): boolean {
  return revision.number < (processedRevision(release) ?? 0) && !isUnfinishedInstall(storage);
}

export function stepOf(release: HelmRelease): RepairProgress['step'] | undefined {
  return repairProgressOf(release)?.step;
}

/** The revision that the progress annotation names, if nobody has written it since. */
export function revisionUnderRepair({ release, storage }: ReadableFacts): Revision | undefined {
  const progress = repairProgressOf(release);
  return storage.history.find(
    ({ number, resourceVersion }) => number === progress?.revision && resourceVersion === progress.version,
  );
}

/** When any revision was last written. */
export function lastWrittenAt(history: History): number {
  return Math.max(0, ...history.map(unchangedSince));
}

function decideCleanUp({ release, storage }: ReadableFacts): Decision {
  const progress = repairProgressOf(release);
  const newest = storage.history.at(-1);
  // The progress stays until Flux has shown whether amending worked, and for as long as there are objects to prune.
  const isAwaited =
    progress?.step === 'amended' &&
    newest?.number === progress.revision &&
    !(hasHandledRequest(release) && readiness(release) !== 'Unknown');
  if (progress && !isAwaited && objectsToPruneOf(release).length === 0)
    return { action: 'clear progress', reason: 'its repair is over' };
  // After a fresh install the numbers start again, and the old one would forbid every repair.
  const works = newest?.status === 'deployed' && readiness(release) === 'True';
  if (works && newest.number < (processedRevision(release) ?? 0))
    return { action: 'clear processed revision', reason: 'it works again' };
  return noAction;
}

function decideUnreadable({ release, storage }: Facts): Decision {
  if (storage.ok || !storageErrorOf(release))
    return repairProgressOf(release) ? wait("Helm's storage cannot be read") : noAction;
  const message = `Flux reports a stuck release, and Belay cannot look at it. ${storage.message}`;
  return { action: 'report', reason: 'CannotRepair', dedupKey: 'access', message, recheck: true };
}

function has({ storage }: ReadableFacts, type: Problem['type'], { uid }: Revision): boolean {
  return storage.problems.some((problem) => problem.type === type && problem.revision.uid === uid);
}
