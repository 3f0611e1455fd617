import { isUnfinished, ownerIn } from './snapshot';
import { describe, revisionsOf, type Invariant, type ReleaseTimeline } from './timeline';

export const neverStuck: Invariant[] = [respectsLiveReplicas, waitsForOthers, leavesNothingStuck];

function* respectsLiveReplicas({ steps }: ReleaseTimeline): Iterable<string> {
  for (const step of steps.filter(({ app }) => app)) {
    if (step.takesLockFrom && !step.takesLockFrom.gap) {
      yield `${describe(step)}, and took the lock from ${step.takesLockFrom.replica}, whose Lease had not expired`;
    }
    const { was } = revisionsOf(step);
    const holder = step.snapshot.record?.spec.lock?.replica;
    if (step.app === 'plunger' && was?.madeBy && isUnfinished(was) && was.madeBy.replica === holder) {
      yield `${describe(step)}, which ${holder} was working on`;
    }
  }
}

function* waitsForOthers({ steps, stuckAfter }: ReleaseTimeline): Iterable<string> {
  for (const [index, step] of steps.entries()) {
    const { was, is } = revisionsOf(step);
    if (!step.app || !was || !isUnfinished(was) || is?.status === was.status) continue;
    const last = steps.slice(0, index).findLast((earlier) => earlier.is?.uid === step.was?.uid);
    if (last && !last.app && step.done - last.at < stuckAfter) {
      yield `${describe(step)}, only ${Math.round(step.done - last.at)} ms after somebody else's operation wrote it`;
    }
  }
}

function* leavesNothingStuck({ end }: ReleaseTimeline): Iterable<string> {
  const lock = end.record?.spec.lock;
  const driver = ownerIn(end) ?? end.helmReleases[0];
  if (!driver || driver.spec.suspend) return;
  if (lock) yield `in the end ${lock.replica} still has the lock`;
  const newest = end.revisions.at(-1);
  if (newest && isUnfinished(newest)) yield `in the end revision ${newest.number} is ${newest.status}`;
  if (newest && !newest.content) yield `in the end revision ${newest.number} cannot be decoded`;
  const deployed = end.revisions.filter(({ status }) => status === 'deployed').map(({ number }) => number);
  if (deployed.length > 1) yield `in the end revisions ${deployed.join(' and ')} are deployed`;
}
