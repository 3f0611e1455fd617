import { isDeepStrictEqual } from 'node:util';
import { inputsOf, nameOf, objectsOf, ownerIn } from './scene';
import { describe, revisionsOf, type Rule, type Step, type Story } from './story';

export const once: Rule[] = [repeatsNoUpgrade, deploysWhatIsAsked, losesNoChange];

function* repeatsNoUpgrade({ steps }: Story): Iterable<string> {
  let running: string | undefined;
  for (const step of steps) {
    const { was, is } = revisionsOf(step);
    if (unsettles(step, running)) running = undefined;
    else if (step.app && is?.status === 'deployed' && was?.status !== 'deployed') {
      if (is.content?.inputs === running) yield `${describe(step)}: a second success with the inputs ${running}`;
      running = is.content?.inputs;
    }
  }
}

/** After it, deploying the inputs that last succeeded is a change again. */
function unsettles(step: Step, running: string | undefined): boolean {
  const { was, is } = revisionsOf(step);
  if (step.isLate) return true;
  if (!was && !is) return false;
  if (!step.app) return true;
  if (!was) return is?.content?.inputs !== running;
  // A helm that is told to stop just as it succeeds can take that back.
  return is?.status === 'uninstalling' || (step.byHelm && was.status === 'deployed' && is?.status === 'failed');
}

function* deploysWhatIsAsked({ steps }: Story): Iterable<string> {
  for (const [index, step] of steps.entries()) {
    const { was, is } = revisionsOf(step);
    if (!step.app || step.isLate || was || !is) continue;
    // The deployer reads the spec once it has the lock, so any version that was current since then will do.
    const replaced = steps.slice(0, index).filter(({ done }) => done >= (step.lockedAt ?? step.at));
    const versions = [
      ...step.scene.claimants,
      ...replaced.flatMap(({ was }) => (was?.role === 'claimant' ? was.claimant : [])),
    ];
    const owned = versions.filter(({ metadata }) => metadata.uid === step.scene.record?.spec.owner.uid);
    if (!owned.some((owner) => !owner.spec.suspend && inputsOf(owner) === is.content?.inputs)) {
      yield `${describe(step)} with the inputs ${is.content?.inputs}, which its owner was not asking for`;
    }
  }
}

function* losesNoChange({ steps, end }: Story): Iterable<string> {
  const owner = ownerIn(end);
  if (!owner || owner.spec.suspend) return;
  const newest = end.revisions.at(-1);
  if (newest?.status !== 'deployed' || newest.content?.inputs !== inputsOf(owner)) {
    yield `in the end ${owner.metadata.name} asks for ${inputsOf(owner)}, which is not deployed`;
  } else if (!isSpoiledLate(steps)) {
    for (const wanted of objectsOf(newest)) {
      const live = end.workload.find((object) => nameOf(object) === nameOf(wanted));
      if (!live || !isDeepStrictEqual(live.data, wanted.data)) {
        yield `in the end ${nameOf(wanted)} is not as revision ${newest.number} has it`;
      }
    }
  }
}

/** An upgrade that begins after a late write applies every object again. */
function isSpoiledLate(steps: readonly Step[]): boolean {
  const begun = steps.findLastIndex(({ was, is }) => !was && is?.role === 'revision');
  return steps.slice(Math.max(0, begun)).some(({ isLate }) => isLate);
}
