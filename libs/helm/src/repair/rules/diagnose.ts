import type { History, Revision, RevisionStatus } from '../../storage/history';
import {
  activeRevisions,
  idOf,
  statusOf,
  type RevisionWithPayload,
  type DecodedHistory,
  type PayloadSummary,
  type RemovedApi,
} from '../decoded-history';

/** One thing that is wrong with one revision. Its type names the least destructive repair. */
export type Problem = { revision: Revision } & (
  | /** The repair marks it failed. The caller must first make sure that its helm is no longer running. */
    { type: 'unfinished'; status: RevisionStatus; startedAt: number; hook?: string }
    /** The repair marks it superseded. The live objects may be this revision's, so an upgrade must follow. */
  | { type: 'deployed twice'; newer: Revision }
  /** The repair sets its label to the payload's status. */
  | { type: 'mislabelled'; status: RevisionStatus }
  /** The repair edits its manifest. */
  | { type: 'removed API'; apis: RemovedApi[] }
  /** The repair deletes its Secret. */
  | { type: 'undecodable'; cause: string }
);

/** Everything that keeps Helm from upgrading or uninstalling a release, or will. Empty if nothing does. */
export function diagnose({ revisions, removedApis }: DecodedHistory): Problem[] {
  // Helm skips what it cannot decode, and so sees the history that is left after that repair.
  const visible = revisions.filter(({ reading }) => reading.state !== 'undecodable');
  const active = activeRevisions(revisions);
  return revisions.flatMap((decoded): Problem[] => {
    const { revision, reading } = decoded;
    if (reading.state === 'undecodable') return [{ type: 'undecodable', revision, cause: reading.cause }];
    if (reading.state === 'too large') return [];

    const named = new Set(active.includes(decoded) ? reading.apis.map(idOf) : []);
    const apis = removedApis.filter((api) => named.has(idOf(api)));
    const ofStatus =
      unfinished(decoded, reading, visible) ?? deployedTwice(decoded, visible) ?? mislabelled(decoded, visible);
    return [
      ...(ofStatus ? [ofStatus] : []),
      ...(apis.length > 0 ? [{ type: 'removed API', revision, apis } as const] : []),
    ];
  });
}

/** The history with the statuses from the payloads, which are the ones that Helm acts on. */
export function historyFromPayloads({ revisions }: DecodedHistory): History {
  return revisions.map((decoded) => ({ ...decoded.revision, status: statusOf(decoded) }));
}

/**
 * The operation that must follow the repair. An upgrade over an install that never finished would skip the install
 * hooks and `crds/`, and report success.
 */
export function followUp({ revisions }: DecodedHistory): 'install' | 'upgrade' {
  const statuses = revisions.filter(({ reading }) => reading.state !== 'undecodable').map(statusOf);
  const hasWorked = statuses.includes('deployed') || statuses.includes('superseded');
  return hasWorked && statuses.at(-1) !== 'uninstalled' ? 'upgrade' : 'install';
}

function unfinished(
  decoded: RevisionWithPayload,
  reading: PayloadSummary,
  visible: readonly RevisionWithPayload[],
): Problem | undefined {
  const { revision } = decoded;
  if (decoded !== visible.at(-1)) return undefined;
  const { status, hook, deletedAt } = reading;
  const isLost = status === 'unknown' && !visible.some((each) => statusOf(each) === 'deployed');
  if (!status.startsWith('pending-') && status !== 'uninstalling' && !isLost) return undefined;
  const startedAt = status === 'uninstalling' ? (deletedAt ?? Infinity) : Date.parse(revision.createdAt);
  return { type: 'unfinished', revision, status, startedAt, hook };
}

function deployedTwice(decoded: RevisionWithPayload, visible: readonly RevisionWithPayload[]): Problem | undefined {
  const newer = visible.findLast((each) => statusOf(each) === 'deployed');
  if (statusOf(decoded) !== 'deployed' || !newer || newer === decoded) return undefined;
  return { type: 'deployed twice', revision: decoded.revision, newer: newer.revision };
}

/** The label of an older revision matters only for `deployed`, which is the one status that Helm searches for. */
function mislabelled(decoded: RevisionWithPayload, visible: readonly RevisionWithPayload[]): Problem | undefined {
  const { revision } = decoded;
  const status = statusOf(decoded);
  const matters = decoded === visible.at(-1) || status === 'deployed' || revision.status === 'deployed';
  return matters && status !== revision.status ? { type: 'mislabelled', revision, status } : undefined;
}
