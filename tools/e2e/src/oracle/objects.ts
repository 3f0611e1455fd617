// Small objects for the oracle's charts. `mark` is the part of an object that changes from one version to the next.
import { stringify } from 'yaml';
import { packageChart, type PackagedChart } from '../harness/charts';
import type { Fields } from './snapshot';

export type Manifest = Fields & { kind: string; metadata: Fields & { name: string } };

const pod = (mark: string, more = {}): Fields => ({ containers: [{ name: 'main', image: `app:${mark}` }], ...more });
const once = (mark: string): Fields => pod(mark, { restartPolicy: 'Never' });
const workload = (mark: string): Fields => ({
  selector: { matchLabels: { app: 'a' } },
  template: { metadata: { labels: { app: 'a' } }, spec: pod(mark) },
});

const KINDS = {
  ConfigMap: (mark) => ({ apiVersion: 'v1', data: { [`key-${mark}`]: mark } }),
  Secret: (mark) => ({ apiVersion: 'v1', data: { [`key-${mark}`]: btoa(mark) } }),
  ServiceAccount: () => ({ apiVersion: 'v1' }),
  Service: (mark) => ({ apiVersion: 'v1', spec: { selector: { mark }, ports: [{ port: 80 }] } }),
  Role: (mark) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    rules: [{ apiGroups: [''], resources: ['pods'], resourceNames: [mark], verbs: ['get'] }],
  }),
  ClusterRole: () => ({ apiVersion: 'rbac.authorization.k8s.io/v1' }),
  NetworkPolicy: (mark) => ({ apiVersion: 'networking.k8s.io/v1', spec: { podSelector: { matchLabels: { mark } } } }),
  PersistentVolumeClaim: () => ({
    apiVersion: 'v1',
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  }),
  Namespace: () => ({ apiVersion: 'v1' }),
  Deployment: (mark) => ({ apiVersion: 'apps/v1', spec: workload(mark) }),
  StatefulSet: (mark) => ({ apiVersion: 'apps/v1', spec: workload(mark) }),
  DaemonSet: (mark) => ({ apiVersion: 'apps/v1', spec: workload(mark) }),
  CronJob: (mark) => ({
    apiVersion: 'batch/v1',
    spec: { schedule: '0 0 * * *', jobTemplate: { spec: { template: { spec: once(mark) } } } },
  }),
  Job: (mark) => ({ apiVersion: 'batch/v1', spec: { template: { spec: once(mark) } } }),
  Pod: (mark) => ({ apiVersion: 'v1', spec: once(mark) }),
  Lease: (mark) => ({ apiVersion: 'coordination.k8s.io/v1', spec: { holderIdentity: mark } }),
} satisfies Record<string, (mark: string) => Fields>;

export type KindName = keyof typeof KINDS;

export function object(kind: KindName, name: string, mark = 'a', metadata: Fields = {}): Manifest {
  return { ...KINDS[kind](mark), kind, metadata: { name, ...metadata } };
}

export function withSpec(manifest: Manifest, spec: Fields): Manifest {
  return { ...manifest, spec: { ...(manifest.spec as Fields), ...spec } };
}

/** A Deployment named `web`. */
export function deployment(podSpec: Fields = {}, spec: Fields = {}): Manifest {
  const template = { metadata: { labels: { app: 'a' } }, spec: pod('a', podSpec) };
  return withSpec(object('Deployment', 'web'), { template, ...spec });
}

export function hook(
  manifest: Manifest,
  events: string,
  { weight, policy }: { weight?: number; policy?: string } = {},
): Manifest {
  const annotations = {
    ...(manifest.metadata.annotations as Fields | undefined),
    'helm.sh/hook': events,
    'helm.sh/hook-weight': weight?.toString(),
    'helm.sh/hook-delete-policy': policy,
  };
  return { ...manifest, metadata: { ...manifest.metadata, annotations } };
}

export const KEEP = { annotations: { 'helm.sh/resource-policy': 'keep' } };

/** Defines the kind Widget in `group`. The fields of its spec beside `properties` may be anything. */
export function widgets(group: string, properties: Fields = {}): Manifest {
  const spec = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true, properties };
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec } } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `widgets.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  };
}

export function widget(group: string, spec: Fields): Manifest {
  return { apiVersion: `${group}/v1`, kind: 'Widget', metadata: { name: 'web' }, spec };
}

export function toYaml(document: Fields): string {
  return stringify(document, { version: '1.1', aliasDuplicateObjects: false });
}

/** A chart with a template for each document. */
export function chartOf(
  documents: readonly (Fields | string)[],
  files: Record<string, string> = {},
): Promise<PackagedChart> {
  const templates = documents.map((document, index): [string, string] => [
    `templates/${index}.yaml`,
    typeof document === 'string' ? document : toYaml(document),
  ]);
  return packageChart({ files: { ...Object.fromEntries(templates), ...files } });
}
