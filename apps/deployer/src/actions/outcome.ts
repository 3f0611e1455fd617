import type { HelmResult, History } from '@belay/helm';
import {
  afterFailure,
  denial,
  describeRelease,
  isMadeByBelay,
  permissionToAwait,
  sentence,
  type OperationResult,
  type Failure,
} from '@belay/releases';
import { attemptKey, type Deploy } from '../decide';
import type { Job, Locked } from './job';

export type RunResult = HelmResult | { ok: false; aborted: false; message: string; chartLost: true };

/** What a helm run came to, by the history that it left: the attempts to record, and the event to publish. */
export async function conclude(
  job: Job,
  locked: Locked,
  plan: Deploy,
  result: RunResult,
  history: History,
): Promise<OperationResult> {
  const made = history.find((revision) => revision.number === plan.revision && isMadeByBelay(revision));
  if (made?.status === 'deployed' || (result.ok && made?.status === 'superseded')) return concludeSuccess(locked, plan);
  // Being stopped says nothing about the inputs.
  if (!result.ok && result.aborted) return {};
  return concludeFailure(job, locked, plan.inputs.digest, failureOf(locked, plan, result), made?.number);
}

function concludeSuccess(
  { facts: { claim, release }, record }: Locked,
  { mode, revision, inputs }: Deploy,
): OperationResult {
  const { name, version } = inputs.chart;
  const reason = mode === 'install' ? 'Installed' : 'Upgraded';
  const message = `${reason} ${describeRelease(claim.storage)} with chart ${name} ${version}, as revision ${revision}.`;
  return {
    // Its tests may yet fail it, and the count must go on then.
    record: () => (release.spec.test.enable ? {} : { attempts: undefined }),
    events: [
      { type: 'release.deployed', object: claim.owner, release: record.spec.release, revision, reason, message },
    ],
  };
}

export async function concludeFailure(
  { deployer: { app } }: Job,
  { facts, record, cluster }: Locked,
  digest: string,
  { reason, message, denied }: Failure,
  revision?: number,
): Promise<OperationResult> {
  const failure = {
    reason,
    message,
    revision,
    denied: await permissionToAwait(cluster.client, denied, facts.permissionGranted),
  };
  const timing = { now: app.clock.now(), retryMax: app.settings.retryMax };
  const attempt = attemptKey(facts.release, digest);
  const about = { object: facts.claim.owner, release: record.spec.release, revision };
  return {
    record: (spec) => ({ attempts: afterFailure(spec.attempts, attempt, failure, timing) }),
    events: [{ type: 'release.failed', ...about, reason, message }],
  };
}

function failureOf({ facts: { claim, release } }: Locked, { mode }: Deploy, result: RunResult): Failure {
  const reason = mode === 'install' ? 'InstallFailed' : 'UpgradeFailed';
  const subject = `The ${mode} of ${describeRelease(claim.storage)}`;
  if (result.ok) return { reason, message: `${subject} ended, but its storage holds no revision with Belay's stamp.` };
  if ('chartLost' in result) return { reason: 'ChartUnavailable', message: result.message };
  const { namespace } = claim.storage;
  const cause = result.message.includes(`namespaces "${namespace}" not found`)
    ? `namespace ${namespace} does not exist. Create it, or set spec.createNamespace to true`
    : result.message;
  return denial(claim.access, result, release) ?? { reason, message: `${subject} failed: ${sentence(cause)}` };
}
