import type { Release } from '@belay/api';
import { ChartError } from '@belay/charts';
import type { EngineResult, RenderWork } from '@belay/engine';
import { offloadUnlessSmall } from '@belay/helm';
import { secretValuesLabels, type Inputs } from '@belay/inputs';
import { formatKey } from '@belay/k8s';
import { crdPolicyOf, kubeconfigOf, renderOptions } from '@belay/runtime';
import type { Locked } from '../context';

type OpenedChart = Pick<RenderWork, 'files' | 'policy' | 'render'> & {
  /** For the revision: where its values came from Secrets. */
  labels: Record<string, string>;
};

/**
 * Fetches the chart, finds its CRDs, and returns the function that renders it. The operation has held a helm slot
 * since before its lock, and frees it with the first render, so that nothing that follows keeps another from helm.
 */
export async function openChart(
  locked: Locked,
  inputs: Inputs,
  crds: Release['spec']['crds'],
): Promise<EngineResult<OpenedChart>> {
  const { deployer, facts, cluster, held, log } = locked;
  const { helm, helmSlots, workers, renders } = deployer;
  const { signal } = held;
  const { owner, storage } = facts.claim;
  let chart: Buffer;
  try {
    chart = await inputs.chart.archive(signal);
  } catch (error) {
    if (!(error instanceof ChartError)) throw error;
    return { ok: false, message: error.message, cause: { type: 'ChartUnavailable' } };
  }
  const offload = workers.for(owner.namespace, signal);
  const fetch = deployer.inputs.schemaFetcher(owner.namespace);
  const target = { release: storage, kubeconfig: await kubeconfigOf(cluster), signal, log, offload, fetch };
  const options = { chart, values: await inputs.values() };
  let hasSlot = true;
  const freeFirstSlot = (): void => {
    hasSlot = false;
    held.freeSlot();
  };
  const found =
    crds === 'Skip'
      ? { ok: true as const, files: [] }
      : await helmSlots.run(owner.namespace, signal, freeFirstSlot, (memory) =>
          helm.crds({ ...target, memory }, options),
        );
  if (!found.ok) return found;

  const render: OpenedChart['render'] = async (next) => {
    const request = { ...options, ...next, ...renderOptions(facts.release) };
    // The wait for a second slot counts as rendering, so that a fix or a rollback can end that too.
    renders.add(formatKey(owner));
    try {
      const free = hasSlot ? freeFirstSlot : await helmSlots.acquire(owner.namespace, signal, 1, { hasBegun: true });
      return await helmSlots
        .run(owner.namespace, signal, free, (memory) => helm.render({ ...target, memory }, request))
        .finally(free);
    } finally {
      renders.delete(formatKey(owner));
    }
  };
  const labels = await offloadUnlessSmall(options.values, offload)(secretValuesLabels, options.values);
  return { ok: true, labels, files: found.files, policy: crdPolicyOf(crds), render };
}
