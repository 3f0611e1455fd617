import { STORAGE_LABEL } from '@belay/api';
import { labelRevision, type History, type Problem, type Revision } from '@belay/helm';
import type { Call, Client } from '@belay/k8s';
import { isMadeByBelay, labelledOwner, labelledRevision, type Claim } from '@belay/releases';
import type { Cluster } from './clusters';

/** Labels Helm's storage as the claim's own. The caller holds the lock. */
export async function labelOwner(cluster: Cluster, history: History, claim: Claim): Promise<void> {
  const labelled = labelledRevision(history);
  if (labelled) await labelRevision(cluster.client, labelled, { [STORAGE_LABEL.owner]: claim.ownerHash });
}

/**
 * Corrects the labels of the revisions that a repair leaves. If the objects may be another revision's than the deployed
 * one's, that one is marked as outdated.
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
    await markOutdated(client, newest, call);
  }
}

/** After an adoption or a hand-over, the revisions that go may be the only ones that name the owner. */
async function keepOwnerLabel(client: Client, before: History, left: History, call: Call = {}): Promise<void> {
  const owner = labelledOwner(before);
  const labelled = labelledRevision(left) ?? left.at(-1);
  if (labelled && owner !== undefined && labelledOwner(left) !== owner) {
    await labelRevision(client, labelled, { [STORAGE_LABEL.owner]: owner }, call);
  }
}

/** Makes a revision count as out of sync whatever its digest, so that exactly one upgrade follows. */
export async function markOutdated(client: Client, revision: Revision, call: Call = {}): Promise<void> {
  await labelRevision(client, revision, { [STORAGE_LABEL.outdated]: String(revision.number) }, call);
}
