import { parseJson } from '@belay/k8s';
import { parseDocument } from 'yaml';
import * as z from 'zod';

const kubeconfigSchema = z.object({
  'current-context': z.string().min(1),
  contexts: z.array(z.object({ name: z.string(), context: z.object({ cluster: z.string() }) })),
  clusters: z.array(z.object({ name: z.string(), cluster: z.object({ server: z.string().optional() }) })),
});

/** Given no server, client-go picks one by itself: the pod's own cluster, or localhost:8080. */
export function assertNamesServer(kubeconfig: string): void {
  // Belay's own are JSON, which is far cheaper to parse.
  const parsed: unknown = parseJson(kubeconfig) ?? parseDocument(kubeconfig, { logLevel: 'silent' }).toJS();
  const config = kubeconfigSchema.safeParse(parsed).data;
  const context = config?.contexts.find(({ name }) => name === config['current-context'])?.context;
  const cluster = config?.clusters.find(({ name }) => name === context?.cluster)?.cluster;
  if (!cluster?.server) throw new Error('the kubeconfig names no server for its current context');
}
