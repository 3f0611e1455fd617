import { INSTANCE_ANNOTATION, INSTANCE_LABEL, pluralOf, type CatalogEntry } from '@belay/api';
import type { KubeObject } from '@belay/k8s';
import { hash } from './hash';

/** The instance, in the Release's own namespace, that the catalog made it for. */
export interface Link {
  group: string;
  kind: string;
  name: string;
}

/** Undefined if the catalog did not make the Release. The labels alone are not enough: people copy labels. */
export function linkOf({ metadata: { labels = {}, annotations = {} } }: KubeObject): Link | undefined {
  const { [INSTANCE_LABEL.group]: group, [INSTANCE_LABEL.kind]: kind, [INSTANCE_LABEL.name]: name } = labels;
  return group && kind && name && annotations[INSTANCE_ANNOTATION.uid] ? { group, kind, name } : undefined;
}

/** Covers what an entry puts in the spec of its Releases, and which kind those are of. Not the chart, which they only name. */
export function entryDigest({ spec }: CatalogEntry): string {
  const { group, version, kind, releasePrefix, overrideValues = {}, serviceAccountName } = spec;
  return hash({ group, version, kind, plural: pluralOf(spec), releasePrefix, overrideValues, serviceAccountName });
}
