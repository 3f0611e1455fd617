import { isDeepStrictEqual } from 'node:util';
import { suspensionOf } from '@belay/flux';
import { backUp, deleteRevision, type Revision } from '@belay/helm';
import { formatKey, isTerminating } from '@belay/k8s';
import { describeRelease } from '@belay/releases';
import type { StorageContext } from '../context';
import { explainDeletion } from '../messages';
import { deletedWith } from '../rules/repair';

export async function deleteRecorded(context: StorageContext, revision: Revision): Promise<void> {
  const { app, caches, repairs, memory, log, facts, claim, cluster, id } = context;
  const below = deletedWith(facts);
  for (const other of below) {
    if (typeof (await backUp(cluster.client, other, context.backupStore)) === 'string') return;
  }
  const backup = await backUp(cluster.client, revision, context.backupStore);
  if (typeof backup === 'string') return;

  // The HelmRelease is read again last: if it is terminating by now, Flux needs the revision for its uninstall.
  const mode = await caches.flux.modeOf('live', facts.release);
  const live = await caches.flux.get('live', claim.owner);
  if (live?.metadata.uid !== claim.owner.uid || isTerminating(live) || suspensionOf(live) !== 'ours') return;
  if (mode !== 'enforce' || !isDeepStrictEqual(live.metadata.annotations, facts.release.metadata.annotations)) return;
  // The newest goes last, so that after a crash the release is still stuck on it.
  for (const one of [...below, revision]) if ((await deleteRevision(cluster.client, one)) !== 'deleted') return;

  const reason = 'RevisionDeleted';
  const message = `Repaired ${describeRelease(id)}, with a backup in Secret ${formatKey(backup)}. ${explainDeletion(facts, revision)}`;
  const event = { object: claim.owner, release: id, revision: revision.number, reason, message };
  app.events.publish({ type: 'release.repaired', ...event }, log);
  repairs.count(claim.owner.kind, reason);
  memory.repairSucceeded();
  await repairs.pruneBackups([backup]);
}
