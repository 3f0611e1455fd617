import { isDeepStrictEqual } from 'node:util';
import { isTerminating } from '@belay/k8s';
import {
  inputsOf,
  nameOf,
  objectsOf,
  ownerIn,
  rollbackAskedBy,
  type DecodedRevision,
  type HookJob,
  type ReleaseSnapshot,
} from './snapshot';
import { describe, revisionsOf, type Invariant, type TimelineStep, type ReleaseTimeline } from './timeline';

export const once: Invariant[] = [
  repeatsNoUpgrade,
  addsNoRevision,
  repeatsNoHook,
  deletesNoRunningHook,
  deploysWhatIsAsked,
  awaitsApproval,
  losesNoChange,
];

function* repeatsNoUpgrade({ steps }: ReleaseTimeline): Iterable<string> {
  let running: string | undefined;
  for (const step of steps) {
    const { was, is } = revisionsOf(step);
    if (invalidatesLastSuccess(step, running)) running = undefined;
    else if (step.app && is?.status === 'deployed' && was?.status !== 'deployed') {
      if (is.content?.inputs === running) yield `${describe(step)}: a second success with the inputs ${running}`;
      running = is.content?.inputs;
    }
  }
}

/** Whether, after this step, deploying the inputs that last succeeded is a real change again. */
function invalidatesLastSuccess(step: TimelineStep, running: string | undefined): boolean {
  const { was, is } = revisionsOf(step);
  if (!was && !is) return false;
  if (!step.app) return true;
  if (!was) return is?.content?.inputs !== running;
  return is?.status === 'uninstalling';
}

/** A crash or a retry carries on the newest revision. So between two revisions of Belay's there must be a cause. */
function* addsNoRevision({ steps }: ReleaseTimeline): Iterable<string> {
  let last: TimelineStep | undefined;
  for (const [index, step] of steps.entries()) {
    const { was, is } = revisionsOf(step);
    if (!step.app || was || !is) continue;
    if (last && !is.content?.isRollback && is.content?.inputs === revisionsOf(last).is?.content?.inputs) {
      const { at, lockedAt = at } = last;
      const hasCause = steps.slice(0, index).some((each) => each.done >= lockedAt && callsForRevision(each));
      if (!hasCause) yield `${describe(step)}, though nothing had changed since the revision before it`;
    }
    last = step;
  }
}

/** Whether the step is a change of the owner or its inputs, an uninstall, or somebody else's write to storage. */
function callsForRevision(step: TimelineStep): boolean {
  const { app, was, is, snapshot } = step;
  const owner = snapshot.record?.spec.owner.uid;
  if (is?.role === 'record') return is.record.spec.owner.uid !== owner;
  if (was?.role === 'claimant' && is?.role === 'claimant') {
    return is.uid === owner && inputsOf(was.claimant) !== inputsOf(is.claimant);
  }
  return (is ?? was)?.role === 'revision' && (!app || revisionsOf(step).is?.status === 'uninstalling');
}

function* repeatsNoHook({ steps }: ReleaseTimeline): Iterable<string> {
  const purposes = new Map<string, string>();
  const served = new Set<string | undefined>();
  // An uninstall makes no revision. Each owner's deletion is one of its own, until a successor's repair calls it off.
  const uninstall: { owner?: string; calledOff: number } = { calledOff: 0 };
  for (const step of steps) {
    const { app, was, is, snapshot } = step;
    const owner = snapshot.record?.spec.owner.uid;
    if (owner !== uninstall.owner && callsOffUninstall(step)) uninstall.calledOff++;
    if (is?.role !== 'hook') continue;
    if (app && !was && !step.isLate) {
      const revision = snapshot.revisions.at(-1);
      if (isDeleteHook(is.hook)) uninstall.owner = owner;
      const purpose = [is.hook.name, revision?.uid, isDeleteHook(is.hook) && [owner, uninstall.calledOff]].join();
      if (served.has(purpose)) yield `${describe(step)}, which had succeeded for revision ${revision?.number}`;
      purposes.set(is.uid, purpose);
    }
    if (is.hook.state === 'succeeded') served.add(purposes.get(is.uid));
  }
}

function callsOffUninstall(step: TimelineStep): boolean {
  const { was, is } = revisionsOf(step);
  return was?.status === 'uninstalling' && is?.status === 'failed';
}

/** An uninstall stops the hooks of a rollout, but not its own. No fault run asks for `belay retry`. */
function* deletesNoRunningHook({ steps }: ReleaseTimeline): Iterable<string> {
  for (const step of steps) {
    const { app, before, after, was, snapshot } = step;
    if (!app || was?.role !== 'hook' || was.hook.state !== 'running') continue;
    const isDeletion = before && !isTerminating(before) && (!after || isTerminating(after));
    const mayStop = snapshot.record?.spec.lock?.operation === 'uninstall' && !isDeleteHook(was.hook);
    if (isDeletion && !mayStop) yield `${describe(step)}, a hook that was still running`;
  }
}

