// The Releases that a ReleaseSet or a CatalogEntry stands for, for `belay diff` and `belay template`.
import { isDeepStrictEqual } from 'node:util';
import { Releases, SET_ANNOTATION, type CatalogEntry, type Release, type ReleaseSet } from '@belay/api';
import { formatKey, type Client, type Draft } from '@belay/k8s';
import { reportedRollback, sortedBy } from '@belay/releases';
import {
  entryTemplateProblem,
  instanceRelease,
  isHeld,
  matchingClusters,
  membersOfEntry,
  pinnedVersionOf,
  releaseFor,
  releaseNameOf,
  selects,
  stageIndexOf,
  stagesOf,
  TemplateError,
  templateOf,
  templateProblem,
  type Cluster,
} from '@belay/rollout';
import { ifReadable } from '../cluster';
import { byCluster, listInstances, releasesOf, selectedClusters } from './read';
import { isSet, type Owner } from './target';

const MADE_UP = 'example';

/** A Release as it would be once the rollout has reached it, or why there would be none. */
export type PlannedRelease = { key: { namespace: string; name: string }; member?: string; stage?: string } & (
  | { type: 'release'; release: Release; live: Release | undefined }
  | { type: 'error'; message: string }
  | { type: 'deletion'; message: string }
);

/** In the order of the stages. Throws if its template cannot be used, or the user may not list its members. */
export async function plannedReleases(client: Client, owner: Owner): Promise<PlannedRelease[]> {
  const problem = isSet(owner) ? templateProblem(templateOf(owner)) : entryTemplateProblem(owner);
  if (problem) throw new Error(problem);
  const releases = await ifReadable(client.listIfServed(Releases, releasesOf(owner)).then((found) => found ?? []));
  const planned =
    releases && (await (isSet(owner) ? ofSet(client, owner, releases) : ofEntry(client, owner, releases)));
  if (!planned) {
    const members = isSet(owner)
      ? 'the Secrets, Clusters and Releases of its namespace'
      : 'its instances and their Releases';
    throw new Forbidden(`You may not list ${members}.`);
  }
  const order = stagesOf(owner.spec.rollout).map(({ name }) => name);
  const indexOf = ({ stage }: PlannedRelease): number => order.indexOf(stage ?? '');
  return sortedBy(planned, ({ member = '' }) => member).sort((a, b) => indexOf(a) - indexOf(b));
}

export class Forbidden extends Error {}

function stageOf({ spec }: Owner, labels: Record<string, string> = {}): string | undefined {
  const stages = stagesOf(spec.rollout);
  return stages[stageIndexOf(stages, labels)]?.name;
}

async function ofSet(client: Client, set: ReleaseSet, all: Release[]): Promise<PlannedRelease[] | undefined> {
  const releases = byCluster(set, all);
  const { selected, candidates } = (await selectedClusters(client, set, releases)) ?? {};
  if (!selected || !candidates) return undefined;
  const planned = selected.map((cluster) => forCluster(set, cluster, releases.get(cluster.name)));
  const { whenUnselected, clusters } = set.spec;
  if (whenUnselected === 'Keep') return planned;
  const deselected = new Set(
    candidates.filter(({ labels }) => !selects(clusters.selector, labels)).map(({ uid }) => uid),
  );
  const message =
    `Its cluster is no longer selected, and whenUnselected is ${whenUnselected}.` +
    (selected.length > 0 ? '' : ' But an edited selector that selects no cluster at all deletes nothing.');
  for (const [member, { metadata }] of releases) {
    if (deselected.has(metadata.annotations?.[SET_ANNOTATION.clusterUid] ?? ''))
      planned.push({ type: 'deletion', key: metadata, member, message });
  }
  return planned;
}

function forCluster(set: ReleaseSet, cluster: Cluster, live?: Release): PlannedRelease {
  const { namespace, name } = set.metadata;
  const place = {
    key: { namespace, name: releaseNameOf(name, cluster.name) },
    member: cluster.name,
    stage: stageOf(set, cluster.labels),
  };
  const rendered = releaseFor(set, templateOf(set, pinnedVersionOf(set)), cluster);
  if (!rendered.ok) return { ...place, type: 'error', message: rendered.message };
  return { ...place, type: 'release', release: over(live, rendered.release, set), live };
}

async function ofEntry(
  client: Client,
  entry: CatalogEntry,
  releases: Release[],
): Promise<PlannedRelease[] | undefined> {
  const instances = await listInstances(client, entry);
  if (!instances) return undefined;
  return membersOfEntry(entry, undefined, instances, releases).map(({ instance, release: live }): PlannedRelease => {
    const { namespace, name, labels } = instance.metadata;
    const key = { namespace, name: entry.spec.releasePrefix + name };
    const place = { key, member: formatKey(instance.metadata), stage: stageOf(entry, labels) };
    try {
      // With no revision, the Release follows the entry as it is given.
      const draft = instanceRelease(entry, instance, {}, live && { crd: entry, release: live });
      return { ...place, type: 'release', release: over(live, draft, entry), live };
    } catch (error) {
      if (error instanceof TemplateError) return { ...place, type: 'error', message: error.message };
      throw error;
    }
  });
}

/** A rollout keeps a person's suspension and rollback, and a rollback holds only for the generation that it names. */
function over(live: Release | undefined, { metadata, spec }: Draft<Release>, owner: Owner): Release {
  if (!live) {
    const { uid, resourceVersion, creationTimestamp } = owner.metadata;
    return Releases.schema.parse({
      metadata: { ...metadata, uid, resourceVersion, creationTimestamp, generation: 1 },
      spec,
    });
  }
  const wanted = { ...spec, ...(live.spec.suspend !== undefined && !isHeld(live) && { suspend: live.spec.suspend }) };
  const isSame = reportedRollback(live) !== undefined || isDeepStrictEqual(wanted, live.spec);
  const generation = (live.metadata.generation ?? 0) + (isSame ? 0 : 1);
  return { ...live, metadata: { ...live.metadata, generation }, spec: wanted };
}

/**
 * A set's Releases for the clusters among `candidates`. If it selects none, one is made up that has the labels which
 * the selector and the template name.
 */
export function releasesWithoutCluster(
  set: ReleaseSet,
  candidates: readonly Cluster[],
): { planned: PlannedRelease[]; madeUp?: Cluster } {
  const selected = matchingClusters(set, candidates);
  if (selected.length > 0) return { planned: selected.map((cluster) => forCluster(set, cluster)) };
  const { matchLabels, matchExpressions = [] } = set.spec.clusters.selector;
  const named = [...JSON.stringify(set.spec).matchAll(/\$\{cluster\.labels\.([-\w./]+)\}/g)].map(([, key]) => [
    key,
    MADE_UP,
  ]);
  const required = matchExpressions.flatMap(({ key, operator, values }) =>
    operator === 'In' || operator === 'Exists' ? [[key, values?.[0] ?? MADE_UP]] : [],
  );
  const labels = { ...(Object.fromEntries([...named, ...required]) as Record<string, string>), ...matchLabels };
  const madeUp: Cluster = { kind: 'Secret', name: MADE_UP, uid: '', labels };
  return { planned: [forCluster(set, madeUp)], madeUp };
}
