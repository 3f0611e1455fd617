import { isTerminating } from '@belay/k8s';
import { nameOf, objectsOf } from './snapshot';
import { describe, revisionsOf, type Invariant, type TimelineStep, type ReleaseTimeline } from './timeline';

export const noSurpriseUninstall: Invariant[] = [needsTheOwnersDeletion, yieldsToASuccessor];

function* needsTheOwnersDeletion({ steps }: ReleaseTimeline): Iterable<string> {
  for (const [index, step] of steps.entries()) {
    if (!step.app || step.isLate || !isUninstallWrite(step)) continue;
    const owner = step.snapshot.record?.spec.owner.uid;
    // The audit log omits what the API server deletes by itself, as when a CRD goes, so that never counts as a request.
    const isRequested = steps.slice(0, index).some(({ app, was, is }) => {
      // The fleet app passes a set's deletion on, and the rules of sets judge that.
      if ((app && app !== 'fleet') || was?.role !== 'claimant' || was.uid !== owner) return false;
      const last = is?.role === 'claimant' ? is.claimant : was.claimant;
      return (!is || isTerminating(last)) && last.spec.deletion.policy === 'Uninstall';
    });
    if (!isRequested) yield `${describe(step)}, though nobody had deleted an owner whose policy is Uninstall`;
  }
}

/** Whether the step begins an uninstall, removes the last revision, or removes an object that the newest one lists. */
function isUninstallWrite(step: TimelineStep): boolean {
  const { was, is } = revisionsOf(step);
  const newest = step.snapshot.revisions.at(-1);
  if (is) return beginsUninstall(step);
  if (was) return step.snapshot.revisions.length === 1 && step.app !== 'plunger';
  if (step.is || step.was?.role !== 'workload' || !newest) return false;
  return objectsOf(newest).map(nameOf).includes(nameOf(step.was.object));
}

function beginsUninstall(step: TimelineStep): boolean {
  const { was, is } = revisionsOf(step);
  return is?.status === 'uninstalling' && was?.status !== 'uninstalling';
}

function* yieldsToASuccessor({ steps }: ReleaseTimeline): Iterable<string> {
  for (const step of steps.filter((each) => each.app && beginsUninstall(each))) {
    const { claimants, revisions, record } = step.snapshot;
    const chart = revisions.at(-1)?.content?.chart;
    // A successor that is created after the lock was taken may be too late to stop the uninstall.
    const cameInTime = (uid: string): boolean =>
      steps.some(({ was, is, done }) => !was && is?.uid === uid && done < (step.lockedAt ?? step.at));
    const successor = claimants.find(
      (each) =>
        each.metadata.uid !== record?.spec.owner.uid &&
        !isTerminating(each) &&
        each.spec.chart.name === chart &&
        cameInTime(each.metadata.uid),
    );
    if (successor)
      yield `${describe(step)}, and so uninstalled what ${successor.metadata.name} was waiting to take over`;
  }
}
