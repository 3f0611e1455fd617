import { isTerminating } from '@belay/k8s';
import { nameOf, objectsOf } from './scene';
import { describe, revisionsOf, type Rule, type Step, type Story } from './story';

export const noSurpriseUninstall: Rule[] = [needsTheOwnersDeletion, yieldsToAnHeir];

function* needsTheOwnersDeletion({ steps }: Story): Iterable<string> {
  for (const [index, step] of steps.entries()) {
    if (!step.app || step.isLate || !dismantles(step)) continue;
    const owner = step.scene.record?.spec.owner.uid;
    // The log leaves out what the API server deletes by itself, as when a CRD goes. That is no owner's wish.
    const isWished = steps.slice(0, index).some(({ app, was, is }) => {
      if (app || was?.role !== 'claimant' || was.uid !== owner) return false;
      const last = is?.role === 'claimant' ? is.claimant : was.claimant;
      return (!is || isTerminating(last)) && last.spec.deletion.policy === 'Uninstall';
    });
    if (!isWished) yield `${describe(step)}, though nobody had deleted an owner whose policy is Uninstall`;
  }
}

/** It begins an uninstall, or removes the last revision, or an object that the newest one lists. */
function dismantles(step: Step): boolean {
  const { was, is } = revisionsOf(step);
  const newest = step.scene.revisions.at(-1);
  if (is) return beginsUninstall(step);
  if (was) return step.scene.revisions.length === 1 && step.app !== 'plunger';
  if (step.is || step.was?.role !== 'workload' || !newest) return false;
  return objectsOf(newest).map(nameOf).includes(nameOf(step.was.object));
}

function beginsUninstall(step: Step): boolean {
  const { was, is } = revisionsOf(step);
  return is?.status === 'uninstalling' && was?.status !== 'uninstalling';
}

function* yieldsToAnHeir({ steps }: Story): Iterable<string> {
  for (const step of steps.filter((each) => each.app && !each.isLate && beginsUninstall(each))) {
    const { claimants, revisions, record } = step.scene;
    const chart = revisions.at(-1)?.content?.chart;
    // One that is created while the lock is held may be too late.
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
