import { Ownerships, type Ownership } from '@belay/api';
import { hasFailed } from '@belay/helm';
import { ApiError, formatKey, type ReadFrom } from '@belay/k8s';
import { hasNoRelease, locationOfRecord, targetOf } from '@belay/releases';
import { fluxClaimsOn, recordOrphan, type Caches } from '@belay/runtime';
import type { Context } from '../context';
import { findObjects } from '../leftovers';

/** Whether no HelmRelease is left to answer for a record that one of them holds. */
export async function isLeftByFlux(caches: Caches, source: ReadFrom, record: Ownership): Promise<boolean> {
  if (await caches.flux.isStillThere(source, record)) return false;
  const others = await fluxClaimsOn(caches, source, { ...locationOfRecord(record), owner: record.spec.owner });
  return !others.some(({ storage }) => formatKey(storage) === formatKey(record.spec.release));
}

/**
 * Flux leaves no word of whether it uninstalled, so what is still there decides. Nothing is ever removed here,
 * whatever made the HelmRelease go.
 */
export async function endAfterFlux({ app, caches, log }: Context, record: Ownership): Promise<void> {
  const { owner, scope, inventory, leftovers = [] } = record.spec;
  const [location, target] = [locationOfRecord(record), targetOf(record)];
  const visit = await caches.history('live', location);
  const known = inventory?.objects ?? [];

  const findings = visit.ok && hasNoRelease(visit.history) && (await findObjects(visit.cluster, target, known));
  // An uninstall leaves what is kept on purpose, and what is still terminating.
  const isUninstalled = findings && findings.every((object) => object.state !== 'present' && !hasFailed(object));
  if (isUninstalled && leftovers.length === 0) return forget();

  const claim = { ...location, owner, target, scope, otherNamespaces: [], confinedTo: undefined };
  const blind = {
    claim,
    known: [...known, ...leftovers],
    because: 'Flux let its HelmRelease go without uninstalling it',
  };
  const outcome = await recordOrphan(app, { ...blind, visit: visit.ok ? visit : undefined }, log).catch(
    (error: unknown) => {
      // One kind that cannot be asked about must not keep the rest off the record.
      if (error instanceof ApiError && visit.ok) return recordOrphan(app, blind, log);
      throw error;
    },
  );
  if (outcome === 'nothing left') await forget();
  else log.warn({ outcome }, 'a HelmRelease left its release behind');

  async function forget(): Promise<void> {
    await app.client.delete(Ownerships, record.metadata, record.metadata);
    log.info({}, 'a HelmRelease has gone, and left nothing');
  }
}
