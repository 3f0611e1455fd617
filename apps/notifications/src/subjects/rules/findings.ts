// Reads problems from the status of objects, so that no lost event can hide a failure or its end.
import type { Cause, CauseType, Condition, Release, RolloutStatus } from '@belay/api';
import { conditionOf, FLUX_FINALIZER, isObserved, type HelmRelease } from '@belay/flux';
import { hasCondition, hasFinalizer, isTerminating } from '@belay/k8s';
import { healthyCondition, listSome, readyCondition } from '@belay/releases';
import type { Finding, Subject } from '../subject';

const UNKNOWN: Finding = { state: 'unknown' };
const CONFLICTS = ['OwnershipConflict', 'NotAdopted'];
/** A Release that is not Ready for these reasons only waits, unless it is stalled. */
const WAITS = ['DependencyNotReady', 'Uninstalling', 'Suspended', 'AwaitingStage', 'AwaitingApproval'];
/** A deployed Release whose source is slow or down has lost nothing yet. */
const HARMLESS: readonly CauseType[] = ['ChartSlow', 'ChartUnavailable'];

export function findingsOfRelease(release: Release): Subject['findings'] {
  const ready = readyCondition(release);
  const isCurrent = ready !== undefined && ready.observedGeneration === release.metadata.generation;
  const failed = isCurrent ? failure(release, ready) : UNKNOWN;
  return {
    'release.failed': failed,
    'ownership.conflicted': isCurrent ? conflict(release, ready, failed) : UNKNOWN,
    'release.degraded': health(release),
  };
}

function failure(release: Release, ready: Condition): Finding {
  const { cause, heldInputs } = release.status;
  // The event of a failed attempt is published before the status is written. Those of other problems come after it.
  const overBefore = Date.parse(ready.lastTransitionTime);
  if (ready.status === 'True') {
    // Each edit of a Flux source passes through this state, whether it fixes the source or breaks it.
    if (cause?.type === 'SourcePending') return UNKNOWN;
    // What is deployed still runs, but its inputs are held back or its CRDs cannot be updated.
    const isBlocked = cause && (heldInputs !== undefined || !HARMLESS.includes(cause.type));
    return isBlocked ? present({ ...ready, reason: cause.type }, cause) : absent(ready, true, overBefore);
  }
  if (ready.reason === 'RolledBack') return absent(ready, false, overBefore);
  const isWaiting = WAITS.includes(ready.reason) && !hasCondition(release, 'Stalled');
  if (ready.status === 'Unknown' || isWaiting || CONFLICTS.includes(ready.reason)) return UNKNOWN;
  return present(ready, cause);
}

function conflict(release: Release, ready: Condition, failed: Finding): Finding {
  if (CONFLICTS.includes(ready.reason)) return present(ready, release.status.cause);
  return failed.state === 'unknown' ? UNKNOWN : absent(ready, ready.status === 'True');
}

function health(release: Release): Finding {
  const healthy = healthyCondition(release);
  if (healthy?.status === 'False') return present(healthy);
  return healthy?.status === 'True' ? absent(healthy, true) : UNKNOWN;
}

/** For a ReleaseSet or a CatalogEntry. */
export function findingsOfRollout({
  status,
}: {
  status: { conditions: Condition[]; rollout?: RolloutStatus };
}): Subject['findings'] {
  const ready = status.conditions.find(({ type }) => type === 'Ready');
  const { phase, failed } = status.rollout ?? {};
  if (!ready || !phase || phase === 'Suspended') return { 'rollout.halted': UNKNOWN };
  if (phase !== 'Halted') return { 'rollout.halted': absent(ready, true) };
  // The condition may be about something else, such as a chart that cannot be fetched.
  const culprits = failed ? ` by ${listSome(failed)}` : '';
  const message = ready.reason === 'Halted' ? ready.message : `The rollout is halted${culprits}.`;
  return { 'rollout.halted': present({ ...ready, reason: 'Halted', message }) };
}

/** Flux reports its own failures. Only an event says that Belay has failed at a HelmRelease, and this says when that is over. */
export function findingsOfHelmRelease(release: HelmRelease): Subject['findings'] {
  const isReady = conditionOf(release, 'Ready')?.status === 'True' && isObserved(release);
  const isWell = isReady && hasFinalizer(release, FLUX_FINALIZER) && !isTerminating(release);
  const words = { reason: 'Ready', message: 'Flux reports it as ready, and it has its finalizer.' };
  return { 'release.failed': isWell ? absent(words, true, 0) : UNKNOWN };
}

function present({ lastTransitionTime, reason, message, observedGeneration = 0 }: Condition, cause?: Cause): Finding {
  const [since, summary] = [Date.parse(lastTransitionTime), cause?.summary ?? message];
  return { state: 'present', since, generation: observedGeneration, reason, cause: cause?.type, message, summary };
}

function absent(
  { reason, message }: Pick<Condition, 'reason' | 'message'>,
  isRecovery: boolean,
  overBefore = Infinity,
): Finding {
  return { state: 'absent', overBefore, reason, message, isRecovery };
}
