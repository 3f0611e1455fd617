// The clusters that a ReleaseSet can select: kubeconfig Secrets, and Cluster API's Clusters.
import type { ReleaseSet } from '@belay/api';
import { anyKind, metadataOnly, Secrets, type Client, type KubeObject } from '@belay/k8s';
import { selects, type Labels } from '../rules/selector';

export interface Cluster {
  kind: 'Secret' | 'Cluster';
  name: string;
  uid: string;
  labels: Labels;
}

/** The versions of Cluster API's kind, the newest first. A management cluster serves either, both or none. */
export const CAPI_CLUSTERS = ['v1beta2', 'v1beta1'].map((version) =>
  metadataOnly(anyKind(`cluster.x-k8s.io/${version}`, 'Cluster')),
);
export const SECRET_METADATA = metadataOnly(Secrets);
export const NOT_HELM_STORAGE = 'type!=helm.sh/release.v1';
export const KUBECONFIG_KEY = 'value';

export function clusterOf(kind: Cluster['kind'], { metadata: { name, uid, labels = {} } }: KubeObject): Cluster {
  return { kind, name, uid, labels };
}

export function secretNameOf({ kind, name }: Cluster): string {
  return kind === 'Cluster' ? `${name}-kubeconfig` : name;
}

/**
 * The candidates that the set's selector matches, each name once. A selected Cluster stands for its kubeconfig Secret,
 * and for one of its name. Whether a Secret has the key `value` is left to the caller.
 */
export function matchingClusters({ spec }: Pick<ReleaseSet, 'spec'>, candidates: readonly Cluster[]): Cluster[] {
  const matching = candidates.filter(({ labels }) => selects(spec.clusters.selector, labels));
  const capi = new Map(matching.filter(({ kind }) => kind === 'Cluster').map((cluster) => [cluster.name, cluster]));
  const covered = new Set([...capi.values()].flatMap((cluster) => [cluster.name, secretNameOf(cluster)]));
  return [...capi.values(), ...matching.filter(({ kind, name }) => kind === 'Secret' && !covered.has(name))];
}

/** Every Secret and Cluster of the namespace, by its metadata alone. */
export async function listCandidates(client: Client, namespace: string): Promise<Cluster[]> {
  const secrets = await client.list(SECRET_METADATA, { namespace, fieldSelector: NOT_HELM_STORAGE });
  let capi: KubeObject[] | undefined;
  for (const kind of CAPI_CLUSTERS) capi ??= await client.listIfServed(kind, { namespace });
  return [
    ...secrets.map((each) => clusterOf('Secret', each)),
    ...(capi ?? []).map((each) => clusterOf('Cluster', each)),
  ];
}

/** Reads the Secret, and keeps nothing of it. Cluster API makes a Cluster's kubeconfig in its own time. */
export async function hasKubeconfig(client: Client, namespace: string, { kind, name }: Cluster): Promise<boolean> {
  return kind === 'Cluster' || (await client.get(Secrets, { namespace, name }))?.data?.[KUBECONFIG_KEY] !== undefined;
}
