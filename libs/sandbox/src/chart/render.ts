import { messageOf } from '@belay/k8s';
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
  home?: Record<string, string>;
  namespace: string;
}

interface Templating {
  flags: string[];
  /** For `--values=-`. */
  input?: string;
  signal?: AbortSignal;
}

/** What `helm template` prints. It sees no kubeconfig, and none of a person's plugins. Rejects with helm's reason. */
export async function templateChart(chart: Chart, { flags, input = '', signal }: Templating): Promise<string> {
  const { chartDir, helm, home, namespace } = chart;
  const run = await execa(helm, ['template', 'belay', chartDir, `--namespace=${namespace}`, ...flags], {
    input,
    env: { PATH: process.env.PATH, ...home, KUBECONFIG: '/dev/null' },
    extendEnv: false,
    reject: false,
    cancelSignal: signal,
  });
  signal?.throwIfAborted();
  if (!run.failed) return run.stdout;
  if (run.code) throw new Error(`Cannot run ${helm} (${run.code}). Set BELAY_HELM to Helm 3.17 or later.`);
  const reason = run.stderr.replace(/^(WARNING:|Use --debug flag).*$/gm, '').trim();
  throw new Error(reason || `${helm} ended with ${run.exitCode ?? run.signal}, and gave no reason.`);
}

/** What `helm install` would make. No Helm release is stored, so `belay doctor` and `helm list` show only the user's. */
export async function renderChart(chart: Chart, values: object = {}, signal?: AbortSignal): Promise<Manifest[]> {
  const flags = [`--set=image.repository=${IMAGE}`, '--values=-'];
  const yaml = await templateChart(chart, { flags, input: JSON.stringify(values), signal }).catch((error: unknown) => {
    signal?.throwIfAborted();
    throw new Error(`Cannot render the chart in ${chart.chartDir}: ${messageOf(error)}`, { cause: error });
  });
  // As kubectl and helm read it.
  const documents = parseAllDocuments(yaml, { version: '1.1' }).map((document) => document.toJS() as unknown);
  return documents.filter(Boolean).map((document) => manifestSchema.parse(document));
}

export function describeManifest({ kind, metadata: { namespace, name } }: Manifest): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}
