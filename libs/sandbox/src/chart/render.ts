import { templateChart, type BelayChart } from '@belay/helm';
import { messageOf } from '@belay/k8s';
import { parseAllDocuments } from 'yaml';
import * as z from 'zod';

/** The chart refuses to render without an image. This one is never pulled. */
const IMAGE = 'belay.invalid/belay';

const manifestSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string(), namespace: z.string().optional() }),
});
export type RenderedObject = z.infer<typeof manifestSchema>;

/** What `helm install` would make. No Helm release is stored, so `belay doctor` and `helm list` show only the user's. */
export async function renderChart(
  chart: BelayChart,
  values: object = {},
  signal?: AbortSignal,
): Promise<RenderedObject[]> {
  const flags = [`--set=image.repository=${IMAGE}`, '--values=-'];
  const yaml = await templateChart(chart, { flags, input: JSON.stringify(values), signal }).catch((error: unknown) => {
    signal?.throwIfAborted();
    throw new Error(`Cannot render the chart in ${chart.chartDir}: ${messageOf(error)}`, { cause: error });
  });
  // Both kubectl and helm read YAML 1.1.
  const documents = parseAllDocuments(yaml, { version: '1.1' }).map((document) => document.toJS() as unknown);
  return documents.filter(Boolean).map((document) => manifestSchema.parse(document));
}
