import { milliseconds, type CrdState } from '@belay/api';
import { applyCrds, planCrds, type CrdPlan } from '@belay/engine';
import type { Inputs } from '@belay/inputs';
import { toTimestamp } from '@belay/releases';
import { retryOf, type OperationResult } from '@belay/runtime';
import type { Locked } from '../context';
import { openChart } from './open-chart';
import { eventSubject } from './outcome';

/** Applies the chart's `crds/` under a policy that has changed since the last deploy, with no new revision. */
export async function updateCrds(locked: Locked, inputs: Inputs): Promise<OperationResult> {
  const { facts, record, held, engine } = locked;
  const chart = await openChart(locked, inputs, facts.release.spec.crds);
  held.freeSlot();
  const plan = chart.ok ? await planCrds(engine, chart.files, chart.policy, engine.state.inventory) : chart;
  const result = plan.ok ? await applyCrds(engine, plan, milliseconds(facts.release.spec.timeout)) : plan;
  if (result.ok) return { record: () => ({ crds: plan.ok ? crdState(locked, plan) : undefined }) };

  const { cause, message } = result;
  const crds = { policy: facts.release.spec.crds, cause, message, ...nextCheck(locked) };
  const event = { type: 'release.failed', ...eventSubject(locked), reason: 'CrdUpdateFailed', message } as const;
  return { record: () => ({ crds }), events: record.spec.crds?.message === message ? [] : [event] };
}

export function crdState(locked: Locked, { differing }: Pick<CrdPlan, 'differing'>): CrdState {
  return {
    policy: locked.facts.release.spec.crds,
    ...(differing.length > 0 && { differing, ...nextCheck(locked) }),
  };
}

/** Nothing tells when a person updates a CRD or grants a permission. */
function nextCheck({ deployer, facts: { release } }: Locked): Pick<CrdState, 'nextAt' | 'retry'> {
  const nextAt = toTimestamp(deployer.app.clock.now() + milliseconds(release.spec.interval));
  return { nextAt, retry: retryOf(release) };
}
