// The status while Belay, the plunger or a person's helm is at work.
import type { Cause, Lock, Ownership } from '@belay/api';
import { requeueAfter } from '@belay/controller';
import type { Wait } from '@belay/engine';
import { describeLiveHook, objectId, type LiveHook } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import {
  authorOf,
  awaitedHook,
  describeRelease,
  isRollout,
  presumedDeadAt,
  sentence,
  toTimestamp,
  type Unfinished,
} from '@belay/releases';
import type { Observed } from '../facts';
import { progressing, SHORT_DEBOUNCE, untilChange, type StatusMessage } from './message';

export function running(facts: Observed, lock: Lock): StatusMessage {
  const { release, claim, history, settings, wait } = facts;
  const subject = describeRelease(claim.storage);
  const isRemote = claim.access.kubeConfig !== undefined;
  const work = isRollout(lock)
    ? `Running the ${lock.operation} for revision ${lock.revision} of ${subject}.`
    : `Belay is working on ${subject} (${lock.operation}).`;
  const status = wait
    ? { ...progressing(facts, `${work} ${wait.message}`), cause: causeOfWait(facts, wait), debounce: SHORT_DEBOUNCE }
    : progressing(facts, work);
  if (!history.some(({ number }) => number === lock.revision)) {
    // Local storage is watched, so its new revision enqueues the Release. Remote storage must be polled.
    return { ...status, result: requeueAfter(Math.min(settings.recheck, isRemote ? 1000 : 5000)) };
  }
  // The finalizer manager learns of a remote revision only from the status, so that is written at once.
  return isRemote && release.status.revision !== lock.revision ? { ...status, debounce: undefined } : status;
}

function causeOfWait({ record }: Observed, { object }: Wait): Cause {
  const listed = record?.spec.inventory?.objects.some((item) => objectId(item) === objectId(object));
  return { type: !listed && ['Job', 'Pod'].includes(object.kind) ? 'HookRunning' : 'WorkloadNotReady', object };
}

export function starting(facts: Observed, isSlow: boolean): StatusMessage {
  const { claim, lastError, hasBacklog } = facts;
  const subject = describeRelease(claim.storage);
  const status = progressing(
    facts,
    lastError === undefined
      ? `${subject} is waiting for its turn.`
      : `The work on ${subject} broke off: ${sentence(lastError)} Belay tries again.`,
  );
  // Thousands of Releases may wait for a few helm slots, and the end of its operation enqueues each. Behind a backlog
  // the wait will last, so it is written now and not by one more reconcile.
  return { ...status, result: untilChange(facts), ...(isSlow && hasBacklog && { debounce: undefined }) };
}

export function unfinished(facts: Observed, { spec }: Ownership, operation: Unfinished): StatusMessage {
  const { claim, now, settings, helmActivity } = facts;
  const { revision, status } = operation;
  const subject = `Revision ${revision.number} of ${describeRelease(claim.storage)} is ${status}`;
  const author = authorOf(operation, spec, now);
  const hook = awaitedHook(operation, author, helmActivity);
  if (hook)
    return awaitingRepair(facts, `${subject}. ${describeLiveHook(hook)}`, {
      type: 'HookRunning',
      object: hookRef(hook.hook),
      isForeign: true,
    });
  const repairAt = toTimestamp(presumedDeadAt(revision, settings.stuckAfter, helmActivity));
  return awaitingRepair(
    facts,
    author.by === 'someone else'
      ? `${subject}, and someone else's helm may still be running. If it stays unchanged, the plunger repairs it at ${repairAt} (BELAY_STUCK_AFTER).`
      : `${subject}: Belay was interrupted, and has no journal to go on from. The plunger repairs it within BELAY_LEASE.`,
  );
}

export function deployedTwice(facts: Observed): StatusMessage {
  const message = `${describeRelease(facts.claim.storage)} has more than one deployed revision. The plunger repairs that at once, and one upgrade follows.`;
  return awaitingRepair(facts, message);
}

function hookRef({ kind, namespace, name, isGenerated }: LiveHook['hook']): ObjectRef | undefined {
  return isGenerated ? undefined : { apiVersion: kind === 'Job' ? 'batch/v1' : 'v1', kind, namespace, name };
}

function awaitingRepair(facts: Observed, message: string, cause: Cause = { type: 'RepairPending' }): StatusMessage {
  return { ...progressing(facts, message, 'OperationInProgress'), cause };
}
