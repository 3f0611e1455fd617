// The objects of the charts that the engine's tests deploy.

export interface TestObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; annotations?: Record<string, string>; [field: string]: unknown };
  [field: string]: unknown;
}

export const RBAC = 'rbac.authorization.k8s.io';

export function object(apiVersion: string, kind: string, name: string, fields: object = {}): TestObject {
  return { apiVersion, kind, metadata: { name }, ...fields };
}

export function withMetadata(base: TestObject, metadata: object): TestObject {
  return { ...base, metadata: { ...base.metadata, ...metadata } };
}

export function asHook(base: TestObject, events: string): TestObject {
  return withMetadata(base, { annotations: { 'helm.sh/hook': events } });
}

export function configMap(name: string, data: object = {}): TestObject {
  return object('v1', 'ConfigMap', name, { data });
}

export function claim(name: string, spec: object = {}): TestObject {
  const needs = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  return object('v1', 'PersistentVolumeClaim', name, { spec: { ...needs, ...spec } });
}

export function volume(name: string, path = '/data'): TestObject {
  const spec = { accessModes: ['ReadWriteOnce'], capacity: { storage: '1Gi' }, hostPath: { path } };
  return object('v1', 'PersistentVolume', name, { spec });
}

export function podSpec(image = 'none'): object {
  return { containers: [{ name: 'main', image }] };
}

export function job(name: string, image?: string): TestObject {
  return object('batch/v1', 'Job', name, {
    spec: { template: { spec: { restartPolicy: 'Never', ...podSpec(image) } } },
  });
}

/** Its Pods have the label `app`, which is its name unless given. */
export function workload(kind: string, name: string, spec: object = {}, app = name): TestObject {
  const template = { metadata: { labels: { app } }, spec: podSpec() };
  return object('apps/v1', kind, name, { spec: { selector: { matchLabels: { app } }, template, ...spec } });
}

/** Defines the kind Widget. Each version is given by the fields of its `spec`, and the first is stored. */
export function widgets(
  group: string,
  versions: Record<string, object> = { v1: {} },
  scope = 'Namespaced',
): TestObject {
  const status = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const listed = Object.entries(versions).map(([name, properties], index) => ({
    name,
    served: true,
    storage: index === 0,
    schema: { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties }, status } } },
  }));
  return object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `widgets.${group}`, {
    spec: { group, scope, names: { kind: 'Widget', plural: 'widgets' }, versions: listed },
  });
}

export function widget(group: string, name: string, spec: object = {}): TestObject {
  return object(`${group}/v1`, 'Widget', name, { spec });
}
