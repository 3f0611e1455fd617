import type { Ownership, Release } from '@belay/api';
import type { PlanSummary } from '@belay/engine';
import type { History } from '@belay/helm';
import type { Desired } from '@belay/inputs';
import {
  currentCause,
  describeOwner,
  describeRelease,
  hasSameName,
  requestedRollback,
  storageOwnership,
  type Claim,
} from '@belay/releases';
import { isHeld } from '@belay/rollout';
import { needsApproval, planOfInputs } from '@belay/runtime';
import { named, type CommandLines } from '../command-lines';
import type { Hold } from './report';

export interface HoldFacts {
  release: Release;
  claim: Claim;
  record: Ownership | undefined;
  history: History;
  desired: Desired;
  /** Why the deployer holds the inputs back, if it does. */
  heldInputs?: string;
  approvedPlan?: string;
  /** Whether the spec is the one that the cluster has, so that its status is about this change. */
  isLive: boolean;
  /** A revision that has been stored was approved then. */
  isResumed?: boolean;
}

/** What would keep the deployer from starting on the change. */
export function holdsOf(facts: HoldFacts, summary: PlanSummary, run: CommandLines): Hold[] {
  const { release, claim, record, history, heldInputs, isLive } = facts;
  const command = (verb: string, ...flags: string[]): string => run.belay(verb, ...named(release.metadata), ...flags);
  const holds: Hold[] = [];
  const owner =
    record?.spec.phase === 'Owned' && !hasSameName(record.spec.owner, claim.owner) ? record.spec.owner : undefined;
  if (owner || storageOwnership(claim, history, []) === 'not adopted') {
    const why = owner
      ? `is owned by ${describeOwner(owner)}. This Release waits until that is gone.`
      : "exists, and is not this Release's. To take it over, set spec.adopt to true.";
    holds.push({ type: 'NotOwner', message: `${describeRelease(claim.storage)} ${why}` });
  }
  if (isHeld(release)) holds.push({ type: 'Suspended', message: 'The Release waits for its stage of the rollout.' });
  else if (release.spec.suspend)
    holds.push({ type: 'Suspended', message: `The Release is suspended. To deploy this, run: ${command('resume')}` });
  const rollback = requestedRollback(release, history);
  if (rollback) {
    const message = `The Release is rolled back to revision ${rollback.to}. To deploy this, edit its spec, or run: ${command('resume')}`;
    holds.push({ type: 'RolledBack', message });
  }
  if (heldInputs !== undefined) holds.push({ type: 'HeldInputs', message: heldInputs });

  // Who may not read the record has only the status, which does not say what inputs its plan is for.
  const hasStatus = isLive && release.status.observedGeneration === release.metadata.generation;
  const planId = record ? planOfInputs(facts)?.id : hasStatus ? release.status.plan?.id : undefined;
  if (!facts.isResumed && needsApproval(facts, summary) && (planId === undefined || planId !== facts.approvedPlan)) {
    const how = planId
      ? `awaits approval as plan ${planId}. To approve it, run: ${command('approve', '--plan', planId)}`
      : `would await approval, since spec.approval is ${release.spec.approval}.`;
    holds.push({ type: 'AwaitingApproval', message: `The upgrade ${how}`, planId });
  }
  const isStalled = release.status.conditions.some(({ type, status }) => type === 'Stalled' && status === 'True');
  if (hasStatus && isStalled && holds.length === 0 && release.status.nextAttemptAt === undefined) {
    const message = `The deployer has stopped on ${currentCause(release) ?? 'a failure'}. For the way out, run: ${command('why')}`;
    holds.push({ type: 'Stalled', message });
  }
  return holds;
}
