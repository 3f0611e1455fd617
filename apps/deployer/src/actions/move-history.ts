import { moveIntoSecrets, type History } from '@belay/helm';
import { describeRelease } from '@belay/releases';
import type { OperationResult } from '@belay/runtime';
import type { Locked } from '../context';
import { eventSubject } from './outcome';

/** The ConfigMaps do not stay, because a helm that still used them would work on the same objects unseen. */
export async function moveHistory(locked: Locked, revisions: History): Promise<OperationResult> {
  const { facts, cluster, held } = locked;
  if ((await moveIntoSecrets(cluster.client, revisions, { signal: held.signal })) !== 'moved') return {};
  const message = `Moved the history of ${describeRelease(facts.claim.storage)} from ConfigMaps into Secrets. Unset HELM_DRIVER to see it with helm.`;
  return { events: [{ type: 'ownership.granted', ...eventSubject(locked), reason: 'HistoryMoved', message }] };
}
