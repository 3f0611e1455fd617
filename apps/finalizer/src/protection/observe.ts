import type { Release } from '@belay/api';
import type { ReadFrom } from '@belay/k8s';
import { recordNameOf, withoutStaleOwnerLabels } from '@belay/releases';
import { liveLock, type Cluster } from '@belay/runtime';
import { isBelayNamespaceTerminating, type Finalizer } from '../context';
import type { Facts } from './decide';

/** The cluster is absent if it cannot be used. */
export async function observeProtection(
  finalizer: Finalizer,
  from: ReadFrom,
  release: Release,
): Promise<Facts & { cluster?: Cluster }> {
  const { app, caches } = finalizer;
  const claim = caches.claimOf(release);
  const record = await caches.record(from, recordNameOf(claim));
  const isLocked = (await liveLock(app, record)) !== undefined;
  const goesWithBelay =
    claim.owner.namespace === app.settings.namespace && (await isBelayNamespaceTerminating(finalizer, from));
  const read = claim.cluster === undefined ? undefined : await caches.history(from, claim);
  const facts = { claim, claims: caches.cachedClaimsOn(claim.storage), record, isLocked, goesWithBelay };
  if (!read?.ok) return { ...facts, history: undefined };
  return { ...facts, history: withoutStaleOwnerLabels(read.history, record), cluster: read.cluster };
}
