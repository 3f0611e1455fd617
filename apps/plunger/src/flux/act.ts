import {
  withAnnotations,
  COZYSTACK,
  withRepairProgress,
  repairProgressOf,
  PROCESSED_REVISION,
  removeStaleMarker,
  REPAIR_FINALIZER,
} from '@belay/flux';
import { suspendForRepair, requestReconcile, type HelmRelease } from '@belay/flux';
import { addFinalizer } from '@belay/k8s';
import { amend } from './actions/amend';
import { deleteRecorded } from './actions/delete';
import { finish, orphan, sweepUnlisted } from './actions/leftovers';
import { letGo, mark, resume } from './actions/marks';
import { record } from './actions/record';
import { noteOn, sceneOf, type Scene } from './actions/scene';
import { purge, restoreDeleted, restoreHistory } from './actions/uninstall';
import type { Context } from './context';
import type { Decision } from './facts';
import type { Observation } from './observe';

export type Step = Exclude<Decision, { action: 'rest' | 'wait' | 'report' }>;

/** Takes one step. The steps that `decideByMarks` gives come with no observation. */
export function act(context: Context, release: HelmRelease, step: Step, observation?: Observation): Promise<unknown> {
  const observed = (): Observation => {
    if (!observation) throw new Error(`${step.action} was decided on without an observation`);
    return observation;
  };
  const scene = (): Scene => sceneOf(observed());
  switch (step.action) {
    case 'resume':
      return resume(context, release);
    case 'reap':
      return mark(context, release, (live) => removeStaleMarker(live, step.marker));
    case 'hold':
      return mark(context, release, (live) => addFinalizer(live, REPAIR_FINALIZER));
    case 'let go':
      return letGo(context, release);
    case 'forget note':
      return mark(context, release, (live) => withRepairProgress(live, undefined));
    case 'forget revision':
      return mark(context, release, (live) =>
        withAnnotations(live, { [PROCESSED_REVISION]: undefined, [COZYSTACK.processed]: undefined }),
      );
    case 'wake':
      return mark(context, release, (live) => {
        const note = repairProgressOf(live);
        return requestReconcile(
          withRepairProgress(live, note && { ...note, step: 'amended' }),
          context.app.clock.now(),
        );
      });
    case 'orphan':
      return orphan(context, observed(), step.reason);
    case 'announce':
      return mark(context, release, (live) =>
        addFinalizer(withRepairProgress(live, noteOn(scene(), 'amending', step.revision)), REPAIR_FINALIZER),
      );
    case 'amend':
      return amend(context, scene(), step.problems);
    case 'suspend':
      return mark(context, release, (live) =>
        suspendForRepair(withRepairProgress(live, noteOn(scene(), 'suspended', step.revision))),
      );
    case 'record':
      return record(context, scene(), step.revision);
    case 'delete':
      return deleteRecorded(context, scene(), step.revision);
    case 'sweep':
      return sweepUnlisted(context, scene());
    case 'restore history':
      return restoreHistory(context, scene(), step.revision);
    case 'restore revision':
      return restoreDeleted(context, scene());
    case 'purge':
      return purge(context, scene());
    case 'finish':
      return finish(context, scene(), step.pruneObjects);
  }
}
