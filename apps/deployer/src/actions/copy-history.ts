import { GROUP, Ownerships, type Ownership } from '@belay/api';
import { copyHistory } from '@belay/helm';
import { describeRelease } from '@belay/releases';
import type { OperationResult } from '@belay/runtime';
import type { Locked } from '../context';
import { eventSubject } from './outcome';

/**
 * Helm's CLI keeps a release's storage with its objects, and Flux need not. The orphan's record goes last: while it is
 * there nothing is deployed, so a crash cannot leave half a history to upgrade from.
 */
export async function copyFluxHistory(locked: Locked, fluxOrphan: Ownership): Promise<OperationResult> {
  const { deployer, facts, cluster, held } = locked;
  const { storage } = facts.claim;
  const { release: from, inventory, leftovers, orphaned } = fluxOrphan.spec;
  // The copy runs as the Release's own identity: a history holds values, and must not reach whoever could not read it.
  await copyHistory(cluster.client, from, storage.namespace, {
    keepsLabel: (key) => !key.startsWith(`${GROUP}/`),
    signal: held.signal,
  });
  // Until the adopter has labelled the release, it is still the orphan that it was.
  await held.update(() => ({ inventory, leftovers, orphaned }));
  if ((await deployer.app.client.delete(Ownerships, fluxOrphan.metadata, fluxOrphan.metadata)) !== 'deleted') return {};

  const message =
    `Copied the history of ${describeRelease(from)} to namespace ${storage.namespace}. The old copy stays. ` +
    `Never run helm uninstall on it; to remove it: kubectl delete secrets -n ${from.namespace} -l owner=helm,name=${from.name}`;
  return { events: [{ type: 'ownership.granted', ...eventSubject(locked), reason: 'HistoryCopied', message }] };
}
