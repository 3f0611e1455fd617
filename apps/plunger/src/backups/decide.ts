import { continuesFrom, needsOwners, predates, type History } from '@belay/helm';
import type { KubeObject } from '@belay/k8s';

export interface Facts {
  backup: KubeObject;
  /** The plunger's backups are in Belay's namespace, and those of `belay doctor` are beside the release. */
  isInBelayNamespace: boolean;
  /** The Ownership records (except those of orphans) and the HelmReleases that name the backup's release. */
  owners: readonly KubeObject[];
  /** The release's revisions, or undefined if they have not been read or cannot be. */
  history: History | undefined;
}

export type Decision = 'keep' | 'read history' | 'delete' | 'set owner references';

/** A backup holds its release's values, so it must not outlive that release. */
export function decide({ backup, isInBelayNamespace, owners, history }: Facts): Decision {
  if (!isInBelayNamespace && !needsOwners(backup)) return 'keep';
  // A repair that deletes the only revision empties the history too, but then the release still has its owner.
  const hasOwner = owners.some(({ metadata }) => predates(metadata.creationTimestamp, backup));
  if (hasOwner && isInBelayNamespace) return 'keep';
  if (!history) return 'read history';
  if (!hasOwner && !continuesFrom(backup, history)) return 'delete';
  return isInBelayNamespace || history.length === 0 ? 'keep' : 'set owner references';
}
