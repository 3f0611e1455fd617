// The status of a change that is held back.
import type { Plan } from '@belay/api';
import { describeRelease, listSome, type RollbackRequest } from '@belay/releases';
import { isHeld, setLinkOf } from '@belay/rollout';
import type { Dependencies, Observed } from '../facts';
import { recheck, untilChange, type StatusMessage } from './message';

export function suspended(facts: Observed): StatusMessage {
  const { release } = facts;
  const link = isHeld(release) && setLinkOf(release);
  if (link) {
    const target = `releaseset/${link.set} -n ${release.metadata.namespace}`;
    const message = `It waits for its stage. To see what the rollout waits for, run: belay why ${target}`;
    return { state: 'paused', reason: 'AwaitingStage', message, result: untilChange(facts) };
  }
  const message = 'The Release differs from what is deployed, and is suspended. Unset spec.suspend to deploy it.';
  return { state: 'paused', reason: 'Suspended', message, result: untilChange(facts) };
}

export function awaitingApproval(facts: Observed, plan: Plan): StatusMessage {
  const { owner, storage } = facts.claim;
  const summary = `The upgrade of ${describeRelease(storage)} to chart version ${plan.chartVersion} needs an approval. It ${plan.summary}.`;
  return {
    state: 'paused',
    reason: 'AwaitingApproval',
    cause: { type: 'AwaitingApproval', summary },
    message: `${summary} To let it go ahead, run: belay approve ${owner.name} -n ${owner.namespace} --plan ${plan.id}`,
    result: untilChange(facts),
  };
}

export function rolledBack(facts: Observed, { to }: RollbackRequest): StatusMessage {
  const { owner, storage } = facts.claim;
  const summary = `${describeRelease(storage)} was rolled back to revision ${to}, as revision ${facts.history.at(-1)?.number}.`;
  return {
    state: 'paused',
    reason: 'RolledBack',
    cause: { type: 'RolledBack', summary },
    message: `${summary} It stays there until the Release's spec is edited, or you run: belay resume ${owner.name} -n ${owner.namespace}`,
    result: untilChange(facts),
  };
}

export function awaitingDependencies(facts: Observed, { unmet, object, cycle }: Dependencies): StatusMessage {
  return {
    state: cycle ? 'stalled' : 'retrying',
    reason: 'DependencyNotReady',
    cause: cycle ? { type: 'DependencyCycle' } : { type: 'DependencyNotReady', ...(object && { object }) },
    message: `Waiting for its dependencies: ${listSome(unmet)}.${aboutCycle(cycle)}`,
    result: recheck(facts),
    // A first install that waits for its dependencies is the ordinary course of things.
    event: facts.history.length > 0 ? 'release.held' : undefined,
  };
}

export function aboutCycle(cycle: string[] | undefined): string {
  if (!cycle) return '';
  const shown = cycle.length > 12 ? [...cycle.slice(0, 10), '...', ...cycle.slice(-1)] : cycle;
  return ` Its dependencies form a cycle: ${shown.join(' -> ')}. Remove one of them from spec.dependsOn.`;
}
