import { execa } from 'execa';
import { parseAllDocuments } from 'yaml';
import * as z from 'zod';

/** The chart refuses to render without one. It is never pulled. */
const IMAGE = 'belay.invalid/belay';

const manifestSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string(), namespace: z.string().optional() }),
});
export type Manifest = z.infer<typeof manifestSchema>;

export interface Chart {
  /** The folder of Belay's chart, as `deploy/chart`. */
  chartDir: string;
  /** The helm that renders it, and the environment that keeps that away from a person's own files. */
  helm: string;
  home: Record<string, string>;
  namespace: string;
}

/** What `helm install` would make. No Helm release is stored, so `belay doctor` and `helm list` show only the user's. */
export async function renderChart(chart: Chart, values: object = {}, signal?: AbortSignal): Promise<Manifest[]> {
  const { chartDir, helm, home, namespace } = chart;
  const args = ['template', 'belay', chartDir, `--namespace=${namespace}`, `--set=image.repository=${IMAGE}`];
  const run = await execa(helm, [...args, '--values=-'], {
    input: JSON.stringify(values),
    env: { PATH: process.env.PATH, ...home, KUBECONFIG: '/dev/null' },
    extendEnv: false,
    reject: false,
    cancelSignal: signal,
  });
  signal?.throwIfAborted();
  if (run.failed) throw new Error(`Cannot render the chart in ${chartDir}: ${run.stderr || run.shortMessage}`);
  // As kubectl and helm read it.
  const documents = parseAllDocuments(run.stdout, { version: '1.1' }).map((document) => document.toJS() as unknown);
  return documents.filter(Boolean).map((document) => manifestSchema.parse(document));
}

export function describeManifest({ kind, metadata: { namespace, name } }: Manifest): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}
