import { objectsOf, takeInventory } from '@belay/engine';
import {
  canFluxUninstall,
  HelmReleases,
  inventoryOf,
  objectsToPruneOf,
  repairProgressOf,
  requestReconcile,
  withObjectsToPrune,
  withRepairProgress,
} from '@belay/flux';
import { distinctObjects, readPayload, restoreRevision, type Revision } from '@belay/helm';
import { describeRelease, isKept, notIn, type InventoryItem } from '@belay/releases';
import { readObjects, removeFromManifest } from '@belay/runtime';
import type { FluxContext, StorageContext } from '../context';
import { restoresOf } from '../rules/deletion';
import { patchIfUnchanged, progressAt } from './patch';

/**
 * Has Flux uninstall a terminating HelmRelease that it would skip, by naming the revision in its status again. Flux
 * then runs the delete hooks as itself, and by the HelmRelease's own `spec.uninstall`.
 */
export async function restoreHistory(context: StorageContext, revision: Revision): Promise<void> {
  const { app, log, release, facts, claim, cluster, id } = context;
  const read = await readPayload(cluster.storage, revision);
  const listed = await objectsOf(cluster, revision, claim.target.namespace);
  const progress = { ...progressAt(context, 'restored', revision), restores: restoresOf(release) + 1 };
  // A revision that is too large to read has unknown objects. The attempt still counts, so this ends in an orphan.
  if (read.state !== 'read' || !listed)
    return void (await patchIfUnchanged(context, (live) => withRepairProgress(live, progress)));

  // Helm deletes only what the newest manifest lists, and then purges the others.
  const before = { everDeployed: true, objects: inventoryOf(release) };
  const { objects } = await takeInventory(cluster, facts.storage.history, before, claim.target.namespace);
  if (!(await listToPrune(context, notIn(listed, objects)))) return;

  const states = await readObjects(cluster, claim.target, listed);
  const kept = listed.filter((item, index) => isKept(item) || ['kept', 'taken'].includes(states[index]?.state ?? ''));
  await removeFromManifest(cluster, revision, kept, claim.target.namespace);

  const { chart, status, namespace } = read.payload;
  const snapshot = {
    name: claim.storage.name,
    namespace,
    version: revision.number,
    status,
    chartName: chart.name,
    chartVersion: chart.version,
    // The CRD requires the next four, and an uninstall reads none of them.
    digest: '',
    configDigest: '',
    firstDeployed: revision.createdAt,
    lastDeployed: revision.createdAt,
  };
  const { outcome } = await app.client.patchStatus(HelmReleases, release, (live) => ({
    ...live,
    status: { ...live.status, storageNamespace: claim.storage.namespace, history: [snapshot] },
  }));
  if (outcome === 'gone') return;
  await app.client.patch(HelmReleases, release, (live) =>
    requestReconcile(withRepairProgress(live, progress), app.clock.now()),
  );

  if (progress.restores > 1 || canFluxUninstall(release)) return;
  const message =
    `Flux would not have uninstalled ${describeRelease(id)}, since its status.history was empty. ` +
    `Belay put revision ${revision.number} back there.`;
  const event = { object: claim.owner, release: id, revision: revision.number, reason: 'HistoryRestored', message };
  app.events.publish({ type: 'release.repaired', ...event }, log);
}

/** Puts back the only revision, which a repair deleted, so that the uninstall has its delete hooks. */
export async function restoreDeleted(context: StorageContext): Promise<void> {
  const { release, claim, cluster } = context;
  const progress = repairProgressOf(release);
  if (!progress) return;
  // If none is left, a remediation has uninstalled them since, hooks and all.
  const states = await readObjects(cluster, claim.target, objectsToPruneOf(release));
  if (states.some(({ state }) => state === 'present')) {
    const revision = { release: claim.storage, number: progress.revision };
    await restoreRevision(cluster.client, revision, context.backupStore, release.metadata.creationTimestamp);
  }
  await patchIfUnchanged(context, (live) => withRepairProgress(live, { ...progress, step: 'restored' }));
}

/** Returns true if all are listed as objects to prune already. Otherwise it lists them for the next reconcile. */
async function listToPrune(context: FluxContext, items: readonly InventoryItem[]): Promise<boolean> {
  const known = distinctObjects(objectsToPruneOf(context.release));
  const all = distinctObjects([...known, ...items]);
  if (all.length > known.length) await patchIfUnchanged(context, (live) => withObjectsToPrune(live, all));
  return all.length === known.length;
}
