import { NAME_LABEL, NAMESPACE_LABEL } from '@belay/flux';
import * as z from 'zod';
import { HelmCharts, HelmRepositories } from './crds';
import { chartSpecSchema, type ManagedHelmRelease } from './object';
import type { StandInContext } from './release-client';

export interface ResolvedChart {
  version: string;
  url: string;
}

const helmChartSchema = z.object({ spec: chartSpecSchema });
const repositorySchema = z.object({ spec: z.object({ url: z.string() }) });

const templateKey = ({ metadata: { namespace, name } }: ManagedHelmRelease): { namespace: string; name: string } => ({
  namespace,
  name: `${namespace}-${name}`,
});

/** With no source-controller, the stand-in takes the archive straight from the repository. */
export async function findChart(
  { client }: StandInContext,
  object: ManagedHelmRelease,
): Promise<ResolvedChart | undefined> {
  const { metadata, spec, status } = object;
  const key = { ...templateKey(object), ...spec.chartRef };
  if (spec.chart) {
    const labels = { [NAME_LABEL]: metadata.name, [NAMESPACE_LABEL]: metadata.namespace };
    await client.apply(HelmCharts, { metadata: { ...key, labels }, spec: { interval: '1h', ...spec.chart.spec } });
    status.helmChart = `${metadata.namespace}/${key.name}`;
  }
  const chart = helmChartSchema.safeParse(await client.get(HelmCharts, key)).data?.spec;
  const source = chart && (await client.get(HelmRepositories, { ...key, name: chart.sourceRef.name }));
  const repository = repositorySchema.safeParse(source).data?.spec;
  if (!chart || !repository) return undefined;
  return { version: chart.version, url: `${repository.url}/${chart.chart}-${chart.version}.tgz` };
}

/** Deletes the HelmChart that was made for `spec.chart`. */
export async function deleteChart({ client }: StandInContext, object: ManagedHelmRelease): Promise<void> {
  if (object.status.helmChart) await client.delete(HelmCharts, templateKey(object));
  object.status.helmChart = undefined;
}
