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
  /** Belay ran it, and its lock has since died or been freed. */
  | { by: 'recorded run' }
  /** This replica ran it. Only the replica's death, or time, says that it has stopped. */
  | { by: 'replica'; replica: string }
  | { by: 'someone else' };

/** The newest revision, if its label says that it is unfinished. */
export function unfinishedByLabel(history: History): Unfinished | undefined {
  const revision = history.at(-1);
  if (!revision || !(isPending(revision) || revision.status === 'uninstalling')) return undefined;
  return { revision, status: revision.status, startedAt: Date.parse(revision.createdAt) };
}

/** For a record whose lock no live replica holds. */
export function authorOf({ revision, status, startedAt }: Unfinished, spec: OwnershipSpec, now: number): Author {
  const run = lastRunOf(spec, now);
  const isNoted =
    status === 'uninstalling'
      ? run?.operation === 'uninstall'
      : status === 'pending-rollback' && run?.operation === 'rollback' && run.revision === revision.number;
  // Ours may have died before it stored anything, and a person's taken its place.
  if (run && isNoted && startedAt <= Date.parse(run.until)) return { by: 'recorded run' };
  // The stamp says who made a revision, not who is uninstalling it.
  const replica =
    status.startsWith('pending-') && isMadeByBelay(revision) ? revision.labels[STORAGE_LABEL.replica] : undefined;
  return replica ? { by: 'replica', replica } : { by: 'someone else' };
}

export function presumedDeadAt(revision: Revision, stuckAfter: number, sign?: HelmActivity): number {
  return Math.max(unchangedSince(revision), sign?.type === 'last activity' ? sign.at : 0) + stuckAfter;
}

/**
 * The hook that a repair waits for. Belay's own helm is known to have stopped, but the next attempt would delete the
 * Job that it left running. What follows an uninstall does not run the delete hooks again.
 */
export function awaitedHook(
  { status }: Unfinished,
  author: Author,
  sign: HelmActivity | undefined,
): LiveHook | undefined {
  if (!sign || sign.type === 'last activity') return undefined;
  if (author.by === 'someone else') return sign;
  return sign.type === 'hook running' && status !== 'uninstalling' ? sign : undefined;
}
