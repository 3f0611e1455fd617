import type { Call, Client, Key } from '@belay/k8s';
import { withApiVersions, withoutObjects } from '../objects/manifest';
import type { Amendment } from '../storage/codec';
import type { Revision } from '../storage/history';
import { amendRevision, deleteRevision } from '../storage/revision';
import { backUp, type BackupStore } from './backup';
import { idOf, type RemovedApi } from './decoded-history';
import type { Problem } from './rules/diagnose';

/** One revision that was repaired with one write. */
export interface Repaired {
  /** The revision as it was before the repair. */
  revision: Revision;
  problems: Problem[];
  backup: Key;
}

export interface RepairOptions extends Call {
  backups: BackupStore;
  /** Called as soon as each revision is repaired, so that a later failure cannot hide that repair. */
  onRepaired: (repaired: Repaired) => void;
}

/**
 * Backs up and repairs the revisions that `problems` name, each only if nobody has written it since the diagnosis. At
 * the first that has changed, it returns `changed`, and the caller must diagnose again. The caller also prunes the
 * backups.
 */
export async function repair(
  client: Client,
  problems: readonly Problem[],
  { backups, onRepaired, signal }: RepairOptions,
): Promise<'repaired' | 'changed'> {
  for (const revision of inOrder(problems)) {
    const own = problems.filter((problem) => problem.revision.uid === revision.uid);
    const backup = await backUp(client, revision, backups, { signal });
    if (typeof backup === 'string') return 'changed';
    const outcome = own.some(({ type }) => type === 'undecodable')
      ? await deleteRevision(client, revision, { signal })
      : await amendRevision(client, revision, amendmentFor(own), { signal });
    if (outcome === 'changed' || outcome === 'gone') return 'changed';
    onRepaired({ revision, problems: own, backup });
  }
  return 'repaired';
}

/**
 * Sorts the revisions oldest first, with deletions last, so that the write which unblocks Helm comes after the others.
 */
function inOrder(problems: readonly Problem[]): Revision[] {
  const isDeletion = ({ type }: Problem): number => Number(type === 'undecodable');
  const sorted = problems.toSorted((a, b) => isDeletion(a) - isDeletion(b) || a.revision.number - b.revision.number);
  return [...new Map(sorted.map(({ revision }) => [revision.uid, revision])).values()];
}

export function amendmentFor(problems: readonly Problem[]): Amendment {
  return problems.reduce<Amendment>((amendment, problem) => {
    switch (problem.type) {
      case 'unfinished':
        return { ...amendment, status: 'failed' };
      case 'deployed twice':
        return { ...amendment, status: 'superseded' };
      case 'mislabelled':
        return { ...amendment, status: problem.status };
      case 'removed API':
        return { ...amendment, manifest: (manifest) => withoutRemovedApis(manifest, problem.apis) };
      case 'undecodable':
        return amendment;
    }
  }, {});
}

/** An object that stays in the manifest stays the release's: Helm updates it in place, or deletes it with the rest. */
async function withoutRemovedApis(manifest: string, apis: readonly RemovedApi[]): Promise<string> {
  const successors = new Map(apis.map((api) => [idOf(api), api.successor]));
  const moved = await withApiVersions(manifest, (ref) => successors.get(idOf(ref)));
  return withoutObjects(moved, (ref) => successors.has(idOf(ref)));
}
