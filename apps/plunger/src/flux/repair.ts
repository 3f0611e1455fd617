import { hasAnswered, noteOf, processedRevision, unlistedOf, type HelmRelease, type Note } from '@belay/flux';
import { unchangedSince, type History, type Problem, type Revision } from '@belay/helm';
import { isPending } from '@belay/releases';
import { explainPlan, explainSpent } from './explain';
import { fluxSays, isReadable, NO_DEPLOYED, readiness, rest, wait } from './facts';
import type { Decision, Facts, Plan, Readable } from './facts';

const BLOCKED = new RegExp(
  `${NO_DEPLOYED.source}|release: already exists|no revision for release|current release manifest`,
);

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
  const due = standsSince(facts.storage.history) + stuckAfter;
  if (now < due && !isUnderWay) return wait('someone may still be at work on it', due);
  const { revision } = plan;
  const about = `${plan.by} ${revision.uid} ${revision.resourceVersion}`;
  if (plan.by === 'deleting' && isBelowProcessed(facts, revision)) {
    return { action: 'report', reason: 'CannotRepair', about, message: explainSpent(facts, revision) };
  }
  if (mode !== 'enforce') return { action: 'report', reason: 'WouldRepair', about, message: explainPlan(facts, plan) };
  if (now < facts.notBefore) return wait('a step of its repair failed', facts.notBefore);

  if (plan.by === 'deleting') return { action: 'suspend', revision };
  return isUnderWay ? { action: 'amend', problems: plan.problems } : { action: 'announce', revision };
}

/** The least destructive repair that is still worth trying. */
function planFor(facts: Readable): Plan | undefined {
  const { history, problems } = facts.storage;
  const visible = newestVisible(facts);
  // Flux marks such a revision failed by itself, and may be running it.
  if (visible && isPending(visible)) return undefined;

  const newest = history.at(-1);
  if (newest && newest === visible && isBeyondAmending(facts, newest)) return { by: 'deleting', revision: newest };
  // An edited manifest makes Flux upgrade, which a release that works does not need.
  const amendable = problems.filter(
    ({ type }) => type !== 'undecodable' && (type !== 'removed API' || readiness(facts.release) !== 'True'),
  );
  const last = amendable.at(-1);
  const blocker = firstHidden(facts);
  // Only the newest revision is ever deleted, so one that refuses its amendment waits for those above it to go.
  const isRefused = blocker !== undefined && stepOf(facts.release) === 'refused';
  if (last && !isRefused) return { by: 'amending', problems: amendable, revision: last.revision };
  if (blocker) return { by: 'deleting', revision: blocker };
  // Someone has marked it failed. Flux's complaint may be from before that, so all there is to do is to wake it.
  const isUnheard = newest && facts.mode === 'enforce' && isLost(facts, newest) && stepOf(facts.release) !== 'amended';
  return isUnheard ? { by: 'amending', problems: [], revision: newest } : undefined;
}

function isBeyondAmending(facts: Readable, newest: Revision): boolean {
  const { release, strategy } = facts;
  const note = noteOf(release);
  if (!isLost(facts, newest)) return false;
  if (note?.revision === newest.number) {
    if (note.step === 'amended' && hasAnswered(release)) return true;
    if (note.step !== 'amending' && note.step !== 'amended' && notedRevision(facts)) return true;
  }
  return strategy === 'delete' && has(facts, 'unfinished', newest);
}

/** Unfinished; or marked failed, and Flux still finds nothing to upgrade from. */
function isLost(facts: Readable, revision: Revision): boolean {
  if (has(facts, 'unfinished', revision)) return !isPending(revision);
  return revision.status === 'failed' && fluxSays(facts.release, NO_DEPLOYED);
}

/** Asked again before each step of a deletion, so that no note can have a sound revision deleted. */
export function isDeletable(facts: Readable, revision: Revision): boolean {
  const isInTheWay =
    revision === firstHidden(facts) || (revision === facts.storage.history.at(-1) && isLost(facts, revision));
  return isInTheWay && !isBelowProcessed(facts, revision);
}

/** One failure costs at most one revision. */
function isBelowProcessed({ release }: Facts, revision: Revision): boolean {
  return revision.number < (processedRevision(release) ?? 0);
}

export function stepOf(release: HelmRelease): Note['step'] | undefined {
  return noteOf(release)?.step;
}

/** The revision that the note is about, if nobody has written it since. */
export function notedRevision({ release, storage }: Readable): Revision | undefined {
  const note = noteOf(release);
  return storage.history.find(
    ({ number, resourceVersion }) => number === note?.revision && resourceVersion === note.version,
  );
}

/** Since when nobody has written any revision. */
export function standsSince(history: History): number {
  return Math.max(0, ...history.map(unchangedSince));
}

function decideTidying({ release, storage }: Readable): Decision {
  const note = noteOf(release);
  const newest = storage.history.at(-1);
  // Until Flux has answered we cannot tell whether amending worked. While objects are unlisted a sweep is owed.
  const isAwaited =
    note?.step === 'amended' &&
    newest?.number === note.revision &&
    !(hasAnswered(release) && readiness(release) !== 'Unknown');
  if (note && !isAwaited && unlistedOf(release).length === 0)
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
  if (storage.ok || !fluxSays(release, BLOCKED)) return noteOf(release) ? wait("Helm's storage cannot be read") : rest;
  const message = `Flux reports a stuck release, and Belay cannot look at it. ${storage.message}`;
  return { action: 'report', reason: 'CannotRepair', about: 'access', message, again: true };
}

function has({ storage }: Readable, type: Problem['type'], { uid }: Revision): boolean {
  return storage.problems.some((problem) => problem.type === type && problem.revision.uid === uid);
}

function newestVisible(facts: Readable): Revision | undefined {
  return facts.storage.history.findLast((revision) => !has(facts, 'undecodable', revision));
}

/** Helm skips what it cannot decode, and then collides with it. One further down is in nobody's way. */
function firstHidden(facts: Readable): Revision | undefined {
  const above = newestVisible(facts)?.number ?? 0;
  return facts.storage.history.find(({ number }) => number > above);
}
