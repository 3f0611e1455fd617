import { GROUP, Ownerships, type Ownership } from '@belay/api';
import { copyHistory } from '@belay/helm';
import { describeRelease, type OperationResult, type HeldLock } from '@belay/releases';
import type { Job, Locked } from './job';

/**
 * Helm's CLI keeps a release's storage with its objects, and Flux need not. The orphan's record goes last: while it is
 * there nothing is deployed, so a crash cannot leave half a history to upgrade from.
 */
export async function bringHistory(
  { deployer: { app } }: Job,
  { facts: { claim }, record, cluster }: Locked,
  fluxOrphan: Ownership,
  held: HeldLock,
): Promise<OperationResult> {
  const { release: from, inventory, leftovers, orphaned } = fluxOrphan.spec;
  // As the Release's own identity: a history holds values, and must not reach whoever could not read it.
  await copyHistory(cluster.client, from, claim.storage.namespace, {
    keepsLabel: (key) => !key.startsWith(`${GROUP}/`),
    signal: held.signal,
  });
  // Until the adopter has stamped the release, it is still the orphan that it was.
  await held.update(() => ({ inventory, leftovers, orphaned }));
  if ((await app.client.delete(Ownerships, fluxOrphan.metadata, fluxOrphan.metadata)) !== 'deleted') return {};

  const message =
    `Copied the history of ${describeRelease(from)} to namespace ${claim.storage.namespace}. The old copy stays. ` +
    `Never run helm uninstall on it; to remove it: kubectl delete secrets -n ${from.namespace} -l owner=helm,name=${from.name}`;
  const about = { object: claim.owner, release: record.spec.release };
  return { events: [{ type: 'ownership.granted', ...about, reason: 'HistoryCopied', message }] };
}
