import { anyKind, formatKey, Secrets, type Client, type Key } from '@belay/k8s';
import * as z from 'zod';

const variableSchema = z.object({
  name: z.string(),
  value: z.string().default(''),
  // The schemas are strict, so that a Pod field which the sandbox cannot emulate is an error and is not ignored.
  valueFrom: z.strictObject({ secretKeyRef: z.object({ name: z.string(), key: z.string() }) }).optional(),
});
const containerSchema = z.object({
  command: z.never().optional(),
  envFrom: z.never().optional(),
  args: z.array(z.string()).default([]),
  env: z.array(variableSchema).default([]),
});
const podSchema = z.object({
  serviceAccountName: z.string().default('default'),
  automountServiceAccountToken: z.boolean().default(true),
  containers: z.tuple([containerSchema]),
});
const workloadSchema = z.object({ spec: z.object({ template: z.object({ spec: podSchema }) }) });

/** What a kubelet would start a workload's container with. */
export interface Pod {
  args: string[];
  env: Record<string, string>;
  /** The ServiceAccount whose token is mounted, if one is. */
  account: Required<Key> | undefined;
}

/** Reads the workload, and all that its environment refers to, from the cluster. */
export async function readPod(client: Client, kind: 'Deployment' | 'StatefulSet', key: Required<Key>): Promise<Pod> {
  const subject = `${kind} ${formatKey(key)}`;
  const workload = await client.get(anyKind('apps/v1', kind), key);
  if (!workload) throw new Error(`There is no ${subject}. Does the chart have it, and is it switched on?`);
  const parsed = workloadSchema.safeParse(workload);
  if (!parsed.success) throw new Error(`The sandbox cannot run ${subject}:\n${z.prettifyError(parsed.error)}`);

  const { serviceAccountName, automountServiceAccountToken, containers } = parsed.data.spec.template.spec;
  const { namespace } = key;
  const env: Pod['env'] = {};
  for (const { name, value, valueFrom } of containers[0].env) {
    const found = valueFrom ? await readSecret(client, { namespace, ...valueFrom.secretKeyRef }) : expand(value, env);
    if (found === undefined) throw new Error(`${name} of ${subject} refers to nothing: ${JSON.stringify(valueFrom)}`);
    env[name] = found;
  }
  return {
    args: containers[0].args.map((arg) => expand(arg, env)),
    env,
    account: automountServiceAccountToken ? { namespace, name: serviceAccountName } : undefined,
  };
}

async function readSecret(client: Client, ref: Key & { key: string }): Promise<string | undefined> {
  const encoded = (await client.get(Secrets, ref))?.data?.[ref.key];
  return encoded && Buffer.from(encoded, 'base64').toString();
}

/** Kubernetes' rule: `$(NAME)` is an earlier variable, an unknown one stays as it is, and `$$` is `$`. */
function expand(text: string, env: Pod['env']): string {
  return text.replace(/\$\$|\$\(([^)]+)\)/g, (whole, name?: string) => (name ? (env[name] ?? whole) : '$'));
}
