import { continuesFrom, needsOwners, predates, type History } from '@belay/helm';
import type { KubeObject } from '@belay/k8s';

export interface BackupFacts {
  backup: KubeObject;
  /** It is in Belay's namespace. */
  isPlungers: boolean;
  /** The Ownership records, but for those of orphans, and the HelmReleases that have its release. */
  holders: readonly KubeObject[];
  /** Undefined if it has not been read, or cannot be. */
  history: History | undefined;
}

export type BackupAction = 'keep' | 'read history' | 'delete' | 'give owners';

/** A backup holds its release's values, so it must not outlive that release. */
export function decideBackup({ backup, isPlungers, holders, history }: BackupFacts): BackupAction {
  if (!isPlungers && !needsOwners(backup)) return 'keep';
  // A repair that deletes the only revision empties the history too, but then the release still has its owner.
  const isHeld = holders.some(({ metadata }) => predates(metadata.creationTimestamp, backup));
  if (isHeld && isPlungers) return 'keep';
  if (!history) return 'read history';
  if (!isHeld && !continuesFrom(backup, history)) return 'delete';
  return isPlungers || history.length === 0 ? 'keep' : 'give owners';
}
