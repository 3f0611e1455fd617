import type { History, Revision, RevisionStatus } from '../storage/history';
import {
  idOf,
  statusOf,
  workingRevisions,
  type Examination,
  type Examined,
  type RemovedApi,
  type Summary,
} from './examine';

/** One thing that is wrong with one revision. Its type names the least destructive repair. */
export type Problem = { revision: Revision } & (
  | /** Marked failed. Whether its helm is still running is for the caller to judge. */
    { type: 'unfinished'; status: RevisionStatus; startedAt: number; hook?: string }
    /** Marked superseded. The objects may be this revision's, so an upgrade must follow. */
  | { type: 'deployed twice'; newer: Revision }
  /** Its label is set to the payload's status. */
  | { type: 'mislabelled'; status: RevisionStatus }
  /** Its manifest is edited. */
  | { type: 'removed API'; apis: RemovedApi[] }
  /** Its Secret is deleted. */
  | { type: 'undecodable'; cause: string }
);

/** Everything that keeps Helm from upgrading or uninstalling a release, or will. Empty if nothing does. */
export function diagnose({ revisions, removedApis }: Examination): Problem[] {
  // Helm skips what it cannot decode, and so sees the history that is left after that repair.
  const visible = revisions.filter(({ reading }) => reading.state !== 'undecodable');
  const working = workingRevisions(revisions);
  return revisions.flatMap((examined): Problem[] => {
    const { revision, reading } = examined;
    if (reading.state === 'undecodable') return [{ type: 'undecodable', revision, cause: reading.cause }];
    if (reading.state === 'too large') return [];

    const named = new Set(working.includes(examined) ? reading.apis.map(idOf) : []);
    const apis = removedApis.filter((api) => named.has(idOf(api)));
    const ofStatus =
      unfinished(examined, reading, visible) ?? deployedTwice(examined, visible) ?? mislabelled(examined, visible);
    return [
      ...(ofStatus ? [ofStatus] : []),
      ...(apis.length > 0 ? [{ type: 'removed API', revision, apis } as const] : []),
    ];
  });
}

/** The history with the statuses that Helm believes. */
export function believed({ revisions }: Examination): History {
  return revisions.map((examined) => ({ ...examined.revision, status: statusOf(examined) }));
}

/**
 * The helm command that takes the release on once it is repaired. An upgrade over an install that never finished
 * would skip the install hooks and `crds/`, and report success.
 */
export function followUp({ revisions }: Examination): 'install' | 'upgrade' {
  const statuses = revisions.filter(({ reading }) => reading.state !== 'undecodable').map(statusOf);
  const hasWorked = statuses.includes('deployed') || statuses.includes('superseded');
  return hasWorked && statuses.at(-1) !== 'uninstalled' ? 'upgrade' : 'install';
}

function unfinished(examined: Examined, reading: Summary, visible: readonly Examined[]): Problem | undefined {
  const { revision } = examined;
  if (examined !== visible.at(-1)) return undefined;
  const { status, hook, deletedAt } = reading;
  const isLost = status === 'unknown' && !visible.some((each) => statusOf(each) === 'deployed');
  if (!status.startsWith('pending-') && status !== 'uninstalling' && !isLost) return undefined;
  const startedAt = status === 'uninstalling' ? (deletedAt ?? Infinity) : Date.parse(revision.createdAt);
  return { type: 'unfinished', revision, status, startedAt, hook };
}

function deployedTwice(examined: Examined, visible: readonly Examined[]): Problem | undefined {
  const newer = visible.findLast((each) => statusOf(each) === 'deployed');
  if (statusOf(examined) !== 'deployed' || !newer || newer === examined) return undefined;
  return { type: 'deployed twice', revision: examined.revision, newer: newer.revision };
}

/** Further down in the history, only `deployed` is ever looked for. */
function mislabelled(examined: Examined, visible: readonly Examined[]): Problem | undefined {
  const { revision } = examined;
  const status = statusOf(examined);
  const matters = examined === visible.at(-1) || status === 'deployed' || revision.status === 'deployed';
  return matters && status !== revision.status ? { type: 'mislabelled', revision, status } : undefined;
}
