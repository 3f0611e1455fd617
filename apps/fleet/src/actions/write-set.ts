import { isDeepStrictEqual } from 'node:util';
import { ReleaseSets, SET_FINALIZER, type ReleaseSet } from '@belay/api';
import { addFinalizer, isRefusal, isTerminating, removeFinalizer, type Log } from '@belay/k8s';
import { storeStatus, type SetTemplate } from '@belay/rollout';
import { templatesOf, type Fleet } from '../context';
import { statusFor, type SetStatusUpdate } from '../messages';

export async function addSetFinalizer({ app }: Fleet, set: ReleaseSet): Promise<void> {
  await app.client.patch(ReleaseSets, set, (live) =>
    isTerminating(live) ? undefined : addFinalizer(live, SET_FINALIZER),
  );
}

export async function removeSetFinalizer({ app }: Fleet, set: ReleaseSet): Promise<void> {
  await app.client.patch(ReleaseSets, set, (live) => removeFinalizer(live, SET_FINALIZER));
}

export function isStatusCurrent(set: ReleaseSet, update: SetStatusUpdate): boolean {
  return isDeepStrictEqual(set.status, statusFor(set, update, 0));
}

/** Returns false if the set has changed since it was read. Nothing else of the decision may then be done. */
export async function writeStatus(
  fleet: Fleet,
  set: ReleaseSet,
  update: SetStatusUpdate,
  template: SetTemplate | undefined,
  log: Log,
): Promise<boolean> {
  const { app } = fleet;
  const isNewRollout = update.rollout && update.rollout.id !== set.status.rollout?.id;
  if (template && isNewRollout) await storeTemplate(fleet, set, template, log);
  return storeStatus(app, ReleaseSets, set, { status: statusFor(set, update, app.clock.now()), ready: update }, log);
}

function revisionsOf({ status: { rollout } }: ReleaseSet): string {
  return JSON.stringify([rollout?.revision, rollout?.stages.map(({ revision }) => revision)]);
}

/** A new replica prunes each set once, since the last one may have stopped between a status and its pruning. */
export function isPruned({ pruned }: Fleet, set: ReleaseSet): boolean {
  return pruned.get(set.metadata.uid) === revisionsOf(set);
}

/** Deletes the templates that no stage has. They may hold values that have since been taken out of the set. */
export async function pruneTemplates(fleet: Fleet, set: ReleaseSet, log: Log): Promise<void> {
  if (isPruned(fleet, set)) return;
  const { rollout } = set.status;
  try {
    if (rollout && !(await templatesOf(fleet, set).prune(rollout))) return;
  } catch (error) {
    if (!isRefusal(error)) throw error;
    log.warn({ status: error.status }, 'cannot delete an old template');
  }
  fleet.pruned.set(set.metadata.uid, revisionsOf(set));
}

/** Without it the rollout is still safe: a cluster that joins a later stage is then held until its turn. */
async function storeTemplate(fleet: Fleet, set: ReleaseSet, template: SetTemplate, log: Log): Promise<void> {
  try {
    await templatesOf(fleet, set).store(template);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    log.warn({ status: error.status }, 'cannot store the template');
  }
}
