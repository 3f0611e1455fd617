import type { ChartLocation, Release } from '@belay/api';
import { formatKey, type Key, type KubeObject, type ObjectRef } from '@belay/k8s';

/** An object that holds a chart, values or credentials. */
export interface Reference extends Key {
  kind: 'ConfigMap' | 'Secret';
}

export function describeReference(reference: Reference): string {
  return `${reference.kind} ${formatKey(reference)}`;
}

/** Changes whenever the content of the object may have. */
export function versionOf({ metadata }: KubeObject): string {
  return `${metadata.uid}/${metadata.resourceVersion}`;
}

export function objectRefOf({ kind, namespace, name }: Reference): ObjectRef {
  return { apiVersion: 'v1', kind, namespace, name };
}

export function chartReference(chart: ChartLocation, namespace: string): Reference | undefined {
  if (chart.configMapRef) return { kind: 'ConfigMap', namespace, name: chart.configMapRef.name };
  return chart.secretRef && { kind: 'Secret', namespace, name: chart.secretRef.name };
}

/** The ConfigMaps and Secrets that a Release names. */
export function referencesOf({ metadata: { namespace }, spec }: Release): Reference[] {
  const named: [Reference['kind'], string | undefined][] = [
    ['ConfigMap', spec.chart.configMapRef?.name],
    ['Secret', spec.chart.secretRef?.name],
    ['Secret', spec.kubeConfig?.secretRef.name],
    ...(spec.valuesFrom ?? []).map(({ kind, name }): [Reference['kind'], string] => [kind, name]),
  ];
  return named.flatMap(([kind, name]) => (name === undefined ? [] : { kind, namespace, name }));
}
