import { CATALOG_PREFIX, INSTANCE_ANNOTATION, INSTANCE_LABEL, Releases } from '@belay/api';
import type { CatalogEntry, Instance, Release } from '@belay/api';
import { carryOver, LAST_APPLIED, type CarryOverPolicy, type Draft, type KubeObject } from '@belay/k8s';
import { entryDigest, hash } from '@belay/releases';
import { mergeValues } from '@belay/values';
import { isDeepStrictEqual } from 'node:util';

const SHARD_LABEL = 'sharding.fluxcd.io/key';
const MAX_KEY_NAME = 63;

export const POLICY: CarryOverPolicy = {
  ownedPrefixes: [CATALOG_PREFIX, 'belay.dev/instance-', 'belay.dev/entry-'],
  liveLabels: [SHARD_LABEL],
};

export function specDigest({ spec = {} }: Instance): string {
  return hash(spec);
}

/**
 * The annotation that binds a Release to its CRD, without which the catalog never deletes the Release of a missing
 * instance. A restored Release and a CRD that was made again have new UIDs, so either ends the binding.
 */
export function bindingOf(crd: KubeObject, release: KubeObject): string {
  return `${crd.metadata.uid}/${release.metadata.uid}`;
}

/** The Release that an instance stands for. It changes neither the entry nor the instance. */
export function releaseFor(
  entry: CatalogEntry,
  instance: Instance,
  stored?: { crd: KubeObject; release: Release },
): Draft<Release> {
  const { group, kind, releasePrefix, labels = {}, overrideValues = {}, serviceAccountName } = entry.spec;
  const { metadata } = instance;
  const spec = {
    chart: { catalogRef: { name: entry.metadata.name } },
    values: mergeValues(instance.spec ?? {}, overrideValues),
    ...(serviceAccountName && { serviceAccountName }),
    // A person may have set these fields on the Release, and no instance has a field for them.
    ...(stored && {
      adopt: stored.release.spec.adopt,
      approval: stored.release.spec.approval,
      deletion: stored.release.spec.deletion,
    }),
  };
  return {
    metadata: {
      namespace: metadata.namespace,
      name: releasePrefix + metadata.name,
      labels: {
        ...underPrefix(metadata.labels),
        ...labels,
        [INSTANCE_LABEL.group]: group,
        [INSTANCE_LABEL.kind]: kind,
        [INSTANCE_LABEL.name]: metadata.name,
      },
      annotations: {
        ...underPrefix(metadata.annotations),
        [INSTANCE_ANNOTATION.uid]: metadata.uid,
        [INSTANCE_ANNOTATION.spec]: specDigest(instance),
        [INSTANCE_ANNOTATION.entry]: entryDigest(entry),
        [INSTANCE_ANNOTATION.entryLabels]: Object.keys(labels).sort().join(),
        ...(stored && { [INSTANCE_ANNOTATION.bond]: bindingOf(stored.crd, stored.release) }),
      },
    },
    // Parsing fills in the schema's defaults, so that it can be compared with what is stored.
    spec: Releases.schema.parse({ metadata, spec }).spec,
  };
}

/** `team` becomes `catalog.belay.dev/team`, and `example.com/team` becomes `catalog.belay.dev/example.com_team`. */
export function underPrefix(entries: Record<string, string> = {}): Record<string, string> {
  const { [LAST_APPLIED]: _, ...own } = entries;
  const moved = Object.entries(own).map(([key, value]): [string, string] => {
    if (key.startsWith(CATALOG_PREFIX)) return [key, value];
    const name = key.replace('/', '_');
    const short = name.length > MAX_KEY_NAME ? `${name.slice(0, MAX_KEY_NAME - 9)}-${hash(key).slice(0, 8)}` : name;
    return [CATALOG_PREFIX + short, value];
  });
  // A key that was under the prefix already wins over one that was moved there.
  return Object.fromEntries([...moved, ...Object.entries(own).filter(([key]) => key.startsWith(CATALOG_PREFIX))]);
}

/** The labels that the entry had and no longer has. They have no prefix to be known by, so the Release lists them. */
export function retiredLabels(entry: CatalogEntry, { metadata }: Release): string[] {
  const before = metadata.annotations?.[INSTANCE_ANNOTATION.entryLabels]?.split(',') ?? [];
  return before.filter((key) => key && key !== SHARD_LABEL && !Object.hasOwn(entry.spec.labels ?? {}, key));
}

export function isUpToDate(release: Release, desired: Draft<Release>): boolean {
  const view = ({ metadata: { labels, annotations }, spec }: Draft<Release>): object => ({ labels, annotations, spec });
  return isDeepStrictEqual(view(carryOver(desired, release, POLICY).object), view(release));
}
