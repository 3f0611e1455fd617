// Which revision a rollback goes to.
import type { Revision, StoredRelease } from '@belay/helm';
import { rollbackRequestOf } from '@belay/releases';

export interface Candidate extends Pick<Revision, 'number' | 'status'> {
  /** Set for a rollback. One that failed under an older helm no longer names its target. */
  rollback?: { to?: number };
  isReadable: boolean;
}

export function candidateOf(revision: Revision, content: StoredRelease | undefined): Candidate {
  const { number, status } = revision;
  const description = content?.info.description ?? '';
  // Helm has had a field for the target only since 4.3.
  const stored = content?.info.rollback_revision;
  const to = typeof stored === 'number' ? stored : /^Rollback to (\d{1,15})$/.exec(description)?.[1];
  const isRollback = Boolean(to) || description.startsWith('Rollback') || rollbackRequestOf(revision) !== undefined;
  return {
    number,
    status,
    isReadable: content !== undefined,
    ...(isRollback && { rollback: { to: to ? Number(to) : undefined } }),
  };
}

/**
 * The last good revision before the current one. `isAtRest` says that Belay means to stay at the newest revision.
 * Otherwise a rollback by a person's helm or by remediation is about to be undone, and is where the user wants to stay.
 */
export function defaultTarget(
  revisions: readonly Candidate[],
  { isAtRest, failedTests }: { isAtRest: boolean; failedTests: readonly number[] },
): number | undefined {
  const newest = revisions.at(-1);
  if (!newest) return undefined;
  const isDeployed = newest.status === 'deployed';
  if (isDeployed && newest.rollback && !isAtRest) return newest.number;
  const current = isDeployed ? originOf(newest, revisions) : newest.number;
  const good = revisions.filter(
    (each) =>
      each.number < current &&
      hasRun(each) &&
      each.isReadable &&
      !failedTests.includes(each.number) &&
      !wasLeft(each, revisions),
  );
  return (good.findLast(({ status }) => status === 'deployed') ?? good.at(-1))?.number;
}

function hasRun({ status }: Candidate): boolean {
  return status === 'deployed' || status === 'superseded';
}

/** The revision that first had this content. */
function originOf({ number, rollback }: Candidate, revisions: readonly Candidate[]): number {
  const to = rollback?.to;
  if (to === undefined || to >= number) return number;
  const target = revisions.find((each) => each.number === to);
  return target ? originOf(target, revisions) : to;
}

/** Whether a later rollback went back over the revision, or tried to. */
function wasLeft({ number }: Candidate, revisions: readonly Candidate[]): boolean {
  return revisions.some((later) => {
    if (!later.rollback || later.number <= number) return false;
    if (later.rollback.to !== undefined) return later.rollback.to < number;
    // A rollback that follows a failed revision leaves that one, and not the good one before it.
    return (
      revisions.findLast((each) => each.number < later.number && (hasRun(each) || !each.rollback))?.number === number
    );
  });
}
