import {
  canFluxUninstall,
  HelmReleases,
  inventoryOf,
  withRepairProgress,
  repairProgressOf,
  objectsToPruneOf,
  withObjectsToPrune,
  requestReconcile,
  type HelmRelease,
  type RepairProgress,
} from '@belay/flux';
import { distinctObjects, readPayload, repair, restoreRevision, type Revision } from '@belay/helm';
import { describeRelease, isKept, notIn, type InventoryItem } from '@belay/releases';
import { objectsOf, readObjects, removeFromManifest, takeInventory } from '@belay/runtime';
import type { Context } from '../context';
import { restoresOf } from '../ending';
import { remove } from './leftovers';
import { mark } from './marks';
import { noteOn, type Scene } from './scene';

/**
 * Has Flux uninstall a terminating HelmRelease that it would leave, by naming the revision in its status again. Flux
 * then runs the delete hooks as itself, and by the HelmRelease's own `spec.uninstall`.
 */
export async function restoreHistory(context: Context, scene: Scene, revision: Revision): Promise<void> {
  const { app, log } = context;
  const { facts, claim, cluster, id } = scene;
  const { release } = facts;
  const read = await readPayload(cluster.storage, revision);
  const listed = await objectsOf(cluster, revision, claim.target.namespace);
  const note = { ...noteOn(scene, 'restored', revision), restores: restoresOf(release) + 1 };
  // What it would delete is not known of a revision that is too large to read. The count makes that end in an orphan.
  if (read.state !== 'read' || !listed)
    return void (await mark(context, release, (live) => withRepairProgress(live, note)));

  // Helm deletes only what the newest manifest lists, and then purges the others.
  const before = { everDeployed: true, objects: inventoryOf(release) };
  const { objects } = await takeInventory(cluster, facts.storage.history, before, claim.target.namespace);
  if (!(await listAsUnlisted(context, release, notIn(listed, objects)))) return;

  const findings = await readObjects(cluster, claim.target, listed);
  const spared = listed.filter(
    (item, index) => isKept(item) || ['kept', 'taken'].includes(findings[index]?.state ?? ''),
  );
  await removeFromManifest(cluster, revision, spared, claim.target.namespace);

  const { chart, status, namespace } = read.payload;
  const snapshot = {
    ...{ name: claim.storage.name, namespace, version: revision.number, status },
    ...{ chartName: chart.name, chartVersion: chart.version },
    // The CRD requires these, and an uninstall reads none of them.
    ...{ digest: '', configDigest: '', firstDeployed: revision.createdAt, lastDeployed: revision.createdAt },
  };
  const { outcome } = await app.client.patchStatus(HelmReleases, release, (live) => ({
    ...live,
    status: { ...live.status, storageNamespace: claim.storage.namespace, history: [snapshot] },
  }));
  if (outcome === 'gone') return;
  await app.client.patch(HelmReleases, release, (live) =>
    requestReconcile(withRepairProgress(live, note), app.clock.now()),
  );

  if (note.restores > 1 || canFluxUninstall(release)) return;
  const message =
    `Flux would not have uninstalled ${describeRelease(id)}, since its status.history was empty. ` +
    `Belay put revision ${revision.number} back there.`;
  const event = { object: claim.owner, release: id, revision: revision.number, reason: 'HistoryRestored', message };
  app.events.publish({ type: 'release.repaired', ...event }, log);
}

/** Puts back the only revision, which a repair deleted, so that the uninstall has its delete hooks. */
export async function restoreDeleted(context: Context, { facts, claim, cluster }: Scene): Promise<void> {
  const { release } = facts;
  const note = repairProgressOf(release);
  if (!note) return;
  // If none is left, a remediation has uninstalled them since, hooks and all.
  const findings = await readObjects(cluster, claim.target, objectsToPruneOf(release));
  if (findings.some(({ state }) => state === 'present')) {
    const revision = { release: claim.storage, number: note.revision };
    await restoreRevision(
      cluster.client,
      revision,
      context.repairs.vault(cluster.id),
      release.metadata.creationTimestamp,
    );
  }
  const restored: RepairProgress = { ...note, step: 'restored' };
  await mark(context, release, (live) => withRepairProgress(live, restored));
}

/** Helm uninstalls nothing by a revision that it cannot decode, and leaves its Secret. Flux's inventory has the objects. */
export async function purge(context: Context, scene: Scene): Promise<void> {
  const { app, repairs, log } = context;
  const { facts, claim, cluster, id } = scene;
  // The objects go first: once the Secrets have, Flux lets go of a HelmRelease that we may not be holding.
  await remove(scene, [...objectsToPruneOf(facts.release), ...inventoryOf(facts.release)], []);
  const problems = facts.storage.problems.filter(({ type }) => type === 'undecodable');
  await repair(cluster.client, problems, {
    backups: repairs.vault(cluster.id),
    onRepaired: (repaired) => app.events.publish(repairs.account(claim.owner, id, repaired), log),
  });
  await mark(context, facts.release, (live) => requestReconcile(live, app.clock.now()));
}

/** True if they were all listed already. Otherwise it lists them, and the next reconcile goes on from there. */
async function listAsUnlisted(
  context: Context,
  release: HelmRelease,
  items: readonly InventoryItem[],
): Promise<boolean> {
  const known = distinctObjects(objectsToPruneOf(release));
  const all = distinctObjects([...known, ...items]);
  if (all.length > known.length) await mark(context, release, (live) => withObjectsToPrune(live, all));
  return all.length === known.length;
}
