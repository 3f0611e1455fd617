import { isDeepStrictEqual } from 'node:util';
import { conditionOf, type HelmRelease } from '../helm-release';
import { declaredLocation, locationOf } from '../location';

/** What the rules here need of one of Helm's revisions. */
export interface StoredRevision {
  number: number;
  uid: string;
  /** The status in the payload, which Helm goes by whatever the label says. */
  status: string;
}

export interface StoredProblem<R extends StoredRevision> {
  type: 'unfinished' | 'deployed twice' | 'mislabelled' | 'removed API' | 'undecodable';
  revision: R;
}

/** Helm's storage of one release, diagnosed. */
export interface Diagnosis<R extends StoredRevision = StoredRevision, P = StoredProblem<R>> {
  /** Oldest first. */
  history: readonly R[];
  problems: readonly P[];
  /** The newest revision has a pre-install or post-install hook that has not succeeded. */
  hasUnfinishedInstallHook: boolean;
}

export type RepairPlan<R, P> =
  | { type: 'none' }
  /** Flux is working on the release, or will be. Nothing may be written, however long that takes. */
  | { type: 'leave to Flux'; reason: string }
  /** Edit these revisions in place. `revision` is the newest of them. */
  | { type: 'amend'; problems: readonly P[]; revision: R }
  /** Delete `below`, oldest first, and then `revision`. */
  | { type: 'delete'; revision: R; below: readonly R[] };

/**
 * Whether a HelmRelease is stuck, and the least destructive repair. Request a reconcile after it. The caller judges
 * whether someone else's helm is still running, and whether the HelmRelease is suspended or terminating.
 */
export function planRepair<R extends StoredRevision, P extends StoredProblem<R>>(
  release: HelmRelease,
  diagnosis: Diagnosis<R, P>,
): RepairPlan<R, P> {
  const { history, problems } = diagnosis;
  const visible = newestReadable(diagnosis);
  if (visible?.status.startsWith('pending-')) {
    return { type: 'leave to Flux', reason: 'Flux is running this revision, or will mark it failed by itself' };
  }
  const uninstall = uninstallOfFlux(release, visible);
  if (uninstall) {
    const blocking = blockingUninstall(release, diagnosis);
    const last = blocking.at(-1);
    return last
      ? { type: 'amend', problems: blocking, revision: last.revision }
      : { type: 'leave to Flux', reason: uninstall };
  }
  // Flux upgrades over a failed revision, which skips the install hooks. It installs only where nothing is stored.
  if (visible && isUnfinishedInstall(diagnosis))
    return { type: 'delete', revision: visible, below: history.slice(0, -1) };

  // An edited manifest makes Flux upgrade, which a release that works does not need.
  const isReady = conditionOf(release, 'Ready')?.status === 'True';
  const amendable = problems.filter(({ type }) => type !== 'undecodable' && (type !== 'removed API' || !isReady));
  const last = amendable.at(-1);
  if (last) return { type: 'amend', problems: amendable, revision: last.revision };
  const blocker = firstUnreadable(diagnosis);
  return blocker ? { type: 'delete', revision: blocker, below: [] } : { type: 'none' };
}

/** Why an uninstall is Flux's own to finish, if it is. */
function uninstallOfFlux(release: HelmRelease, newest: StoredRevision | undefined): string | undefined {
  // Flux uninstalls only what its history names.
  if (!release.status.history?.length) return undefined;
  if (hasMoved(release)) return 'Flux uninstalls it, since the HelmRelease now names another release';
  if (newest?.status !== 'uninstalling' || conditionOf(release, 'Reconciling')?.status !== 'True') return undefined;
  // Flux is also `Reconciling` while it loops on an error, so only the error tells that its uninstall is over.
  const { observedGeneration = release.metadata.generation } = conditionOf(release, 'Ready') ?? {};
  const hasGivenUp =
    storageErrorOf(release) === 'no deployed revision' && observedGeneration === release.metadata.generation;
  return hasGivenUp ? undefined : 'Flux is running its uninstall, or will try it again';
}

/** The spec names another release than the one that Flux has deployed. */
export function hasMoved(release: HelmRelease): boolean {
  return !isDeepStrictEqual(locationOf(release), declaredLocation(release));
}

/** The problems that fail Flux's uninstall for ever: Helm cannot uninstall a manifest that names a removed API. */
export function blockingUninstall<P extends StoredProblem<StoredRevision>>(
  release: HelmRelease,
  { problems }: { problems: readonly P[] },
): P[] {
  return hasFailedToUninstall(release) ? problems.filter(({ type }) => type === 'removed API') : [];
}

/** Whether the uninstall for a deletion or a move failed. That of a remediation is in another condition. */
export function hasFailedToUninstall(release: HelmRelease): boolean {
  return conditionOf(release, 'Released')?.reason === 'UninstallFailed';
}

/** The release never worked, an uninstall of it broke off, and it has yet to get through its install hooks. */
export function isUnfinishedInstall({ history, problems, hasUnfinishedInstallHook }: Diagnosis): boolean {
  const newest = history.at(-1);
  const below = history.slice(0, -1);
  // `uninstalling` has replaced the newest one's status. Had an upgrade worked, the revision below would be superseded.
  const neverWorked = below.length > 0 ? below.every(({ status }) => status === 'failed') : newest?.number === 1;
  const isReadable = problems.every(({ type }) => type !== 'undecodable');
  return newest?.status === 'uninstalling' && hasUnfinishedInstallHook && neverWorked && isReadable;
}

/** Flux gives these errors of Helm's no reason of their own, so their text is parsed, here and nowhere else. */
const STORAGE_ERRORS = [
  ['no deployed revision', /has no deployed releases|unable to determine state for release with status/],
  ['no readable revision', /no revision for release/],
  ['revision exists', /release: already exists/],
  ['unusable manifest', /current release manifest/],
] as const;

/** The storage error in Flux's `Ready` condition. It confirms what storage shows, and justifies no repair alone. */
export function storageErrorOf(release: HelmRelease): (typeof STORAGE_ERRORS)[number][0] | undefined {
  const { status, message = '' } = conditionOf(release, 'Ready') ?? {};
  return status === 'False' ? STORAGE_ERRORS.find(([, pattern]) => pattern.test(message))?.[0] : undefined;
}

export function newestReadable<R extends StoredRevision>({ history, problems }: Diagnosis<R>): R | undefined {
  return history.findLast(({ uid }) => !problems.some((one) => one.type === 'undecodable' && one.revision.uid === uid));
}

/** Helm skips a newest revision that it cannot decode, and then collides with its name. Older ones block nothing. */
export function firstUnreadable<R extends StoredRevision>(diagnosis: Diagnosis<R>): R | undefined {
  const above = newestReadable(diagnosis)?.number ?? 0;
  return diagnosis.history.find(({ number }) => number > above);
}
