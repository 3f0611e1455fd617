import type { Release, SourceRef } from '@belay/api';
import { CHART_SOURCE_KINDS } from '@belay/flux';
import { formatKey, type ObjectRef } from '@belay/k8s';
import { isTrusted, serviceAccount, type Tenancy } from './tenancy';

/** The Flux source that a Release names. */
export type SourceKey = Required<SourceRef> & ObjectRef;

export function sourceOf({ metadata, spec }: Release): SourceKey | undefined {
  if (!spec.chart.sourceRef) return undefined;
  const { kind, name, namespace = metadata.namespace } = spec.chart.sourceRef;
  return { apiVersion: CHART_SOURCE_KINDS[kind].apiVersion, kind, namespace, name };
}

export function describeSource(source: SourceKey): string {
  return `${source.kind} ${formatKey(source)}`;
}

/**
 * The user that must be allowed to get the source, since its artifact is served to anyone. Undefined if the Release
 * needs no permission. Sources are in the local cluster, so with a kubeconfig it is a local ServiceAccount too.
 */
export function sourceReaderOf({ metadata, spec }: Release, source: SourceKey, tenancy: Tenancy): string | undefined {
  if (source.namespace === metadata.namespace || isTrusted(metadata.namespace, tenancy)) return undefined;
  return serviceAccount(metadata.namespace, spec.serviceAccountName ?? 'default');
}
