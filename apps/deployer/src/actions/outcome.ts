import type { BelayEvent } from '@belay/events';
import type { HelmResult, History } from '@belay/helm';
import { afterFailure, asAccessDenied, describeRelease, isMadeByBelay, sentence, type Failure } from '@belay/releases';
import { permissionToAwait, type OperationResult } from '@belay/runtime';
import type { Locked } from '../context';
import type { Deploy } from '../decide';
import { attemptKey } from '../rules/remediation';

/** What an install or an upgrade came to, by the history that it left: the attempts to record, and the event to publish. */
export async function outcomeOf(
  locked: Locked,
  action: Deploy,
  result: HelmResult,
  history: History,
): Promise<OperationResult> {
  const made = history.find((revision) => revision.number === action.revision && isMadeByBelay(revision));
  if (made?.status === 'deployed' || (result.ok && made?.status === 'superseded')) return succeeded(locked, action);
  // A run that was stopped says nothing about the inputs, so it is no failed attempt.
  if (!result.ok && result.aborted) return {};
  return failedAttempt(locked, action.inputs.digest, failureOf(locked, action, result), made?.number);
}

function succeeded(locked: Locked, { type, revision, inputs }: Deploy): OperationResult {
  const { claim, release } = locked.facts;
  const { name, version } = inputs.chart;
  const reason = type === 'install' ? 'Installed' : 'Upgraded';
  const message = `${reason} ${describeRelease(claim.storage)} with chart ${name} ${version}, as revision ${revision}.`;
  return {
    // Tests may yet fail the revision, and then the count of failed attempts must go on.
    record: () => (release.spec.test.enable ? {} : { attempts: undefined }),
    events: [{ type: 'release.deployed', ...eventSubject(locked), revision, reason, message }],
  };
}

/** `revision` is the failed revision that the attempt left, if it left one. */
export async function failedAttempt(
  locked: Locked,
  digest: string,
  failure: Failure,
  revision?: number,
): Promise<OperationResult> {
  const { deployer, facts, cluster } = locked;
  const { app } = deployer;
  const { reason, cause, message } = failure;
  const denied = await permissionToAwait(cluster.client, cause.permission, facts.permissionGranted);
  const timing = { now: app.clock.now(), retryMax: app.settings.retryMax };
  const key = attemptKey(facts.release, digest);
  return {
    record: (spec) => ({ attempts: afterFailure(spec.attempts, key, { ...failure, revision, denied }, timing) }),
    events: [{ type: 'release.failed', ...eventSubject(locked), revision, reason, message }],
  };
}

export function eventSubject({ facts, record }: Locked): Pick<BelayEvent, 'object' | 'release'> {
  return { object: facts.claim.owner, release: record.spec.release };
}

function failureOf({ facts: { claim, release } }: Locked, { type }: Deploy, result: HelmResult): Failure {
  const reason = type === 'install' ? 'InstallFailed' : 'UpgradeFailed';
  const subject = `The ${type} of ${describeRelease(claim.storage)}`;
  if (result.ok) {
    return {
      reason,
      cause: { type: 'HelmFailed' },
      message: `${subject} ended, but its storage holds no revision with Belay's labels.`,
    };
  }
  const { cause, message } = result;
  if (cause.type === 'ChartUnavailable') return { reason: 'ChartUnavailable', cause, message };
  const why =
    cause.type === 'NamespaceMissing'
      ? `namespace ${claim.storage.namespace} does not exist. Create it, or set spec.createNamespace to true`
      : message;
  return asAccessDenied(cause, release) ?? { reason, cause, message: `${subject} failed: ${sentence(why)}` };
}
