import { STORAGE_LABEL, type LastRun, type OwnershipSpec } from '@belay/api';
import { labelRevision, unchangedSince } from '@belay/helm';
import type { History, LiveHook, Problem, Revision, SignOfLife } from '@belay/helm';
import type { Call, Client } from '@belay/k8s';
import { isMadeByBelay, isPending, labelledRevision, labelledOwner } from './stamp';

/** An operation that Helm's storage shows as begun and not ended. */
export type Unfinished = Pick<Extract<Problem, { type: 'unfinished' }>, 'revision' | 'status' | 'startedAt'>;

export type Author =
  /** Belay ran it, and its lock has since died or been freed. */
  | { by: 'note' }
  /** This replica ran it. Only the replica's death, or time, says that it has stopped. */
  | { by: 'stamp'; replica: string }
  | { by: 'someone else' };

/** No digest looks like it, so the next pass upgrades. */
export const OUTDATED = 'outdated';

/** The newest revision, if its label says that it is unfinished. */
export function unfinishedByLabel(history: History): Unfinished | undefined {
  const revision = history.at(-1);
  if (!revision || !(isPending(revision) || revision.status === 'uninstalling')) return undefined;
  return { revision, status: revision.status, startedAt: Date.parse(revision.createdAt) };
}

/**
 * What to keep of a lock that goes. A rollback and an uninstall take no labels, so once their lock has been freed or
 * replaced, nothing else says that they were Belay's.
 */
export function lastRunOf({ lock, lastRun }: OwnershipSpec, now: number): LastRun | undefined {
  if (lock?.operation !== 'rollback' && lock?.operation !== 'uninstall') {
    return lock?.revision === undefined ? lastRun : undefined;
  }
  return { operation: lock.operation, revision: lock.revision, until: new Date(now).toISOString() };
}

/** For a record whose lock no live replica holds. */
export function authorOf({ revision, status, startedAt }: Unfinished, spec: OwnershipSpec, now: number): Author {
  const run = lastRunOf(spec, now);
  const isNoted =
    status === 'uninstalling'
      ? run?.operation === 'uninstall'
      : status === 'pending-rollback' && run?.operation === 'rollback' && run.revision === revision.number;
  // Ours may have died before it stored anything, and a person's taken its place.
  if (run && isNoted && startedAt <= Date.parse(run.until)) return { by: 'note' };
  // The stamp says who made a revision, not who is uninstalling it.
  const replica =
    status.startsWith('pending-') && isMadeByBelay(revision) ? revision.labels[STORAGE_LABEL.replica] : undefined;
  return replica ? { by: 'stamp', replica } : { by: 'someone else' };
}

export function presumedDeadAt(revision: Revision, stuckAfter: number, sign?: SignOfLife): number {
  return Math.max(unchangedSince(revision), sign?.type === 'last activity' ? sign.at : 0) + stuckAfter;
}

/**
 * The hook that a repair waits for. Belay's own helm is known to have stopped, but the next attempt would delete the
 * Job that it left running. What follows an uninstall does not run the delete hooks again.
 */
export function awaitedHook(
  { status }: Unfinished,
  author: Author,
  sign: SignOfLife | undefined,
): LiveHook | undefined {
  if (!sign || sign.type === 'last activity') return undefined;
  if (author.by === 'someone else') return sign;
  return sign.type === 'hook running' && status !== 'uninstalling' ? sign : undefined;
}

/**
 * Makes the stamps true of what a repair leaves. Where the objects may be another revision's than the deployed one's,
 * that loses its digest: exactly one upgrade follows, and puts it on the next.
 */
export async function relabelAfterRepair(
  client: Client,
  history: History,
  problems: readonly Problem[],
  call: Call = {},
): Promise<void> {
  const lost = new Set(problems.flatMap(({ type, revision }) => (type === 'undecodable' ? revision.uid : [])));
  const left = history.filter(({ uid }) => !lost.has(uid));
  const newest = left.at(-1);
  if (!newest) return;

  await keepOwnerLabel(client, history, left, call);
  const isInDoubt = newest !== history.at(-1) || problems.some(({ type }) => type === 'deployed twice');
  if (isInDoubt && newest.status === 'deployed' && isMadeByBelay(newest)) {
    await labelRevision(client, newest, { [STORAGE_LABEL.digest]: OUTDATED }, call);
  }
}

/** After an adoption or a hand-over, the revisions that go may be the only ones that name the owner. */
export async function keepOwnerLabel(client: Client, before: History, left: History, call: Call = {}): Promise<void> {
  const owner = labelledOwner(before);
  const bearer = labelledRevision(left) ?? left.at(-1);
  if (bearer && owner !== undefined && labelledOwner(left) !== owner) {
    await labelRevision(client, bearer, { [STORAGE_LABEL.owner]: owner }, call);
  }
}
