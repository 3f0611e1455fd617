import { isUnfinishedInstall, processedRevision } from '@belay/flux';
import { explainProblem, type Revision } from '@belay/helm';
import { messageOf } from '@belay/k8s';
import { describeRelease, sentence } from '@belay/releases';
import type { PlannedRepair, ReadableFacts } from './facts';

function causeOf({ storage }: ReadableFacts, revision: Revision): string {
  const own = storage.problems.filter((problem) => problem.revision.uid === revision.uid);
  const causes = own.map((problem) => explainProblem(problem).cause);
  return causes.join(' ') || `Revision ${revision.number} is marked failed, and Flux still cannot upgrade from it.`;
}

function reinstallOf({ storage }: ReadableFacts): string {
  if (!isUnfinishedInstall(storage)) return '';
  const below = storage.history.length > 1 ? ' The failed revisions below it go too.' : '';
  return ` The release never worked, so Flux is to install it again, with its install hooks.${below}`;
}

export function explainPlan(facts: ReadableFacts, plan: PlannedRepair): string {
  const { revision } = plan;
  const sentences =
    plan.type === 'amend'
      ? plan.problems.map(explainProblem).map(({ cause, toDo }) => `${cause} Repair: ${toDo}.`)
      : [
          causeOf(facts, revision),
          `Repair: Suspend the HelmRelease, delete revision ${revision.number}, and resume it.${reinstallOf(facts)}`,
        ];
  return (
    `${describeRelease(revision.release)} is stuck, and Belay only observes it. ${sentences.join(' ')} ` +
    'To have Belay do that, set BELAY_FLUX, or belay.dev/flux-mode on the namespace, to enforce.'
  );
}

export function explainStuckAgain(facts: ReadableFacts, revision: Revision): string {
  const { namespace = '', name } = revision.release;
  return (
    `${describeRelease(revision.release)} is stuck again. ${causeOf(facts, revision)} Revision ` +
    `${processedRevision(facts.release)} was deleted already, and Belay deletes none below it. ` +
    `Run: belay doctor ${name} -n ${namespace}`
  );
}

export function explainForeign(facts: ReadableFacts, revision: Revision): string {
  const { namespace = '', name } = revision.release;
  return (
    `${describeRelease(revision.release)} is stuck. ${causeOf(facts, revision)} Flux deployed none of its revisions ` +
    'for this HelmRelease, which names no ServiceAccount, so Belay deletes none. ' +
    `Run: belay doctor ${name} -n ${namespace}`
  );
}

/** What was deleted and why, for an event. */
export function explainDeletion(facts: ReadableFacts, revision: Revision): string {
  return `${causeOf(facts, revision)} Deleted the Secret of revision ${revision.number}.${reinstallOf(facts)}`;
}

export function explainFailure(what: 'repair' | 'uninstall', error: unknown): string {
  return `A step of its ${what} failed: ${sentence(messageOf(error))} Belay tries again, with back-off.`;
}
