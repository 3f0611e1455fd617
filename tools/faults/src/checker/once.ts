import { isDeepStrictEqual } from 'node:util';
import { inputsOf, nameOf, objectsOf, ownerIn } from './snapshot';
import { describe, revisionsOf, type Invariant, type TimelineStep, type ReleaseTimeline } from './timeline';

export const once: Invariant[] = [repeatsNoUpgrade, deploysWhatIsAsked, losesNoChange];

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
  if (step.isLate) return true;
  if (!was && !is) return false;
  if (!step.app) return true;
  if (!was) return is?.content?.inputs !== running;
  // A helm process that gets SIGTERM just as it succeeds can mark its deployed revision as failed.
  return is?.status === 'uninstalling' || (step.byHelm && was.status === 'deployed' && is?.status === 'failed');
}

function* deploysWhatIsAsked({ steps }: ReleaseTimeline): Iterable<string> {
  for (const [index, step] of steps.entries()) {
    const { was, is } = revisionsOf(step);
    if (!step.app || step.isLate || was || !is) continue;
    // The deployer reads the spec once it has the lock, so any version that was current since then will do.
    const replaced = steps.slice(0, index).filter(({ done }) => done >= (step.lockedAt ?? step.at));
    const versions = [
      ...step.snapshot.claimants,
      ...replaced.flatMap(({ was }) => (was?.role === 'claimant' ? was.claimant : [])),
    ];
    const owned = versions.filter(({ metadata }) => metadata.uid === step.snapshot.record?.spec.owner.uid);
    if (!owned.some((owner) => !owner.spec.suspend && inputsOf(owner) === is.content?.inputs)) {
      yield `${describe(step)} with the inputs ${is.content?.inputs}, which its owner was not asking for`;
    }
  }
}

function* losesNoChange({ steps, end }: ReleaseTimeline): Iterable<string> {
  const owner = ownerIn(end);
  if (!owner || owner.spec.suspend) return;
  const newest = end.revisions.at(-1);
  if (newest?.status !== 'deployed' || newest.content?.inputs !== inputsOf(owner)) {
    yield `in the end ${owner.metadata.name} asks for ${inputsOf(owner)}, which is not deployed`;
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
