import { MIGRATING_ANNOTATION, Ownerships, type Ownership } from '@belay/api';
import { hasFailed } from '@belay/helm';
import { ApiError } from '@belay/k8s';
import { hasNoRelease, locationOfRecord, targetOf } from '@belay/releases';
import { recordOrphan } from '@belay/runtime';
import type { FinalizerContext } from '../../context';
import { findObjects } from '../../objects';

/**
 * Deletes the record of a HelmRelease that is gone, or makes it an orphan's. Flux does not say whether it uninstalled,
 * so the objects that are left decide. None of them is ever deleted here.
 */
export async function endFluxRecord({ app, caches, log }: FinalizerContext, record: Ownership): Promise<void> {
  const { owner, scope, inventory, leftovers = [] } = record.spec;
  const [location, target] = [locationOfRecord(record), targetOf(record)];
  const read = await caches.history('live', location);
  const known = inventory?.objects ?? [];

  const states = read.ok && hasNoRelease(read.history) && (await findObjects(read.cluster, target, known));
  // An uninstall leaves what is kept on purpose, and what is still terminating.
  const isUninstalled = states && states.every((object) => object.state !== 'present' && !hasFailed(object));
  if (isUninstalled && leftovers.length === 0) return deleteRecord();

  const claim = { ...location, owner, target, scope, otherNamespaces: [], confinedTo: undefined };
  const successor = await caches.release('live', owner);
  const fromRecord = {
    claim,
    known: [...known, ...leftovers],
    because: 'Flux let its HelmRelease go without uninstalling it',
    isMoving: successor?.metadata.annotations?.[MIGRATING_ANNOTATION] !== undefined,
  };
  const outcome = await recordOrphan(app, { ...fromRecord, stored: read.ok ? read : undefined }, log).catch(
    (error: unknown) => {
      // One kind that cannot be asked about must not keep the other objects off the record.
      if (error instanceof ApiError && read.ok) return recordOrphan(app, fromRecord, log);
      throw error;
    },
  );
  if (outcome === 'nothing left') await deleteRecord();
  else log.warn({ outcome }, 'a HelmRelease left its release behind');

  async function deleteRecord(): Promise<void> {
    await app.client.delete(Ownerships, record.metadata, record.metadata);
    log.info({}, 'a HelmRelease has gone, and left nothing');
  }
}
