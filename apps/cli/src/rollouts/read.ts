// Reads a ReleaseSet or a CatalogEntry with its members, as far as the user may.
import {
  entryRevisionsOf,
  instanceKindOf,
  Releases,
  SET_LABEL,
  type CatalogEntry,
  type Instance,
  type Release,
  type ReleaseSet,
} from '@belay/api';
import { formatKey, type Client, type Selection } from '@belay/k8s';
import { linkOf } from '@belay/releases';
import {
  hasKubeconfig,
  isHeld,
  listCandidates,
  matchingClusters,
  memberOf,
  membersOfEntry,
  memberStatusOf,
  pinnedVersionOf,
  releaseFor,
  releasesOfEntry,
  setLinkOf,
  templateOf,
  type Cluster,
  type Member,
} from '@belay/rollout';
import { ifReadable, type Session } from '../cluster';
import { noCrd } from '../read/releases';
import { isSet, keyOf, type Owner, type Target } from './target';

export interface ReadMember extends Member {
  release: Release | undefined;
  instance?: Instance;
  /** The version that a pin holds an instance at. */
  pinnedTo?: string;
  /** Its cluster is no longer selected, and its Release is kept. */
  isUnselected?: boolean;
}

export interface Rollout {
  owner: Owner;
  members: ReadMember[];
  /** What could not be read. */
  gaps: string[];
}

export async function getOwner(session: Session, target: Target): Promise<Owner> {
  const { client, namespace, run } = session;
  const { kind } = target;
  const key = keyOf(target, namespace);
  const owner = await client.get(kind, key);
  if (owner) return owner;
  if (!(await client.listIfServed(kind, { namespace: key.namespace }).catch(() => [])))
    throw new Error(noCrd(session, kind));
  const list = run.kubectl('get', kind.plural, ...(kind.namespaced ? ['-A'] : []));
  throw new Error(
    `There is no ${kind.kind} ${key.name}${key.namespace ? ` in namespace ${key.namespace}` : ''}. To list them: ${list}`,
  );
}

export function releasesOf(owner: Owner): Selection {
  const { namespace, name } = owner.metadata;
  return isSet(owner) ? { namespace, labelSelector: `${SET_LABEL.set}=${name}` } : releasesOfEntry(owner);
}

export async function readRollout({ client }: Session, owner: Owner): Promise<Rollout> {
  const releases = await ifReadable(client.list(Releases, releasesOf(owner)));
  if (!releases)
    return { owner, members: [], gaps: ['You may not list its Releases, so only its own status is shown.'] };
  const members = await (isSet(owner) ? clustersOf(client, owner, releases) : instancesOf(client, owner, releases));
  if (members) return { owner, members, gaps: [] };
  const unread = isSet(owner) ? 'the Secrets and Clusters of its namespace' : 'its instances';
  const gaps = [`You may not list ${unread}, so this goes by its Releases alone.`];
  return { owner, members: releases.flatMap((release) => memberFromRelease(owner, release)), gaps };
}

/** The clusters that a set selects. Returns undefined if the user may not list them. */
export async function selectedClusters(
  client: Client,
  set: ReleaseSet,
  releases: ReadonlyMap<string, Release>,
): Promise<{ selected: Cluster[]; candidates: Cluster[] } | undefined> {
  const { namespace } = set.metadata;
  const candidates = await ifReadable(listCandidates(client, namespace));
  if (!candidates) return undefined;
  const selected = [];
  for (const cluster of matchingClusters(set, candidates)) {
    // A Secret's content is read only where no Release shows that it is a kubeconfig.
    if (releases.has(cluster.name) || (await ifReadable(hasKubeconfig(client, namespace, cluster))) !== false)
      selected.push(cluster);
  }
  return { selected, candidates };
}

export function byCluster({ metadata }: ReleaseSet, releases: readonly Release[]): Map<string, Release> {
  return new Map(
    releases.flatMap((release) => {
      const link = setLinkOf(release);
      return link?.set === metadata.name ? [[link.cluster, release]] : [];
    }),
  );
}

async function clustersOf(client: Client, set: ReleaseSet, all: Release[]): Promise<ReadMember[] | undefined> {
  const releases = byCluster(set, all);
  const { selected } = (await selectedClusters(client, set, releases)) ?? {};
  if (!selected) return undefined;
  const template = templateOf(set, pinnedVersionOf(set));
  const members = selected.map((cluster): ReadMember => {
    const release = releases.get(cluster.name);
    releases.delete(cluster.name);
    return { ...memberOf(cluster, releaseFor(set, template, cluster), release), release };
  });
  const kept = [...releases.values()].flatMap((release) => memberFromRelease(set, release));
  return [...members, ...kept.map((member) => ({ ...member, isUnselected: true }))];
}

/** Returns undefined if the user may not list them, and none if their kind is not served. */
export async function listInstances(client: Client, entry: CatalogEntry): Promise<Instance[] | undefined> {
  return ifReadable(client.listIfServed(instanceKindOf(entry)).then((found) => found ?? []));
}

async function instancesOf(
  client: Client,
  entry: CatalogEntry,
  releases: Release[],
): Promise<ReadMember[] | undefined> {
  const instances = await listInstances(client, entry);
  return instances && membersOfEntry(entry, entryRevisionsOf(entry)[0], instances, releases);
}

/** A member as its Release alone shows it. */
function memberFromRelease(owner: Owner, release: Release): ReadMember[] {
  const { namespace } = release.metadata;
  const instance = linkOf(release)?.name;
  const name = isSet(owner) ? setLinkOf(release)?.cluster : instance && formatKey({ namespace, name: instance });
  const status = memberStatusOf(release);
  const isUpdated = !isHeld(release) && status.stamp?.revision === owner.status.rollout?.revision;
  return name ? [{ ...status, name, labels: undefined, isUpdated, release }] : [];
}
