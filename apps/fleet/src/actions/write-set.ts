import { isDeepStrictEqual } from 'node:util';
import { ReleaseSets, SET_FINALIZER, type ReleaseSet } from '@belay/api';
import { addFinalizer, isRefusal, isTerminating, removeFinalizer, type Log } from '@belay/k8s';
import { storeStatus, type SetTemplate } from '@belay/rollout';
import type { Fleet } from '../context';
import { statusFor, type SetStatusUpdate } from '../messages';
import { deleteUnusedTemplates, revisionsInUse, storeTemplate } from '../templates';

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
  { app }: Fleet,
  set: ReleaseSet,
  update: SetStatusUpdate,
  template: SetTemplate | undefined,
  log: Log,
): Promise<boolean> {
  const isNewRollout = update.rollout && update.rollout.id !== set.status.rollout?.id;
  if (template && isNewRollout) await storeTemplate(app.client, set, template, log);
  return storeStatus(app, ReleaseSets, set, { status: statusFor(set, update, app.clock.now()), ready: update }, log);
}

/** A new replica prunes each set once, since the last one may have stopped between a status and its pruning. */
export function isPruned({ pruned }: Fleet, set: ReleaseSet): boolean {
  return pruned.get(set.metadata.uid) === revisionsInUse(set).join();
}

/** Deletes the templates that no stage has. They may hold values that have since been taken out of the set. */
export async function pruneTemplates(fleet: Fleet, set: ReleaseSet, log: Log): Promise<void> {
  if (isPruned(fleet, set)) return;
  try {
    if (set.status.rollout && !(await deleteUnusedTemplates(fleet.app.client, set))) return;
  } catch (error) {
    if (!isRefusal(error)) throw error;
    log.warn({ status: error.status }, 'cannot delete an old template');
  }
  fleet.pruned.set(set.metadata.uid, revisionsInUse(set).join());
}