function isDeleteHook({ event }: HookJob): boolean {
  return event.endsWith('-delete');
}

function* deploysWhatIsAsked({ steps }: ReleaseTimeline): Iterable<string> {
  for (const [index, step] of steps.entries()) {
    const { was, is } = revisionsOf(step);
    if (!step.app || was || !is) continue;
    if (is.content?.isRollback) {
      if (!isRollbackDue(step.snapshot) && !isRollbackAsked(step.snapshot, is))
        yield `${describe(step)}, a rollback that no failure called for, and nobody asked for`;
      continue;
    }
    // The deployer reads the spec once it has the lock, so any version that was current since then will do.
    const replaced = steps.slice(0, index).filter(({ done }) => done >= (step.lockedAt ?? step.at));
    const versions = [
      ...step.snapshot.claimants,
      ...replaced.flatMap(({ was }) => (was?.role === 'claimant' ? was.claimant : [])),
    ];
    const owned = versions.filter(({ metadata }) => metadata.uid === step.snapshot.record?.spec.owner.uid);
    if (
      !owned.some((owner) => !owner.spec.suspend && !rollbackAskedBy(owner) && inputsOf(owner) === is.content?.inputs)
    ) {
      yield `${describe(step)} with the inputs ${is.content?.inputs}, which its owner was not asking for`;
    }
  }
}

/** Inputs other than those that Belay last deployed need an Approval of the plan on record. */
function* awaitsApproval({ steps }: ReleaseTimeline): Iterable<string> {
  for (const step of steps) {
    const { was, is } = revisionsOf(step);
    const { snapshot } = step;
    if (!step.app || was || !is || is.content?.isRollback || ownerIn(snapshot)?.spec.approval !== 'Manual') continue;
    const last = snapshot.revisions.findLast(
      ({ madeBy, status }) => madeBy && ['deployed', 'superseded'].includes(status),
    );
    const isApproved = snapshot.approvals.some(({ spec }) => spec.plan === snapshot.record?.spec.plan?.id);
    if (last && last.content?.inputs !== is.content?.inputs && !isApproved)
      yield `${describe(step)}, an upgrade that nobody had approved`;
  }
}

/** A request gets one rollback, with the inputs of the revision that it names. */
function isRollbackAsked(snapshot: ReleaseSnapshot, made: DecodedRevision): boolean {
  const inputs = inputsAskedBack(snapshot);
  const newest = snapshot.revisions.at(-1)?.content;
  return inputs !== undefined && made.content?.inputs === inputs && !(newest?.isRollback && newest.inputs === inputs);
}

function inputsAskedBack(snapshot: ReleaseSnapshot): string | undefined {
  const to = rollbackAskedBy(ownerIn(snapshot));
  return snapshot.revisions.find(({ number }) => number === to)?.content?.inputs;
}

/** A failed revision gets one rollback, and a rollback gets none. */
function isRollbackDue(snapshot: ReleaseSnapshot): boolean {
  const newest = snapshot.revisions.at(-1);
  const hasFailed = newest?.status === 'failed' || snapshot.hooks.some(({ state }) => state === 'failed');
  return hasFailed && !newest?.content?.isRollback && ownerIn(snapshot)?.spec.remediation.rollback === true;
}

function* losesNoChange({ steps, end }: ReleaseTimeline): Iterable<string> {
  const owner = ownerIn(end);
  if (!owner || owner.spec.suspend) return;
  const newest = end.revisions.at(-1);
  const askedBack = inputsAskedBack(end);
  const asked = askedBack ?? inputsOf(owner);
  // A remediation is an answer to the inputs of the revision before it.
  const isRolledBack = !askedBack && owner.spec.remediation.rollback && newest?.content?.isRollback;
  const tried = end.revisions.at(isRolledBack ? -2 : -1);
  if (newest?.status !== 'deployed' || tried?.content?.inputs !== asked) {
    yield `in the end ${owner.metadata.name} asks for ${asked}, which is not deployed`;
  } else if (!endsWithLateWrite(steps)) {
    for (const wanted of objectsOf(newest)) {
      const live = end.workload.find((object) => nameOf(object) === nameOf(wanted));
      if (!live || !isDeepStrictEqual(live.data, wanted.data)) {
        yield `in the end ${nameOf(wanted)} is not as revision ${newest.number} has it`;
      }
    }
  }
}

/**
 * Whether a late write followed the start of the last upgrade. An upgrade that begins later applies every object again.
 */
function endsWithLateWrite(steps: readonly TimelineStep[]): boolean {
  const begun = steps.findLastIndex(({ was, is }) => !was && is?.role === 'revision');
  return steps.slice(Math.max(0, begun)).some(({ isLate }) => isLate);
}
