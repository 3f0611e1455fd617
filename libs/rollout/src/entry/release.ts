// The Release that a CatalogEntry gives an instance.
import { isDeepStrictEqual } from 'node:util';
import { CATALOG_PREFIX, INSTANCE_ANNOTATION, INSTANCE_LABEL, ROLLBACK_ANNOTATION } from '@belay/api';
import type { CatalogEntry, EntryRevision, Instance, Release } from '@belay/api';
import { carryOver, LAST_APPLIED, type CarryOverPolicy, type Draft, type KubeObject } from '@belay/k8s';
import { entryAt, entryDigest, findRevision, hash, reportedRollback, rollbackAfterEdit } from '@belay/releases';
import { isValues, mergeValues, type Values } from '@belay/values';
import { stampAnnotation, type Stamp } from '../rules/member';
import { fillSpec } from '../rules/variables';
import { parseSpec, problemOf } from '../template';
import { pinOf } from './member';

const SHARD_LABEL = 'sharding.fluxcd.io/key';
const MAX_KEY_NAME = 63;

export const INSTANCE_POLICY: CarryOverPolicy = {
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

/** Where in its entry's rollout an instance's Release is to be. */
export interface Placement {
  /** Without one, the Release follows the entry as it is. */
  revision?: EntryRevision;
  /** Without one, the Release keeps the stamp that it has. */
  stamp?: Stamp;
}

/** Whether the instance has other inputs than its Release was made from. */
export function isEditedSince(entry: CatalogEntry, instance: Instance, release: Release): boolean {
  return (
    release.metadata.annotations?.[INSTANCE_ANNOTATION.spec] !== specDigest(instance) ||
    release.spec.chart.catalogRef?.version !== pinOf(entry, instance, release).version
  );
}

/** The Release that an instance stands for. It changes none of its arguments. Throws a TemplateError. */
export function instanceRelease(
  entry: CatalogEntry,
  instance: Instance,
  { revision, stamp }: Placement = {},
  stored?: { crd: KubeObject; release: Release },
): Draft<Release> {
  const { group, kind, releasePrefix, labels = {} } = entry.spec;
  const { metadata } = instance;
  const release = stored?.release;
  const spec = specFor(entry, instance, revision, release);
  const rollback = release && !isEditedSince(entry, instance, release) && reportedRollback(release);
  // Any edit of a Release's spec ends its rollback, and only the tenant's own may.
  const keepsRollback = rollback && !isDeepStrictEqual({ ...spec, suspend: null }, { ...release.spec, suspend: null });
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
        [INSTANCE_ANNOTATION.entry]: entryDigest(entryAt(entry, revision)),
        [INSTANCE_ANNOTATION.entryLabels]: Object.keys(labels).sort().join(),
        ...(stored && { [INSTANCE_ANNOTATION.bond]: bindingOf(stored.crd, stored.release) }),
        ...(stamp && stampAnnotation(stamp)),
        ...(keepsRollback && { [ROLLBACK_ANNOTATION]: rollbackAfterEdit(release, rollback) }),
      },
    },
    spec,
  };
}

function specFor(
  entry: CatalogEntry,
  instance: Instance,
  revision: EntryRevision | undefined,
  release: Release | undefined,
): Release['spec'] {
  const { metadata } = instance;
  const staged = entryAt(entry, revision);
  const { overrideValues = {}, serviceAccountName } = staged.spec;
  const template = filledTemplate(staged, metadata.name);
  const { version } = pinOf(entry, instance, release);
  const own = instance.spec ?? {};
  const spec = {
    ...template,
    chart: {
      catalogRef: {
        name: entry.metadata.name,
        ...(revision && { revision: revision.id }),
        ...(version && { version }),
      },
    },
    values: mergeValues(isValues(template.values) ? mergeValues(template.values, own) : own, overrideValues),
    ...(serviceAccountName && { serviceAccountName }),
    ...(release && setByHand(entry, staged, release)),
  };
  return parseSpec(metadata, spec);
}

/** Why no instance can have the entry's template, if that is so. */
export function entryTemplateProblem(entry: CatalogEntry): string | undefined {
  return problemOf(() =>
    parseSpec({ ...entry.metadata, namespace: 'x' }, { ...filledTemplate(entry, 'x'), chart: {} }),
  );
}

function filledTemplate({ spec }: CatalogEntry, instanceName: string): Values {
  const valueOf = (variable: string): string | undefined => (variable === 'instance.name' ? instanceName : undefined);
  return fillSpec(spec.template?.spec ?? {}, { known: '${instance.name}', valueOf }, 'spec.template.spec');
}

/** A person may set these fields on the Release. Each then stays until the template's changes. */
function setByHand(entry: CatalogEntry, staged: CatalogEntry, { spec }: Release): Partial<Release['spec']> {
  const before = findRevision(entry, spec.chart.catalogRef?.revision)?.spec.template?.spec;
  const fields = (['adopt', 'approval', 'deletion'] as const).filter((field) =>
    isDeepStrictEqual(before?.[field], staged.spec.template?.spec?.[field]),
  );
  // Only an approver may loosen `approval`, and the catalog is none.
  const isStricter = spec.approval === 'Automatic' || staged.spec.template?.spec?.approval === 'Manual';
  return Object.fromEntries(
    [...fields, ...(isStricter ? [] : ['approval' as const])].map((field) => [field, spec[field]]),
  );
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
  return isDeepStrictEqual(view(carryOver(desired, release, INSTANCE_POLICY).object), view(release));
}
