import type { Release } from '@belay/api';
import { formatKey, parseKey, type Key } from '@belay/k8s';
import { isTrusted, type Tenancy } from './tenancy';

type FindRelease = (key: Key) => Release | undefined;

/** The keys of the Releases that this one names in `dependsOn`. */
export function dependenciesOf({ metadata, spec }: Release): string[] {
  return (spec.dependsOn ?? []).map(({ name, namespace = metadata.namespace }) => formatKey({ namespace, name }));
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
