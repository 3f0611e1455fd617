import { formatKey } from '@belay/k8s';
import { cleanLine } from '../messages/clean';
import type { RemovedApi } from './decoded-history';
import type { Repaired } from './repair';
import type { Problem } from './rules/diagnose';

export const REPAIR_REASONS = [
  'MarkedFailed',
  'MarkedSuperseded',
  'Relabelled',
  'ManifestUpdated',
  'RevisionDeleted',
] as const;

export interface ProblemDescription {
  /** For an event or a metric. */
  reason: (typeof REPAIR_REASONS)[number];
  /** A sentence about the revision. */
  cause: string;
  /** The repair, in the imperative and in the past tense, with no full stop. */
  toDo: string;
  done: string;
}

/** Describes a problem in text that is safe for a terminal or an event, whatever names the payload holds. */
export function explainProblem(problem: Problem): ProblemDescription {
  const { reason, cause, toDo, done } = explain(problem);
  return { reason, cause: cleanLine(cause), toDo: cleanLine(toDo), done: cleanLine(done) };
}

/** What was done and why, for an event. */
export function describeRepair({ problems, revision, backup }: Repaired): { reason: string; message: string } {
  const explained = problems.map(explainProblem);
  const details = explained.map(({ cause, done }) => `${cause} ${done}.`).join(' ');
  return {
    reason: explained[0]?.reason ?? 'Repaired',
    // The backup is named first, because a long message is cut at its end.
    message: `Repaired Helm release ${formatKey(revision.release)}, with a backup in Secret ${formatKey(backup)}. ${details}`,
  };
}

function explain(problem: Problem): ProblemDescription {
  const { number, status: label } = problem.revision;
  switch (problem.type) {
    case 'unfinished': {
      const { status, hook } = problem;
      const operation = status === 'uninstalling' ? 'uninstall' : status.replace('pending-', '');
      const what = status === 'unknown' ? 'no revision is deployed' : `its ${operation} has not finished`;
      const where = hook ? `, and got as far as the ${hook}` : '';
      const trap = label === status ? '' : ` Its label says ${label}, but Helm believes the payload.`;
      return {
        reason: 'MarkedFailed',
        cause: `Revision ${number} is ${status}: ${what}${where}.${trap}`,
        toDo: `Mark revision ${number} failed`,
        done: `Marked revision ${number} failed`,
      };
    }
    case 'deployed twice':
      return {
        reason: 'MarkedSuperseded',
        cause: `Revisions ${number} and ${problem.newer.number} are both deployed, and the objects may be from either.`,
        toDo: `Mark revision ${number} superseded`,
        done: `Marked revision ${number} superseded`,
      };
    case 'mislabelled':
      return {
        reason: 'Relabelled',
        cause: `Revision ${number} is ${problem.status}, but its label says ${label}.`,
        toDo: `Set the label of revision ${number} to ${problem.status}`,
        done: `Set the label of revision ${number} to ${problem.status}`,
      };
    case 'removed API': {
      const named = problem.apis.map(({ apiVersion, kind }) => `${kind} in ${apiVersion}`).join(', ');
      const edits = (move: string, drop: string): string =>
        `In the manifest of revision ${number}, ${problem.apis.map((api) => describeEdit(api, move, drop)).join(', and ')}`;
      return {
        reason: 'ManifestUpdated',
        cause: `Revision ${number} names ${named}, which the cluster no longer serves.`,
        toDo: edits('move', 'drop'),
        done: edits('moved', 'dropped'),
      };
    }
    case 'undecodable':
      return {
        reason: 'RevisionDeleted',
        cause: `Helm cannot read revision ${number}: ${problem.cause}.`,
        toDo: `Delete the Secret of revision ${number}`,
        done: `Deleted the Secret of revision ${number}`,
      };
  }
}

function describeEdit({ kind, successor }: RemovedApi, move: string, drop: string): string {
  return successor ? `${move} each ${kind} to ${successor}` : `${drop} each ${kind}, as no version of it is served`;
}
