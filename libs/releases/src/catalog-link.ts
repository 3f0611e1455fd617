import { INSTANCE_ANNOTATION, INSTANCE_LABEL, pluralOf, type CatalogEntry } from '@belay/api';
import type { KubeObject } from '@belay/k8s';
import { hash } from './hash';

/** The catalog instance for which a Release was made. It is in the Release's namespace. */
export interface Link {
  group: string;
  kind: string;
  name: string;
}

/**
 * Returns undefined if the catalog did not make the Release. The labels alone prove nothing, since people copy them.
 */
export function linkOf({ metadata: { labels = {}, annotations = {} } }: KubeObject): Link | undefined {
  const { [INSTANCE_LABEL.group]: group, [INSTANCE_LABEL.kind]: kind, [INSTANCE_LABEL.name]: name } = labels;
  return group && kind && name && annotations[INSTANCE_ANNOTATION.uid] ? { group, kind, name } : undefined;
}

/**
 * Hashes an entry's kind and what it puts in the spec of its Releases. The chart is left out: they only refer to it.
 */
export function entryDigest({ spec }: CatalogEntry): string {
  const { group, version, kind, releasePrefix, overrideValues = {}, serviceAccountName } = spec;
  return hash({ group, version, kind, plural: pluralOf(spec), releasePrefix, overrideValues, serviceAccountName });
}
