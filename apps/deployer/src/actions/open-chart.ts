import { milliseconds } from '@belay/api';
import { ChartError } from '@belay/charts';
import { renderWithCrds, type EngineResult } from '@belay/engine';
import type { Inputs } from '@belay/inputs';
import { kubeconfigOf } from '@belay/runtime';
import type { Locked } from '../context';

type OpenedChart = Pick<Parameters<typeof renderWithCrds>[1], 'files' | 'policy' | 'render'>;

/**
 * Fetches the chart, finds its CRDs, and returns the function that renders it. The operation has held a helm slot
 * since before its lock, and frees it with the first render, so that nothing that follows keeps another from helm.
 */
export async function openChart(locked: Locked, inputs: Inputs): Promise<EngineResult<OpenedChart>> {
  const { deployer, facts, cluster, held, log } = locked;
  const { helm, helmSlots } = deployer;
  const { signal } = held;
  const { timeout, crds, postRenderers, postRenderHooks } = facts.release.spec;
  let chart: Buffer;
  try {
    chart = await inputs.chart.archive(signal);
  } catch (error) {
    if (!(error instanceof ChartError)) throw error;
    return { ok: false, message: error.message, cause: { type: 'ChartUnavailable' } };
  }
  const target = { release: facts.claim.storage, kubeconfig: await kubeconfigOf(cluster), signal, log };
  const options = { chart, values: inputs.values, secrets: inputs.secrets, timeout: milliseconds(timeout) };
  const found = crds === 'Skip' ? { ok: true as const, files: [] } : await helm.crds(target, options);
  if (!found.ok) return found;

  let renders = 0;
  const render: OpenedChart['render'] = async (next) => {
    const freeSlot = renders++ === 0 ? held.freeSlot : await helmSlots.acquire(facts.claim.owner.namespace, signal);
    return helm.render(target, { ...options, ...next, postRenderers, postRenderHooks }).finally(freeSlot);
  };
  return { ok: true, files: found.files, policy: crds === 'Skip' ? 'Create' : crds, render };
}
