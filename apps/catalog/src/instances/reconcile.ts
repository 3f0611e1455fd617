import { instancesOf } from '@belay/api';
import { done, requeueAfter, type Result } from '@belay/controller';
import { isAlreadyExists, isRefusal, isTerminating, type Log } from '@belay/k8s';
import { removeCatalogFinalizer } from '@belay/runtime';
import { addCatalogFinalizer, writeInstanceStatus } from './actions/write-instance';
import { bindRelease, createRelease, deleteRelease, markInstanceMissing, updateRelease } from './actions/write-release';
import { decide, type InstanceStep } from './decide';
import { ownRelease, type ChangedFacts, type Facts, type InstanceAddress } from './facts';
import { observeCached, observeLive, type InstanceContext } from './observe';

export function checkCache(context: InstanceContext, address: InstanceAddress): Result | undefined {
  if (context.ownNamespace.isDeleted(address.namespace)) return done;
  const facts = observeCached(context, address);
  return !facts || decide(facts).length === 0 ? done : undefined;
}

/** Takes each kind of action at most once, so that a write that is refused or undone cannot keep a reconcile going. */
export async function reconcile(context: InstanceContext, address: InstanceAddress, log: Log): Promise<Result> {
  if (context.ownNamespace.isDeleted(address.namespace)) return done;
  let facts = await observeLive(context, address);
  const taken = new Set<InstanceStep['action']>();
  for (;;) {
    const steps = decide(facts);
    const step = steps.find(({ action }) => !taken.has(action));
    if (!step) {
      const isUnfinished = facts.crdState === 'unknown' || steps.some(({ action }) => action !== 'report');
      // Only the catalog's own Releases are watched, so no event tells when another one frees the name.
      const isNameTaken = facts.instance && facts.release && !ownRelease(facts);
      return isUnfinished || isNameTaken ? requeueAfter(context.app.settings.recheck) : done;
    }
    taken.add(step.action);
    const changed = await act(context, facts, step, log).catch((error: unknown) => afterError(error, facts, step, log));
    if (!changed) return requeueAfter(0);
    facts = { ...facts, ...changed };
  }
}

async function act(
  { app: { client }, recorder }: InstanceContext,
  facts: Facts,
  step: InstanceStep,
  log: Log,
): Promise<ChangedFacts> {
  switch (step.action) {
    case 'create':
      return createRelease(client, step.desired, log);
    case 'bind':
      return bindRelease(client, facts, step);
    case 'update':
      return updateRelease(client, facts, step);
    case 'delete':
      return deleteRelease(client, step.release, log);
    case 'mark missing':
      return markInstanceMissing(client, recorder, facts, step.release, log);
    case 'add finalizer':
      return addCatalogFinalizer(client, step);
    case 'remove finalizer':
      await removeCatalogFinalizer(client, instancesOf(step.crd), step.instance);
      return undefined;
    case 'report':
      return writeInstanceStatus(client, step, step.status);
  }
}

function afterError(error: unknown, { instance }: Facts, { action }: InstanceStep, log: Log): ChangedFacts {
  if (isAlreadyExists(error)) return undefined;
  if (!isRefusal(error)) throw error;
  if (action === 'create' || action === 'update') return { refusal: error.message };
  // A schema that has tightened can refuse any change to a live instance. Until the finalizer can be added, the
  // Release's binding still lets the catalog act on the instance's deletion.
  if ((action !== 'add finalizer' && action !== 'remove finalizer') || !instance || isTerminating(instance))
    throw error;
  log.warn({ error: error.message }, 'cannot change the finalizer');
  return {};
}
