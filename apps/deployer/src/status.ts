import { isDeepStrictEqual } from 'node:util';
import type { EventType } from '@belay/events';
import { formatKey, type Log } from '@belay/k8s';
import {
  ownsStorage,
  isOwner,
  isStatusCurrent,
  mayRebind,
  readyCondition,
  releaseIdOf,
  requestsOf,
  toTimestamp,
  type StatusUpdate,
} from '@belay/releases';
import { awaitedPlan, writeStatus } from '@belay/runtime';
import type { Deployer } from './context';
import type { Facts } from './facts';
import { healthEvent } from './health/decide';
import { aboutDrift, type StatusMessage } from './messages';
import { pinFor } from './rules/sync';

/** How long until the status must be written: 0 if it is due, and Infinity if it is up to date. */
export function untilStatusIsDue({ app, debouncedUntil }: Deployer, facts: Facts, status: StatusMessage): number {
  const { release } = facts;
  const key = formatKey(release.metadata);
  const update = statusUpdateFor(facts, status);
  const isCurrent = isStatusCurrent(release, update);
  // The ownership manager can grant nothing until the status names the cluster, and compares an existing release.
  const isAwaited =
    update.cluster !== release.status.cluster ||
    (update.existing && !isDeepStrictEqual(update.existing, release.status.existing));
  if (isCurrent || status.debounce === undefined || isAwaited) {
    debouncedUntil.delete(key);
    return isCurrent ? Infinity : 0;
  }
  const until = debouncedUntil.get(key) ?? app.clock.monotonic() + status.debounce;
  debouncedUntil.set(key, until);
  return Math.max(0, until - app.clock.monotonic());
}

/** Writes the status, and publishes what is new in it. Returns false if the Release has changed meanwhile. */
export async function updateStatus(
  { app, debouncedUntil }: Deployer,
  facts: Facts,
  status: StatusMessage,
  log: Log,
): Promise<boolean> {
  const { release, claim } = facts;
  const update = statusUpdateFor(facts, status);
  if (!(await writeStatus(app.client, release, update, app.clock.now()))) return false;
  debouncedUntil.delete(formatKey(release.metadata));

  const publish = (type: EventType, { reason, message }: { reason: string; message: string }): void =>
    app.events.publish({ type, object: claim.owner, release: releaseIdOf(claim), reason, message }, log);
  const isNew = (field: 'drift' | 'cause' | 'heldInputs'): boolean =>
    !isDeepStrictEqual(update[field], release.status[field]);
  const { reason, message, event, drift, hold } = status;
  if (reason !== readyCondition(release)?.reason) {
    log.info({ reason }, message);
    if (event) publish(event, status);
  }
  if (drift && isNew('drift')) publish('release.drifted', { reason: 'DriftDetected', message: aboutDrift(drift) });
  if (hold && (isNew('cause') || isNew('heldInputs'))) {
    log.info({ reason: hold.reason }, hold.message);
    publish('release.failed', hold);
    publish('release.held', hold);
  }
  if (update.plan && update.plan.id !== release.status.plan?.id) publish('release.held', status);
  const transition = healthEvent(release, facts.health);
  if (transition) {
    log.info({ reason: transition.reason }, transition.message);
    app.events.publish({ ...transition, object: claim.owner, release: releaseIdOf(claim) }, log);
  }
  return true;
}

/** A Release stays Ready while a retry asks for a new chart or checks its CRDs, and that is not yet the retry's outcome. */
function isStillChecking(facts: Facts): boolean {
  return !facts.accessError && (facts.desired.isFetching === true || facts.lock?.operation === 'CRD update');
}

/** The whole status, derived afresh from the record and Helm's storage. */
function statusUpdateFor(
  facts: Facts,
  { state, reason, cause, message, drift, nextAttemptAt }: StatusMessage,
): StatusUpdate {
  const { release, claim, record } = facts;
  const base = {
    ...facts.health,
    state,
    reason,
    cause,
    message,
    drift,
    observedRequests:
      state === 'ready' && isStillChecking(facts) ? release.status.observedRequests : requestsOf(release),
    cluster: release.spec.kubeConfig && claim.cluster,
    nextAttemptAt: nextAttemptAt === undefined ? undefined : toTimestamp(nextAttemptAt),
  };
  // Storage cannot be read, so what the status said of the revision is still the best guess.
  if (facts.accessError) {
    const { revision, chartVersion, kept, differingCrds, heldInputs } = release.status;
    return { ...base, revision, chartVersion, kept, differingCrds, heldInputs };
  }

  const { history, desired } = facts;
  const own = isOwner(record, claim) ? record : undefined;
  const holds = ownsStorage(claim.ownerHash, history, own) && mayRebind(claim, record, history) === true;
  const version =
    pinFor(history, desired.inputs)?.version ?? own?.spec.inventory?.chartVersion ?? own?.spec.chart?.version;
  const rollback = own?.spec.attempts?.rollback;
  const restored = rollback?.revision === history.at(-1)?.number ? rollback?.chartVersion : undefined;
  // A new replica cannot learn the chart's name while its source is down, so it keeps the one in the status.
  const knownName = desired.chartName ?? (desired.problem?.permanent ? undefined : claim.chart.actual);
  return {
    ...base,
    existing: facts.missingPermission ? undefined : claim.existing,
    kept: facts.kept,
    plan: reason === 'AwaitingApproval' ? awaitedPlan(facts) : undefined,
    differingCrds: own?.spec.crds?.differing,
    heldInputs: desired.held?.length ? desired.held : undefined,
    revision: holds ? history.at(-1)?.number : undefined,
    chartVersion: holds ? (restored ?? version) : undefined,
    chartName: desired.inputs?.chart.name ?? (desired.digest === undefined ? knownName : record?.spec.chart?.name),
  };
}
