import {
  COZYSTACK,
  PROCESSED_REVISION,
  removeStaleMarker,
  REPAIR_FINALIZER,
  repairProgressOf,
  requestReconcile,
  suspendForRepair,
  withRepairProgress,
  type HelmRelease,
} from '@belay/flux';
import { addFinalizer, withAnnotations, type Edit } from '@belay/k8s';
import type { FluxContext, StorageContext } from '../context';
import { isReadable, type Decision } from '../facts';
import type { StorageObservation } from '../observe';
import { amend } from './amend';
import { deleteRecorded } from './delete';
import { finish } from './finish';
import { orphan } from './orphan';
import { patchIfUnchanged, progressAt, removeRepairFinalizer, resume } from './patch';
import { prune } from './prune';
import { purge } from './purge';
import { record } from './record';
import { restoreDeleted, restoreHistory } from './restore';

type FluxAction = Exclude<Decision, { action: 'none' | 'wait' | 'report' }>;

/** The actions that `decideWithoutStorage` gives come with no observation. */
export function runAction(context: FluxContext, step: FluxAction, observation?: StorageObservation): Promise<unknown> {
  const patch = (edit: Edit<HelmRelease>): Promise<boolean> => patchIfUnchanged(context, edit);
  const withStorage = (): StorageContext => {
    const { facts, claim, cluster } = observation ?? {};
    if (!facts || !isReadable(facts) || !claim || !cluster) throw new Error(`${step.action} needs Helm's storage`);
    const id = { cluster: cluster.id, ...claim.storage };
    return { ...context, facts, claim, cluster, id, backupStore: context.repairs.backupStore(cluster.id) };
  };
  switch (step.action) {
    case 'resume':
      return resume(context);
    case 'remove marker':
      return patch((live) => removeStaleMarker(live, step.marker));
    case 'add finalizer':
      return patch((live) => addFinalizer(live, REPAIR_FINALIZER));
    case 'remove finalizer':
      return removeRepairFinalizer(context);
    case 'clear progress':
      return patch((live) => withRepairProgress(live, undefined));
    case 'clear processed revision':
      return patch((live) =>
        withAnnotations(live, { [PROCESSED_REVISION]: undefined, [COZYSTACK.processed]: undefined }),
      );
    case 'begin amending': {
      const progress = progressAt(withStorage(), 'amending', step.revision);
      return patch((live) => addFinalizer(withRepairProgress(live, progress), REPAIR_FINALIZER));
    }
    case 'amend':
      return amend(withStorage(), step.problems);
    case 'request reconcile':
      return patch((live) => {
        const progress = repairProgressOf(live);
        const amended = withRepairProgress(live, progress && { ...progress, step: 'amended' });
        return requestReconcile(amended, context.app.clock.now());
      });
    case 'suspend': {
      const progress = progressAt(withStorage(), 'suspended', step.revision);
      return patch((live) => suspendForRepair(withRepairProgress(live, progress)));
    }
    case 'record':
      return record(withStorage(), step.revision);
    case 'delete':
      return deleteRecorded(withStorage(), step.revision);
    case 'prune':
      return prune(withStorage());
    case 'restore history':
      return restoreHistory(withStorage(), step.revision);
    case 'restore revision':
      return restoreDeleted(withStorage());
    case 'purge':
      return purge(withStorage());
    case 'finish':
      return finish(withStorage(), step.pruneObjects);
    case 'orphan':
      return orphan(context, observation ?? withStorage(), step.reason);
  }
}
