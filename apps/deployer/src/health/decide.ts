// What the condition `Healthy` says. It rests on the status before it, so a restart or another replica changes nothing.
import { isDeepStrictEqual } from 'node:util';
import { milliseconds, type HealthReason, type HealthStatus, type Release } from '@belay/api';
import type { Finding } from '@belay/engine';
import type { BelayEvent } from '@belay/events';
import { describeObject, type Revision } from '@belay/helm';
import {
  accessDenied,
  describeObjects,
  healthyCondition,
  isOwner,
  isPending,
  isRollout,
  listSome,
  ownsStorage,
  toTimestamp,
} from '@belay/releases';
import type { Facts, HealthUpdate, Observed } from '../facts';

const MAX_LISTED = 20;

/** Whether the objects are to be judged now, or else what the status says without them. */
export type Subject =
  | { type: 'judge'; revision: Revision }
  /** The watches stay, since they will be needed again soon. */
  | { type: 'wait'; update: HealthUpdate | undefined }
  | { type: 'stop'; update?: HealthUpdate };

/** The first rule that applies wins. */
export function subjectOf(facts: Facts): Subject {
  const { release, claim, record } = facts;
  const before = release.status.health;
  if (facts.accessError) {
    const message = 'Belay cannot read the objects of the release. The condition Ready says why.';
    return { type: 'stop', update: before && unknown(lasting(before), 'Unreadable', message) };
  }
  const { history, lock } = facts;
  const revision = history.findLast(({ status }) => status === 'deployed');
  // A Release whose record is lost still has its label on the storage, and keeps its health until it has a new one.
  const holds = (!record || isOwner(record, claim)) && ownsStorage(claim.ownerHash, history, record);
  if (!holds || facts.fluxOwner) return { type: 'stop' };
  // Between the last two writes of an upgrade no revision is deployed.
  if (!revision) return history.some(isPending) ? { type: 'wait', update: duringRollout(release) } : { type: 'stop' };
  if (release.spec.suspend) {
    const message = 'The health of a suspended Release is not followed.';
    return { type: 'stop', update: unknown(about(release, revision), 'Suspended', message) };
  }

  const isApplying = lock !== undefined && isRollout(lock) && lock.operation !== 'test';
  if (history.slice(history.indexOf(revision) + 1).some(isPending))
    return { type: 'wait', update: duringRollout(release) };
  // An operation may prune at any moment, and what it deletes is not missing.
  if (isApplying)
    return { type: 'wait', update: isAbout(release, revision) ? reported(release) : duringRollout(release) };
  const isListed = (record?.spec.inventory?.revision ?? 0) >= revision.number;
  return isListed ? { type: 'judge', revision } : { type: 'wait', update: notSeenYet(release, revision) };
}

/** A workload that is unhealthy stays so until it is seen to be well, however many rollouts are tried. */
function duringRollout(release: Release): HealthUpdate | undefined {
  const before = reported(release);
  if (!before || before.healthy.status === 'False') return before;
  return unknown(lasting(before.health), 'Progressing', 'A new revision is being deployed.');
}

export function notSeenYet(release: Release, revision: Revision): HealthUpdate {
  const before = reported(release);
  if (before && (isAbout(release, revision) || before.healthy.status === 'False')) return before;
  const message = `Belay has yet to see the objects of revision ${revision.number}.`;
  return unknown(about(release, revision), 'Progressing', message);
}

export function invalidSpec(release: Release, revision: Revision, message: string): HealthUpdate {
  return unknown({ ...about(release, revision), cause: { type: 'InvalidSpec' } }, 'InvalidSpec', message);
}

