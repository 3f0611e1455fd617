import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensurePrograms } from '@belay/programs';
import { Child, LOOPBACK, onFreePort, type ControlPlane } from '@belay/sandbox';
import { stringify } from 'yaml';
import * as z from 'zod';
import type { Replica } from '../harness';

const labelsSchema = z.record(z.string(), z.string());
const vectorSchema = z.object({
  result: z.array(z.object({ metric: labelsSchema, value: z.tuple([z.number(), z.string()]) })),
});
const answerSchema = z.object({ data: z.unknown().optional(), error: z.string().optional() });

const relabelingSchema = z.strictObject({
  action: z.string(),
  sourceLabels: z.array(z.string()),
  targetLabel: z.string(),
  replacement: z.string(),
});
const endpointSchema = z.object({
  path: z.string(),
  honorLabels: z.boolean().default(false),
  relabelings: z.array(relabelingSchema),
});
const podMonitorSchema = z.object({ spec: z.object({ podMetricsEndpoints: z.tuple([endpointSchema]) }) });

export interface Sample {
  labels: Record<string, string>;
  value: number;
}

export interface Prometheus {
  /** Rejects a query that Prometheus cannot run. */
  query(expr: string): Promise<Sample[]>;
  stop(): Promise<void>;
}

interface SetUp {
  replicas: readonly Replica[];
  podMonitor: unknown;
  rules: unknown;
  /** To scrape its admission metrics too. */
  apiServer?: ControlPlane;
}

/** A real Prometheus, set up as the Prometheus Operator would from the chart's objects if the replicas were Pods. */
export async function startPrometheus(
  parent: string,
  { replicas, podMonitor, rules, apiServer }: SetUp,
): Promise<Prometheus> {
  const { prometheus: command } = await ensurePrograms(['prometheus']);
  const dir = mkdtempSync(join(parent, 'prometheus-'));
  const [{ path, honorLabels, relabelings }] = podMonitorSchema.parse(podMonitor).spec.podMetricsEndpoints;
  const scrape = {
    job_name: 'podMonitor/belay-system/belay/0',
    metrics_path: path,
    honor_labels: honorLabels,
    static_configs: replicas.map(({ name, url = '' }) => ({
      targets: [new URL(url).host],
      // The operator gives each target the namespace of its Pod.
      labels: { namespace: 'belay-system', __meta_kubernetes_pod_label_app_kubernetes_io_component: name },
    })),
    relabel_configs: relabelings.map(({ sourceLabels, targetLabel, ...rest }) => ({
      ...rest,
      source_labels: sourceLabels,
      target_label: targetLabel,
    })),
  };
  const global = { scrape_interval: '2s', evaluation_interval: '1s' };
  writeFileSync(join(dir, 'rules.yaml'), stringify(rules));
  writeFileSync(
    join(dir, 'config.yaml'),
    stringify({
      global,
      rule_files: ['rules.yaml'],
      scrape_configs: [scrape, ...(apiServer ? [scrapeOf(apiServer)] : [])],
    }),
  );

  return onFreePort(async (port) => {
    const address = `${LOOPBACK}:${port}`;
    const args = [
      `--config.file=${dir}/config.yaml`,
      `--storage.tsdb.path=${dir}/data`,
      `--web.listen-address=${address}`,
    ];
    const child = new Child({ name: 'prometheus', command, args, logFile: join(dir, 'log') });
    await child.waitUntil(() => child.output().includes('Server is ready to receive web requests'));
    return {
      async query(query) {
        const response = await fetch(`http://${address}/api/v1/query`, {
          method: 'POST',
          body: new URLSearchParams({ query }),
        });
        const { data, error } = answerSchema.parse(await response.json());
        if (error) throw new Error(`${query}: ${error}`);
        return vectorSchema
          .parse(data)
          .result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
      },
      stop: () => child.kill(),
    };
  });
}

function scrapeOf(plane: ControlPlane): object {
  return {
    job_name: 'apiserver',
    scheme: 'https',
    static_configs: [{ targets: [new URL(plane.server).host] }],
    tls_config: { ca_file: plane.tls.certFile },
    authorization: { credentials: plane.access().token },
    metric_relabel_configs: [{ action: 'keep', source_labels: ['__name__'], regex: 'apiserver_admission_webhook_.+' }],
  };
}
