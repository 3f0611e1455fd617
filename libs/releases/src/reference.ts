import { formatKey, type Key, type KubeObject } from '@belay/k8s';

/** An object that holds a chart, values or credentials. */
export interface Reference extends Key {
  kind: 'ConfigMap' | 'Secret';
}

export function describeReference(reference: Reference): string {
  return `${reference.kind} ${formatKey(reference)}`;
}

export function versionOf({ metadata }: KubeObject): string {
  return `${metadata.uid}/${metadata.resourceVersion}`;
}
