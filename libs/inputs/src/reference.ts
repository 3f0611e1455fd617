import { CatalogEntries, type CatalogEntry, type ChartLocation, type Release } from '@belay/api';
import { CHART_SOURCE_KINDS, type ChartSource } from '@belay/flux';
import {
  ConfigMaps,
  formatKey,
  metadataOnly,
  Secrets,
  type Client,
  type Key,
  type KubeObject,
  type ObjectRef,
  type ResourceAttributes,
} from '@belay/k8s';
import type { SourceKey } from '@belay/releases';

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

/** Tells what a Release's references point at now. The deployer has one that answers from its caches. */
export interface InputReader {
  /** Undefined if the object does not exist. */
  version(reference: Reference): Promise<string | undefined> | string | undefined;
  catalogEntry(name: string): Promise<CatalogEntry | undefined> | CatalogEntry | undefined;
  source(key: SourceKey): Promise<ChartSource | undefined> | ChartSource | undefined;
  /** Whether the user has the permission. */
  allows(user: string, access: ResourceAttributes): Promise<boolean>;
}

export const REFERENCE_KINDS = { ConfigMap: metadataOnly(ConfigMaps), Secret: metadataOnly(Secrets) };

export function liveReader(client: Pick<Client, 'get'>, allows: InputReader['allows']): InputReader {
  return {
    async version(reference) {
      const object = await client.get(REFERENCE_KINDS[reference.kind], reference);
      return object && versionOf(object);
    },
    catalogEntry: (name) => client.get(CatalogEntries, { name }),
    source: (key) => client.get(CHART_SOURCE_KINDS[key.kind], key),
    allows,
  };
}
