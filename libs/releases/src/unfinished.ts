import { STORAGE_LABEL, type OwnershipSpec } from '@belay/api';
import {
  unchangedSince,
  type History,
  type LiveHook,
  type Problem,
  type Revision,
  type HelmActivity,
} from '@belay/helm';
import { lastRunOf } from './lock';
import { isMadeByBelay, isPending } from './storage-labels';

/** An operation that Helm's storage shows as begun and not ended. */
export type Unfinished = Pick<Extract<Problem, { type: 'unfinished' }>, 'revision' | 'status' | 'startedAt'>;

export type Author =
  /** The record's `lastRun` or dead lock shows that Belay ran the operation, and that it has stopped. */
  | { by: 'recorded run' }
  /**
   * The revision's labels name the replica that ran it. It may be running until that replica dies or the time is up.
   */
  | { by: 'replica'; replica: string }
  | { by: 'someone else' };

/** The newest revision, if its label says that it is unfinished. */
export function unfinishedByLabel(history: History): Unfinished | undefined {
  const revision = history.at(-1);
  if (!revision || !(isPending(revision) || revision.status === 'uninstalling')) return undefined;
  return { revision, status: revision.status, startedAt: Date.parse(revision.createdAt) };
}

/** Says who began an unfinished operation. Call it only if no live replica holds the record's lock. */
export function authorOf({ revision, status, startedAt }: Unfinished, spec: OwnershipSpec, now: number): Author {
  const run = lastRunOf(spec, now);
  const isRecorded =
    status === 'uninstalling'
      ? run?.operation === 'uninstall'
      : status === 'pending-rollback' && run?.operation === 'rollback' && run.revision === revision.number;
  // The start time matters because Belay's run may have died before it stored anything, and a person's come after it.
  if (run && isRecorded && startedAt <= Date.parse(run.until)) return { by: 'recorded run' };
  // The labels say who made a revision, not who is uninstalling it.
  const replica =
    status.startsWith('pending-') && isMadeByBelay(revision) ? revision.labels[STORAGE_LABEL.replica] : undefined;
  return replica ? { by: 'replica', replica } : { by: 'someone else' };
}

export function presumedDeadAt(revision: Revision, stuckAfter: number, activity?: HelmActivity): number {
  return Math.max(unchangedSince(revision), activity?.type === 'last activity' ? activity.at : 0) + stuckAfter;
}

/**
 * Returns the hook that a repair must wait for. Even if Belay's own run has stopped, the next attempt would delete the
 * Job that it left running. An uninstall is the exception, because its retry does not run the delete hooks again.
 */
export function awaitedHook(
  { status }: Unfinished,
  author: Author,
  activity: HelmActivity | undefined,
): LiveHook | undefined {
  if (!activity || activity.type === 'last activity') return undefined;
  if (author.by === 'someone else') return activity;
  return activity.type === 'hook running' && status !== 'uninstalling' ? activity : undefined;
}
