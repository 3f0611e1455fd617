import type { Release } from '@belay/api';
import { formatKey, parseKey, type Key, type ObjectRef } from '@belay/k8s';
import { isTrusted, type Tenancy } from './tenancy';

type FindRelease = (key: Key) => Release | undefined;

/** The keys of the Releases that this one names in `dependsOn`. */
export function dependenciesOf({ metadata, spec }: Release): string[] {
  return (spec.dependsOn ?? []).flatMap(({ kind, name, namespace = metadata.namespace }) =>
    kind ? [] : formatKey({ namespace, name }),
  );
}

/** The entries of `dependsOn` that have a kind. Each has a namespace, since only its cluster knows if it needs one. */
export function objectDependenciesOf({ metadata, spec }: Release): ObjectRef[] {
  // A remote cluster need not have the Release's own namespace.
  const home = (spec.kubeConfig && spec.targetNamespace) ?? metadata.namespace;
  return (spec.dependsOn ?? []).flatMap(({ apiVersion, kind, name, namespace = home }) =>
    apiVersion && kind ? { apiVersion, kind, namespace, name } : [],
  );
}

/**
 * Whether a Release's `dependsOn` counts for the Releases of this namespace. Any tenant can name any Release, so a
 * dependent in another untrusted namespace must neither delay them nor show in their status.
 */
export function isVisibleTo(namespace: string, { metadata }: Release, tenancy: Tenancy): boolean {
  return metadata.namespace === namespace || isTrusted(metadata.namespace, tenancy);
}

/** The shortest chain of one or more dependencies from a Release to the key `to`, with both ends. */
export function chainOfDependencies(from: Release, to: string, find: FindRelease): string[] | undefined {
  const chains = new Map([[formatKey(from.metadata), [formatKey(from.metadata)]]]);
  // Iterating a Map also visits the entries added meanwhile, so it is the queue of this breadth-first search.
  for (const [key, chain] of chains) {
    const release = chain.length === 1 ? from : find(parseKey(key));
    for (const next of release ? dependenciesOf(release) : []) {
      if (next === to) return [...chain, next];
      if (!chains.has(next)) chains.set(next, [...chain, next]);
    }
  }
  return undefined;
}
