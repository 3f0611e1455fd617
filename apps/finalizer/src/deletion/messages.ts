import { causeOfAttempts, Releases, type Attempts, type Cause, type OwnerRef } from '@belay/api';
import type { EngineFailure } from '@belay/engine';
import { describeObject, hasFailed, type ObjectState } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import {
  asAccessDenied,
  describeOwner,
  listSome,
  sentence,
  toTimestamp,
  type Claim,
  type Failure,
} from '@belay/releases';
import { isHeldOnlyByKubernetes, type DeleteHook, type Deletion } from './facts';

export function describeOutstanding(outstanding: readonly ObjectState[]): string {
  return listSome(
    outstanding.map((object) =>
      object.state === 'terminating' && object.finalizers.length > 0
        ? `${describeObject(object.ref)} (held by finalizer ${object.finalizers.join(' and ')})`
        : describeObject(object.ref),
    ),
  );
}

/** What a deletion waits for or is blocked by, as the status will say it. */
export type Blocker = Omit<Failure, 'reason'>;

/** The message is the summary and then the advice. The cause keeps the summary for readers who give their own advice. */
function withAdvice(cause: Cause, summary: string, advice: string): Blocker {
  return { cause: { ...cause, summary }, message: `${summary} ${advice}` };
}

export function uninstalling(subject: string): string {
  return `Uninstalling ${subject}.`;
}

const SKIP_HOOKS = 'To go without it, set spec.deletion.skipHooks.';

export function hookRunning(subject: string, { description, object }: DeleteHook): Blocker {
  const summary = `Uninstalling ${subject}: its ${description} is running.`;
  return withAdvice({ type: 'HookRunning', object }, summary, SKIP_HOOKS);
}

/** Explains why the engine could not finish an uninstall. */
export function blockerOf({ release }: Deletion, { cause, message }: EngineFailure): Blocker {
  if (cause.type === 'HookFailed' || cause.type === 'HookRunning')
    return withAdvice(cause, sentence(message), SKIP_HOOKS);
  // Of all that an uninstall does, only its hooks have a limit.
  if (cause.type === 'ReleaseTooLarge')
    return withAdvice(cause, message, 'To go without hooks, set spec.deletion.skipHooks.');
  const denied = asAccessDenied(cause, release);
  if (!denied) return { cause, message: `The uninstall failed: ${sentence(message)}` };
  const subject = cause.object ? `The request about ${describeObject(cause.object)} was refused. ` : '';
  const summary = denied.cause.summary && { summary: subject + denied.cause.summary };
  return { cause: { ...cause, ...summary }, message: subject + denied.message };
}

export function successorUnknown({ owner }: Claim): Blocker {
  const summary = `${describeOwner(owner)} may want to take this release over, and its chart or its cluster is not known yet.`;
  return withAdvice({ type: 'SuccessorUnknown', object: releaseRef(owner) }, summary, 'Fix or delete it.');
}

export function dependentRemains({ owner, terminating }: Claim): Blocker {
  const cause = { type: 'DependentRemains', object: releaseRef(owner) } as const;
  const subject = `${describeOwner(owner)}, which depends on this one`;
  if (!terminating) return { cause, message: `Waiting a moment to see whether ${subject}, is deleted too.` };
  const advice = 'To go on without it, remove this Release from its spec.dependsOn.';
  return withAdvice(cause, `Waiting for ${subject}, to go first.`, advice);
}

/** Explains why objects are still there after Helm's storage is gone. */
export function objectsRemain({ release }: Deletion, outstanding: readonly ObjectState[]): Blocker {
  const failed = outstanding.find(hasFailed);
  if (failed) {
    const denied = asAccessDenied(failed.cause, release);
    const subject = `${describeObject(failed.ref)} cannot be removed.`;
    const summary = denied?.cause.summary && { summary: `${subject} ${denied.cause.summary}` };
    return {
      cause: { ...failed.cause, ...summary },
      message: `${subject} ${denied?.message ?? sentence(failed.message)}`,
    };
  }
  const object = (outstanding.find((each) => !isHeldOnlyByKubernetes(each)) ?? outstanding[0])?.ref;
  const summary = `Deleted, but still there: ${describeOutstanding(outstanding)}.`;
  const advice = 'Belay removes no finalizer but its own; check the controller that it belongs to.';
  return withAdvice({ type: 'ObjectTerminating', object }, summary, advice);
}

export function lastFailure(attempts: Attempts): Blocker {
  return { cause: causeOfAttempts(attempts), message: attempts.message };
}

/** Adds how the deletion can end. That goes on its own line, because a message may end in a command to copy. */
export function withWayOut({ cause, message }: Blocker, deadline: number): Blocker {
  const wayOut =
    deadline === Infinity
      ? 'To give up and leave it running, set spec.deletion.policy to Orphan.'
      : `At ${toTimestamp(deadline)} Belay gives up and records what is left.`;
  // The message of a missing permission ends in commands, so it is no summary.
  return { cause: cause.permission ? cause : { summary: message, ...cause }, message: `${message}\n${wayOut}` };
}

function releaseRef({ kind, namespace, name }: OwnerRef): ObjectRef {
  return { apiVersion: Releases.apiVersion, kind, namespace, name };
}
