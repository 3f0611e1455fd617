import { isDeepStrictEqual } from 'node:util';
import { ReleaseSets, SET_FINALIZER, type ReleaseSet } from '@belay/api';
import { addFinalizer, isRefusal, isTerminating, removeFinalizer, unlessChanged, type Log } from '@belay/k8s';
import { rolloutEvent, type SetTemplate } from '@belay/rollout';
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
  if (isStatusCurrent(set, update)) return true;
  const { app } = fleet;
  const [before, after] = [set.status.rollout, update.rollout];
  if (template && after && after.id !== before?.id) await storeTemplate(fleet, set, template, log);

  const status = statusFor(set, update, app.clock.now());
  const written = await app.client.patchStatus(ReleaseSets, set, unlessChanged({ ...set, status }));
  if (written.outcome !== 'written') return false;
  if (!after) return true;

  const { reason, message } = update;
  const type = rolloutEvent(before, after);
  if (type) app.events.publish({ type, object: { kind: ReleaseSets.kind, ...set.metadata }, reason, message }, log);
  if (type ?? set.status.stage !== status.stage) log.info({ reason }, message);
  const revisions = (rollout: typeof before): unknown => [
    rollout?.revision,
    rollout?.stages.map((each) => each.revision),
  ];
  if (before && !isDeepStrictEqual(revisions(before), revisions(after)))
    await templatesOf(fleet, written.object).prune(after);
  return true;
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
