import { ROLLBACK_ANNOTATION, type Release } from '@belay/api';
import { currentCause, reportedRollback, rollbackAnnotation, sinceInstall } from '@belay/releases';
import { InvalidArgumentError } from 'commander';
import { withCluster, type Session } from '../cluster';
import type { BelayCommand } from '../command';
import { readRevisions } from '../history/read';
import { candidateOf, defaultTarget, type Candidate } from '../history/target';
import { getRelease } from '../read/releases';
import { hasAnswered, summarizeRelease } from '../status/summary';
import { afterRollback } from '../steering/outcomes';
import {
  annotated,
  assertMayWait,
  assertNotDeleted,
  commandOn,
  nameOf,
  patchRelease,
  untilRollbackEnds,
  warnOfOutage,
  type RequestOptions,
} from '../steering/request';
import { awaitOutcomes } from '../steering/wait';
import { say, warn, withProgress } from '../terminal/output';

interface RollbackTarget {
  to: number;
  warning?: string;
}

export function addRollback(program: BelayCommand): void {
  program
    .command('rollback')
    .description("go back to an earlier revision, and stay there until the Release's spec is edited or it is resumed")
    .releaseArgument('<name>', 'the Release')
    .argument('[revision]', 'where to go; by default the last good revision before the current one', revisionNumber)
    .namespaceFlag()
    .waitFlags()
    .belayNamespaceFlag()
    .clusterFlags()
    .examples({
      'Undo the last upgrade, even while it is running': 'belay rollback web -n shop --wait',
      'To a revision from the history': 'belay rollback web 12 -n shop',
    })
    .action((name: string, revision: number | undefined, options: RequestOptions) =>
      withCluster(options, (session) => rollback(session, name, revision, options)),
    );
}

function revisionNumber(value: string): number {
  if (/^[1-9]\d{0,14}$/.test(value)) return Number(value);
  throw new InvalidArgumentError('A revision is a whole number from 1. Leave it out for the last good one.');
}

async function rollback(
  session: Session,
  name: string,
  revision: number | undefined,
  options: RequestOptions,
): Promise<void> {
  const release = await withProgress('Reading the cluster', () => getRelease(session, name));
  assertNotDeleted(release);
  assertOwner(session, release);
  await assertMayWait(session, options);

  const standing = standingTarget(release);
  const isDone = hasAnswered(release) && currentCause(release) === 'RolledBack';
  // Running the command again goes further back only once the rollback before it is done.
  const isRepeated = revision === undefined ? !isDone : revision === standing;
  const { to, warning }: RollbackTarget =
    standing !== undefined && isRepeated
      ? { to: standing }
      : await withProgress('Reading the revisions', () => chooseTarget(session, release, revision, options));
  if (warning) warn(warning);

  const { after, isWritten } = await patchRelease(session, release, (live) => {
    // The edit may be the fix, which a rollback that was meant for the spec before it would hold back.
    if (live.metadata.generation !== release.metadata.generation)
      throw new Error(`${nameOf(release)} was edited meanwhile. Nothing was changed. Look at it again.`);
    if (standingTarget(live) === to) return undefined;
    return annotated(live, { [ROLLBACK_ANNOTATION]: rollbackAnnotation(live, to, Date.now()) });
  });
  const what = isWritten ? `will be rolled back to revision ${to} now` : `has a rollback to revision ${to} already`;
  say(
    `${nameOf(after)} ${what}. It stays there, whatever changes in Secrets or in the chart's source, ${untilRollbackEnds(session, after)}`,
  );
  await warnOfOutage(session, options, [after]);
  if (options.wait) await awaitOutcomes(session, [{ release: after, judge: afterRollback(after) }], options.timeout);
}

/** The revisions of a Release that only waits are another's, and its request would take effect on a hand-over. */
function assertOwner(session: Session, release: Release): void {
  if (release.status.revision !== undefined) return;
  const { reason } = summarizeRelease(release);
  throw new Error(
    `${nameOf(release)} has no revision of its own to roll back: its status is ${reason}. See: ${commandOn(session, 'why', release)}`,
  );
}

/** The target of a rollback that is done or under way. Asking for it again would run its hooks a second time. */
function standingTarget(release: Release): number | undefined {
  const hasFailed = hasAnswered(release) && summarizeRelease(release).reason === 'RollbackFailed';
  return hasFailed ? undefined : reportedRollback(release)?.to;
}

async function chooseTarget(
  session: Session,
  release: Release,
  asked: number | undefined,
  { belayNamespace }: RequestOptions,
): Promise<RollbackTarget> {
  const refuse = (why: string): never => {
    throw new Error(`${nameOf(release)} ${why}. Nothing was changed. See: ${commandOn(session, 'history', release)}`);
  };
  const isAtRest =
    hasAnswered(release) && (summarizeRelease(release).state === 'ready' || currentCause(release) === 'RolledBack');
  const read = await readRevisions(session, release, belayNamespace, candidateOf);

  if (!read.ok) {
    const newest = release.status.revision ?? 0;
    if (asked === undefined)
      throw new Error(
        `Cannot find the last good revision of ${nameOf(release)}. ${read.because} Give a revision's number: the newest is ${newest}.`,
      );
    if (asked > newest) refuse(`has no revision ${asked}: the newest is ${newest}`);
    if (asked === newest && isAtRest) refuse(`is at revision ${asked} already`);
    return {
      to: asked,
      warning: `Whether revision ${asked} is still stored was not checked. If it is not, the status will say so. ${read.because}`,
    };
  }

  const revisions = read.revisions.slice(read.history.length - sinceInstall(read.history).length);
  const to = asked ?? defaultTarget(revisions, { isAtRest, failedTests: read.failedTests });
  if (to === undefined) return refuse('has no earlier good revision');
  const target = revisions.find(({ number }) => number === to);
  if (!target)
    return refuse(`has no revision ${to}: it has ${revisions.map(({ number }) => number).join(', ') || 'none'}`);
  const flaw = flawOf(target, isAtRest && target === revisions.at(-1));
  if (flaw) refuse(flaw);
  const hasFailed = target.status === 'failed' || read.failedTests.includes(to);
  return { to, warning: hasFailed ? `Revision ${to} failed when it was first deployed.` : undefined };
}

function flawOf({ number, status, isReadable }: Candidate, isCurrent: boolean): string | undefined {
  if (isCurrent && status === 'deployed') return `is at revision ${number} already`;
  if (!isReadable) return `cannot go back to revision ${number}, which cannot be decoded`;
  const hasEnded = status === 'deployed' || status === 'superseded' || status === 'failed';
  return hasEnded ? undefined : `cannot go back to revision ${number}, which is ${status}`;
}
