// The instances of a CatalogEntry as the members of its rollout.
import { isDeepStrictEqual } from 'node:util';
import {
  CHART_VERSION_ANNOTATION,
  entryRevisionsOf,
  INSTANCE_LABEL,
  type CatalogEntry,
  type EntryRevision,
  type Instance,
  type Release,
  type RolloutStatus,
} from '@belay/api';
import { isOlder, satisfies } from '@belay/charts';
import { formatKey, isTerminating, type Selection } from '@belay/k8s';
import {
  currentCause,
  currentReadiness,
  describeBadPin,
  findRevision,
  linkOf,
  rangeOf,
  readyCondition,
  revisionForPin,
} from '@belay/releases';
import { ABSENT, memberStatusOf, type Member, type MemberStatus, type Stamp } from '../rules/member';
import { joinerRevision } from '../rules/rollout';
import { stageIndexOf, stagesOf } from '../rules/selector';

export interface InstanceMember extends Member {
  instance: Instance;
  release: Release | undefined;
  /** The version that its pin holds it at, if that is not today's. */
  pinnedTo?: string;
}

export interface Pin {
  /** What its Release is to have. */
  version?: string;
  /** Why the annotation does not count. */
  problem?: string;
}

/** Selects the Releases of an entry's instances. */
export function releasesOfEntry({ spec }: CatalogEntry): Selection {
  return { labelSelector: `${INSTANCE_LABEL.group}=${spec.group},${INSTANCE_LABEL.kind}=${spec.kind}` };
}

/** An instance that is being deleted takes no part. */
export function membersOfEntry(
  entry: CatalogEntry,
  today: EntryRevision | undefined,
  instances: readonly Instance[],
  releases: readonly Release[],
): InstanceMember[] {
  const byKey = new Map(releases.map((release) => [formatKey(release.metadata), release]));
  return instances
    .filter((instance) => !isTerminating(instance))
    .map((instance) => {
      const { namespace, name, labels = {} } = instance.metadata;
      const found = byKey.get(formatKey({ namespace, name: entry.spec.releasePrefix + name }));
      const release = found && linkOf(found)?.name === name ? found : undefined;
      const { revision, version } = release?.spec.chart.catalogRef ?? {};
      const status = release ? statusOf(entry, release, today) : ABSENT;
      const { stamp } = status;
      return {
        ...status,
        ...(stamp && isProven(entry, instance, stamp) && { stamp: { ...stamp, excuse: stamp.excuse ?? 'failed' } }),
        name: formatKey(instance.metadata),
        labels,
        // A Release from before entries had revisions follows the entry as it is.
        isUpdated: release !== undefined && (revision === undefined || revision === today?.id),
        instance,
        release,
        ...(isPinnedElsewhere(version, today) && { pinnedTo: version }),
      };
    });
}

function statusOf(entry: CatalogEntry, release: Release, today: EntryRevision | undefined): MemberStatus {
  const status = memberStatusOf(release);
  if (isAhead(release, today) || isPinnedToReplaced(entry, release, today)) return { ...status, state: 'pinned' };
  // A pin to a version that is gone says nothing about the change. A later change may bring it back, so that is written.
  const { revision, version } = release.spec.chart.catalogRef ?? {};
  const isPinGone = isPinnedElsewhere(version, today) && currentCause(release) === 'ChartUnavailable';
  if (isPinGone && revision === today?.id) return { ...status, state: 'blocked' };
  // A suspension takes an instance out of the rollout, after a rollback too.
  if (status.state === 'rolled back' && release.spec.suspend) return { ...status, state: 'suspended' };
  // What has never been deployed cannot show whether a change breaks it.
  return status.state === 'progressing' && !readyCondition(release) ? { ...status, state: 'waiting' } : status;
}

function isPinnedElsewhere(pin: string | undefined, today: EntryRevision | undefined): pin is string {
  return pin !== undefined && !satisfies(today?.chartVersion ?? '', pin);
}

/** A ConfigMap holds one chart. Once the pinned one is replaced, a write of the Release could only end its `Ready`. */
function isPinnedToReplaced(entry: CatalogEntry, { spec, status }: Release, today: EntryRevision | undefined): boolean {
  const { revision, version } = spec.chart.catalogRef ?? {};
  const configMap = today?.spec.chart.configMapRef;
  if (!configMap || !isPinnedElsewhere(version, today)) return false;
  const from = revisionForPin(entry, version, { own: findRevision(entry, revision), deployed: status.chartVersion });
  return isDeepStrictEqual(from?.spec.chart.configMapRef, configMap);
}

/** Whether an earlier rollout has found the revision good in its stage, so that a failure now is the instance's own. */
function isProven(entry: CatalogEntry, instance: Instance, stamp: Stamp): boolean {
  const { rollout } = entry.status;
  const isEarlier = rollout?.phase === 'Finished' || stamp.rollout !== rollout?.id;
  return isEarlier && stageOf(entry, instance)?.revision === stamp.revision;
}

function stageOf({ spec, status }: CatalogEntry, { metadata }: Instance): RolloutStatus['stages'][number] | undefined {
  const stages = stagesOf(spec.rollout);
  const name = stages[stageIndexOf(stages, metadata.labels ?? {})]?.name;
  return status.rollout?.stages.find((each) => each.name === name) ?? status.rollout?.stages.at(-1);
}

/** Whether it runs a version in range that the repository has withdrawn. A source that goes back changes nothing. */
export function isAhead(release: Release, today: EntryRevision | undefined): boolean {
  const [range, { chartVersion }] = [today && rangeOf(today.spec.chart), release.status];
  if (!today || range === undefined || chartVersion === undefined || release.spec.chart.catalogRef?.version)
    return false;
  return (
    currentReadiness(release) === 'True' && isOlder(today.chartVersion, chartVersion) && satisfies(chartVersion, range)
  );
}

/** The revision that the instance's stage has. Undefined until the entry has had a chart. */
export function revisionOfStage(entry: CatalogEntry, instance: Instance): EntryRevision | undefined {
  const { rollout } = entry.status;
  const stage = stageOf(entry, instance);
  const isStopped = rollout?.phase === 'Halted' || entry.spec.suspend === true;
  const id = rollout && stage && joinerRevision(stage, rollout.revision, isStopped);
  return findRevision(entry, id) ?? entryRevisionsOf(entry)[0];
}

/** A mistyped pin must not upgrade the instance that it was meant to hold, so that stays at the version that it has. */
export function pinOf(entry: CatalogEntry, { metadata }: Instance, release: Release | undefined): Pin {
  const version = metadata.annotations?.[CHART_VERSION_ANNOTATION];
  if (version === undefined) return {};
  const { revision, version: before } = release?.spec.chart.catalogRef ?? {};
  const [own, deployed] = [findRevision(entry, revision), release?.status.chartVersion];
  if (revisionForPin(entry, version, { own, deployed })) return { version };
  return { version: before ?? (own && (deployed ?? own.chartVersion)), problem: describeBadPin(entry, version) };
}
