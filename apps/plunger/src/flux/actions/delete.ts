import { suspensionOf } from '@belay/flux';
import { backUp, deleteRevision, type Revision } from '@belay/helm';
import { formatKey, isTerminating } from '@belay/k8s';
import { describeRelease } from '@belay/releases';
import { isDeepStrictEqual } from 'node:util';
import type { Context } from '../context';
import { explainDeletion } from '../explain';
import { deletedWith } from '../repair';
import type { Scene } from './scene';

export async function deleteRecorded(context: Context, scene: Scene, revision: Revision): Promise<void> {
  const { app, flux, repairs, memory, log } = context;
  const { facts, claim, cluster, id } = scene;
  const below = deletedWith(facts);
  for (const other of below) {
    if (typeof (await backUp(cluster.client, other, repairs.vault(cluster.id))) === 'string') return;
  }
  const backup = await backUp(cluster.client, revision, repairs.vault(cluster.id));
  if (typeof backup === 'string') return;

  // Last of all: Flux needs the revision to uninstall an object that has been deleted since.
  const mode = await flux.modeOf('live', facts.release);
  const live = await flux.get('live', claim.owner);
  if (live?.metadata.uid !== claim.owner.uid || isTerminating(live) || suspensionOf(live) !== 'ours') return;
  if (mode !== 'enforce' || !isDeepStrictEqual(live.metadata.annotations, facts.release.metadata.annotations)) return;
  // The newest goes last, so that after a crash the release is still stuck on it.
  for (const one of [...below, revision]) if ((await deleteRevision(cluster.client, one)) !== 'deleted') return;

  const reason = 'RevisionDeleted';
  const message = `Repaired ${describeRelease(id)}, with a backup in Secret ${formatKey(backup)}. ${explainDeletion(facts, revision)}`;
  app.events.publish(
    {
      type: 'release.repaired',
      object: claim.owner,
      release: id,
      revision: revision.number,
      reason,
      message,
    },
    log,
  );
  repairs.count(claim.owner.kind, reason);
  memory.succeeded();
  await repairs.prune([backup]);
}
