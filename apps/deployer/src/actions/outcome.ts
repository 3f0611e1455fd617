import { milliseconds, STORAGE_LABEL, type Journal } from '@belay/api';
import type { EngineFailure, EngineResult, Rollout } from '@belay/engine';
import type { BelayEvent } from '@belay/events';
import { describeObject, readHistory, readPayload, type History, type Revision } from '@belay/helm';
import { MAX_EVENT_MESSAGE } from '@belay/k8s';
import {
  afterFailure,
  asAccessDenied,
  describeKept,
  describeRelease,
  digestOf,
  isMadeByBelay,
  listSome,
  sentence,
  sinceInstall,
  type Failure,
  type SpecChange,
} from '@belay/releases';
import { chartOf, permissionToAwait, type OperationResult } from '@belay/runtime';
import type { Locked } from '../context';
import { attemptKey, remediationOf } from '../rules/remediation';
import { pinFor } from '../rules/sync';
import { syncInventory } from './sync-record';

const DELETED_NAMED = 15;

interface Attempt {
  operation: Journal['operation'];
  digest: string;
  wroteCrds?: boolean;
}

/** What an install or an upgrade came to: the change to the record, and the event to publish. */
export async function concludeRollout(
  locked: Locked,
  attempt: Attempt,
  result: EngineResult<Rollout>,
): Promise<OperationResult> {
  const { claim, release } = locked.facts;
  const { history, record } = await syncAfter(locked, result);
  if (!result.ok) {
    const failure = failureOf(locked, attempt, result);
    return withChange(await failedAttempt(locked, attempt.digest, failure, result.revision), record);
  }
  const { revision } = result;
  const made = history.find(({ number }) => number === revision);
  const chart = pinFor(history, locked.facts.desired.inputs) ?? (await chartOf(locked.cluster, made));
  const reason = attempt.operation === 'install' ? 'Installed' : 'Upgraded';
  const what = `${reason} ${describeRelease(claim.storage)} with chart ${chart?.name} ${chart?.version}, as revision ${revision}.`;
  const message = withPruned(locked, what, result);
  return {
    // Tests may yet fail the revision, and then the count of failed attempts must go on.
    record: (spec) => ({ ...record(spec), ...(!release.spec.test.enable && { attempts: undefined, plan: undefined }) }),
    events: [
      ...warnOfUndone(locked, revision),
      { type: 'release.deployed', ...eventSubject(locked), revision, reason, message },
    ],
  };
}

/** Warns if the revision has replaced one that a person made with helm, since they may be in the middle of an incident. */
export function warnOfUndone(locked: Locked, revision: number): BelayEvent[] {
  const { claim, history } = locked.facts;
  const earlier = sinceInstall(history).filter(({ number }) => number < revision);
  const replaced = earlier.at(-1);
  const lastOwn = earlier.findLast(isMadeByBelay);
  if (!replaced || isMadeByBelay(replaced) || lastOwn?.labels[STORAGE_LABEL.owner] !== claim.ownerHash) return [];
  const { name, namespace } = claim.owner;
  const message = `Revision ${replaced.number} of ${describeRelease(claim.storage)} was made outside Belay, as by helm rollback, and Belay has replaced it with revision ${revision}. To go back and stay there, run: belay rollback ${name} -n ${namespace}`;
  return [{ type: 'release.drifted', ...eventSubject(locked), revision, reason: 'RevisionReplaced', message }];
}

/** Reads the history that an install, an upgrade or a rollback has left, and says how the record must follow it. */
export async function syncAfter(
  locked: Locked,
  result: EngineResult<Rollout>,
): Promise<{ history: History; record: SpecChange }> {
  const { facts, cluster, engine } = locked;
  // The revision has no outcome until storage takes the write, so this is repeated as any other trouble is.
  if (!result.ok && result.isUnfinished) throw new Error(result.message);
  const history = await readHistory(cluster.storage, facts.claim.storage);
  const synced = await syncInventory(locked, history);
  const { journal } = engine.state;
  // A failure with no revision has left the journal of the revision before it as it was.
  if (result.revision === undefined) return { history, record: synced };
  const closed = result.ok || !journal ? undefined : { ...journal, isCounted: true };
  return { history, record: (spec) => ({ ...synced(spec), journal: closed }) };
}

/** Adds to the message of an event what the revision deleted and what it kept. */
export function withPruned(locked: Locked, message: string, rollout: Rollout, named = DELETED_NAMED): string {
  const { deleted, kept } = rollout;
  const whole = [
    message,
    ...(deleted.length > 0 ? [`Deleted: ${listSome(deleted.map(describeObject), named)}.`] : []),
    ...(kept.length > 0 ? [describeKept(kept, locked.cluster.access)] : []),
  ].join(' ');
  // A Kubernetes Event is cut at its limit, and would lose the end, which says what was kept.
  return whole.length > MAX_EVENT_MESSAGE && named > 1 ? withPruned(locked, message, rollout, named - 1) : whole;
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
  const { retryInterval } = remediationOf(facts);
  const interval = retryInterval && revision !== undefined ? milliseconds(retryInterval) : undefined;
  const timing = { now: app.clock.now(), retryMax: app.settings.retryMax, interval };
  const key = attemptKey(facts.release, digest);
  return {
    record: (spec) => ({ attempts: afterFailure(spec.attempts, key, { ...failure, revision, denied }, timing) }),
    events: [{ type: 'release.failed', ...eventSubject(locked), revision, reason, message }],
  };
}

/** The plunger reads the payloads only once an attempt has failed, so a revision that cannot be decoded must fail one. */
export async function failIfUndecodable(
  locked: Locked,
  revision: Revision,
  reason: Failure['reason'],
): Promise<OperationResult | undefined> {
  if ((await readPayload(locked.cluster.storage, revision)).state !== 'undecodable') return undefined;
  const message = `Revision ${revision.number} of ${describeRelease(revision.release)} cannot be decoded. The plunger repairs that.`;
  return failedAttempt(locked, digestOf(revision) ?? '', { reason, cause: { type: 'RepairPending' }, message });
}

export function withChange(result: OperationResult, change: SpecChange): OperationResult {
  return { ...result, record: (spec) => ({ ...change(spec), ...result.record?.(spec) }) };
}

export function eventSubject({ facts, record }: Locked): Pick<BelayEvent, 'object' | 'release'> {
  return { object: facts.claim.owner, release: record.spec.release };
}

function failureOf(
  { facts: { claim, release } }: Locked,
  { operation, wroteCrds = true }: Attempt,
  { cause, message, revision }: EngineFailure & { revision?: number },
): Failure {
  if (cause.type === 'ChartUnavailable') return { reason: 'ChartUnavailable', cause, message };
  const denied = asAccessDenied(cause, release);
  if (denied) return { ...denied, cause: { ...cause, ...denied.cause } };
  const how = revision === undefined && !wroteCrds ? 'was refused, and nothing was changed' : 'failed';
  return {
    reason: operation === 'install' ? 'InstallFailed' : 'UpgradeFailed',
    cause,
    // A command to paste may end the message, and a full stop would become part of it.
    message: `The ${operation} of ${describeRelease(claim.storage)} ${how}: ${cause.type === 'ImmutableField' ? message : sentence(message)}`,
  };
}