/** The first rule that applies wins. */
export function judge(
  { release, claim, now }: Pick<Observed, 'release' | 'claim' | 'now'>,
  revision: Revision,
  findings: readonly Finding[],
): HealthUpdate {
  const { degraded, unreadySince, ...subject } = about(release, revision);
  const unwell = (['missing', 'failed', 'waiting'] as const).flatMap((state) =>
    findings.filter((finding) => finding.state === state),
  );
  const [worst] = unwell;
  const objects = unwell
    .slice(0, MAX_LISTED)
    .map(({ ref, state }) => (state === 'missing' ? { ...ref, missing: true } : ref));
  const health = {
    ...subject,
    ...(worst && { objects, unreadySince: unreadySince ?? toTimestamp(now) }),
    ...(degraded && { degraded }),
  };

  if (worst && (worst.state !== 'waiting' || isOutOfTime(release, revision, now))) {
    const reason =
      worst.state === 'missing' ? 'ObjectMissing' : worst.state === 'failed' ? 'WorkloadFailed' : undefined;
    const message = `${listSome(unwell.map(describeFinding))}.`;
    return {
      health: { ...health, degraded: true },
      healthy: { status: 'False', reason: reason ?? 'WorkloadNotReady', message },
    };
  }
  const permissions = distinct(findings.flatMap((finding) => (finding.state === 'denied' ? finding.permission : [])));
  if (permissions[0]) {
    const all = permissions.length > 1 ? permissions : undefined;
    const { cause, message } = accessDenied(claim.access.user, permissions[0], release, all);
    return unknown({ ...health, cause }, 'AccessDenied', message);
  }
  const unreadable = findings.filter(({ state }) => state === 'unreadable');
  if (unreadable[0]) {
    const cause = { type: 'RequestFailed', object: unreadable[0].ref } as const;
    return unknown({ ...health, cause }, 'Unreadable', `${listSome(unreadable.map(describeFinding))}.`);
  }
  // The message has no count of Pods, or a rolling restart would cost a write for each Pod.
  if (worst) return unknown(health, 'Progressing', `Waiting for ${describeObjects(unwell.map(({ ref }) => ref))}.`);
  const message = `The objects of revision ${revision.number} are healthy.`;
  return { health: subject, healthy: { status: 'True', reason: 'Healthy', message } };
}

/** As in "Deployment shop/web does not exist". */
export function describeFinding(finding: Finding): string {
  const subject = describeObject(finding.ref);
  switch (finding.state) {
    case 'missing':
      return `${subject} does not exist`;
    case 'failed':
      return `${subject} has failed (${finding.why})`;
    case 'waiting':
      return `${subject} is not ready (${finding.why})`;
    case 'unreadable':
      return `${subject} cannot be read (${finding.why})`;
    case 'denied':
      return `${subject} cannot be read (the Release's identity may not ${finding.permission.verb} ${finding.permission.resource})`;
  }
}

/** Whether an object that is merely not ready makes the workload unhealthy. It gets as long as in a rollout. */
export function isOutOfTime(release: Release, revision: Revision, now: number): boolean {
  const health = about(release, revision);
  return health.degraded === true || now >= deadlineOf(release, health);
}

export function deadlineOf({ spec }: Release, { unreadySince }: HealthStatus): number {
  return unreadySince ? Date.parse(unreadySince) + milliseconds(spec.timeout) : Infinity;
}

/** The event that a write of this update calls for. */
export function healthEvent(
  { status }: Release,
  update: HealthUpdate | undefined,
): Pick<BelayEvent, 'type' | 'reason' | 'message' | 'revision'> | undefined {
  if (!update || Boolean(update.health.degraded) === Boolean(status.health?.degraded)) return undefined;
  const { reason, message } = update.healthy;
  const { degraded, revision } = update.health;
  return { type: degraded ? 'release.degraded' : 'release.recovered', reason, message, revision };
}

/** What the status says now. */
export function reported(release: Release): HealthUpdate | undefined {
  const [{ health }, condition] = [release.status, healthyCondition(release)];
  if (!health || !condition) return undefined;
  const { status, reason, message } = condition;
  return { health, healthy: { status, reason: reason as HealthReason, message } };
}

export function isAbout({ status }: Release, revision: Revision): boolean {
  return status.health?.revisionUid === revision.uid;
}

/** Names the revision, with what is carried over to it. Only a revision's own objects use up its time. */
function about(release: Release, revision: Revision): HealthStatus {
  const before = release.status.health;
  if (before && isAbout(release, revision)) return lasting(before);
  return { revision: revision.number, revisionUid: revision.uid, ...(before?.degraded && { degraded: true }) };
}

function lasting({ objects: _objects, cause: _cause, firstHealthyAt: _first, ...rest }: HealthStatus): HealthStatus {
  return rest;
}

function unknown(health: HealthStatus, reason: HealthReason, message: string): HealthUpdate {
  return { health, healthy: { status: 'Unknown', reason, message } };
}

function distinct<T>(items: readonly T[]): T[] {
  return items.filter((item, index) => items.findIndex((other) => isDeepStrictEqual(other, item)) === index);
}
